"""`quadrank search`."""

import os
import sys
from typing import Annotated

import typer

from quadrank.cli.options import Json, MatchOption
from quadrank.cli.output import PARTIAL, print_line, say, show
from quadrank.jobs import searching
from quadrank.jobs.options import Location, Snapshot
from quadrank.jobs.workspace import Workspace
from searchapi.schema import SearchResponse
from webcore.messages.search import Sort
from webcore.plaintext import counted, printable
from webcore.records import FILE_TYPES


def _option(name: str, metavar: str, purpose: str) -> object:
    return typer.Option(name, metavar=metavar, help=purpose)


def search(
    location: Location,
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="The query.")],
    order: Annotated[Sort, typer.Option("--order", help="What comes first.")] = "pagerank",
    match: MatchOption = None,
    correct: Annotated[bool, typer.Option(help="Let the forgiving match correct typos.")] = True,
    limit: Annotated[int, typer.Option("--limit", metavar="N", help="Results to show.")] = 10,
    offset: Annotated[int, typer.Option("--offset", metavar="N", help="Results to skip.")] = 0,
    domains: Annotated[
        list[str] | None, typer.Option("--domain", metavar="NAME", help="Only this. Repeatable.")
    ] = None,
    prefer: Annotated[
        str | None, _option("--prefer", "NAME", "A domain that gains in relevance order.")
    ] = None,
    types: Annotated[
        list[str] | None, _option("--type", "TYPE", f"Only {', '.join(FILE_TYPES)}. Repeatable.")
    ] = None,
    languages: Annotated[
        list[str] | None, _option("--lang", "CODE", "Only this language, as in en. Repeatable.")
    ] = None,
    after: Annotated[str | None, _option("--after", "YYYY-MM-DD", "Dated then or later.")] = None,
    before: Annotated[
        str | None, _option("--before", "YYYY-MM-DD", "Dated then or earlier.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show why each has its place.")
    ] = False,
    snapshot: Snapshot = None,
    as_json: Json = False,
) -> int:
    """Also: '"a phrase"', -word, one OR other, 'prefix*' and site:NAME."""
    query = os.fsencode(" ".join(map(str.strip, words))).decode(errors="replace")
    request = searching.search_request(
        query,
        snapshot,
        order=order,
        match=match,
        correct=correct,
        prefer=prefer,
        limit=limit,
        offset=offset,
        explain=explain,
        domain=domains,
        type=[each.lower() for each in types or ()],
        lang=languages,
        after=after,
        before=before,
    )
    response = searching.search(Workspace(location, say), request)
    show(response, as_json, _print_response)
    return PARTIAL if response.partial else 0


def _print_response(response: SearchResponse) -> None:
    if response.corrected:
        print_line(f"Showing results for: {response.corrected}")
        print_line("To search for what you typed, add --no-correct")
        print_line()
    for pin in response.pinned:
        print_line(f"Pinned: {pin.title}")
        for line in filter(None, (pin.url, pin.description)):
            print_line(f"   {line}")
        print()
    for place, result in enumerate(response.results, response.offset + 1):
        print(f"{place}. {_marked(result.title, result.title_matches)}")
        score = "not ranked yet" if response.provisional else f"PageRank {result.score:.3g}"
        facts = (result.type != "html" and result.type, result.date, score)
        print_line(f"   {result.link}  ({', '.join(fact for fact in facts if fact)})")
        if result.snippet:
            print(f"   {_marked(result.snippet, result.matches)}")
        if result.missing_words:
            print_line(f"   Missing: {', '.join(result.missing_words)}")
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
    if response.ignored and response.match == "exact":
        print_line(f"Stop words left out: {', '.join(response.ignored)}")
    if response.did_you_mean:
        print_line(f"Did you mean: {response.did_you_mean}")


def _marked(text: str, matches: list[tuple[int, int]]) -> str:
    text = printable(text)
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        for start, end in reversed(matches):
            text = text[:start] + typer.style(text[start:end], bold=True) + text[end:]
    return text
