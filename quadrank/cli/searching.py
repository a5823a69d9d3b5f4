"""`quadrank search`."""

import os
import sys
from typing import Annotated, Literal

import typer

from quadrank.cli.options import Json
from quadrank.cli.output import PARTIAL, print_line, say, show
from quadrank.jobs import searching
from quadrank.jobs.options import Location, Snapshot
from quadrank.jobs.workspace import Workspace
from searchapi.schema import SearchRequest, SearchResponse
from webcore.plaintext import counted, printable


def search(
    location: Location,
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="The query.")],
    order: Annotated[
        Literal["pagerank", "relevance"], typer.Option("--order", help="What comes first.")
    ] = "pagerank",
    limit: Annotated[int, typer.Option("--limit", metavar="N", help="Results to show.")] = 10,
    offset: Annotated[int, typer.Option("--offset", metavar="N", help="Results to skip.")] = 0,
    domains: Annotated[
        list[str] | None, typer.Option("--domain", metavar="NAME", help="Only this. Repeatable.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show why each has its place.")
    ] = False,
    snapshot: Snapshot = None,
    as_json: Json = False,
) -> int:
    """Also: '"a phrase"', -word, one OR other, 'prefix*' and site:NAME."""
    query = os.fsencode(" ".join(map(str.strip, words))).decode(errors="replace")
    request = SearchRequest(query, order, limit, offset, tuple(domains or ()), explain, snapshot)
    response = searching.search(Workspace(location, say), request)
    show(response, as_json, _print_response)
    return PARTIAL if response.partial else 0


def _print_response(response: SearchResponse) -> None:
    for place, result in enumerate(response.results, response.offset + 1):
        print(f"{place}. {_marked(result.title, result.title_matches)}")
        print_line(f"   {result.url}  (PageRank {result.score:.3g})")
        if result.snippet:
            print(f"   {_marked(result.snippet, result.matches)}")
        if result.explanation:
            print("   " + " + ".join(f"{k} {v:.3g}" for k, v in result.explanation.items()))
        print()
    shown = len(response.results)
    span = (
        f"{response.offset + 1:,} to {response.offset + shown:,} of "
        if 0 < shown < response.total
        else ""
    )
    print_line(f"{span}{counted(response.total, 'result')}. {response.notice or ''}".rstrip())
    if response.ignored:
        print_line(f"Stop words left out: {', '.join(response.ignored)}")
    if response.did_you_mean:
        print_line(f"Did you mean: {response.did_you_mean}")


def _marked(text: str, matches: list[tuple[int, int]]) -> str:
    text = printable(text)
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        for start, end in reversed(matches):
            text = text[:start] + typer.style(text[start:end], bold=True) + text[end:]
    return text
