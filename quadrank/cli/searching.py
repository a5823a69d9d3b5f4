"""`quadrank search` and `evaluate`."""

import os
import re
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer
from typer.core import TyperCommand

from quadrank.cli.options import DEFAULT_DATA, Config, Data, Json, Snapshot
from quadrank.cli.output import print_json, print_line, print_table, say
from webcore.errors import UsageError
from webcore.plaintext import counted, printable

if TYPE_CHECKING:
    from searchapi.evaluation import Evaluation
    from searchapi.schema import SearchResponse
    from searchapi.searcher import Searcher
    from webcore.wire.cluster import Endpoints

Reply = TypeVar("Reply")

PARTIAL = 3
_EXCLUSION = re.compile(r"-[^-].+(?<!\.toml)")
_LISTED = 20


class SearchCommand(TyperCommand):
    """Takes `-word` for a part of the query, and not for a row of short options."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [f" {a}" if _EXCLUSION.fullmatch(a) else a for a in args])


def search(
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
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Find the pages that have every word.

    Also: '"a phrase"', -word, one OR other, 'prefix*' and site:NAME.
    """
    from searchapi.schema import SearchRequest

    query = os.fsencode(" ".join(map(str.strip, words))).decode(errors="replace")
    if not query.strip():
        raise UsageError("the query is empty; say what to look for, as in: quadrank search library")
    question = SearchRequest(query, order, limit, offset, tuple(domains or ()), explain, snapshot)

    async def ask(searcher: "Searcher", _: object) -> tuple["SearchResponse", list[str]]:
        return await searcher.search(question), searcher.problems()

    answer, problems = _with_searcher(data, config, ask)
    (print_json if as_json else _print_answer)(answer)
    if answer.partial:
        causes = "".join(f"; {problem}" for problem in problems)
        say(f"The answer is partial, without {', '.join(answer.missing)}{causes}")
        raise typer.Exit(PARTIAL)


def evaluate(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="On each line a query, a tab and the right URL.")
    ],
    snapshot: Snapshot = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Score each order on a list of queries and their right answers."""
    from searchapi.judgements import read_judgements

    judgements = read_judgements(file)

    async def ask(searcher: "Searcher", endpoints: "Endpoints") -> "Evaluation":
        from coordinator.reading import reading
        from searchapi import evaluation

        number = searcher.manifest(snapshot).number
        async with reading(endpoints, number) as reader:
            return await evaluation.evaluate(searcher, judgements, number, reader.lookup)

    (print_json if as_json else _print_evaluation)(_with_searcher(data, config, ask))


def _with_searcher(
    data: Path, config: Path | None, ask: Callable[["Searcher", "Endpoints"], Awaitable[Reply]]
) -> Reply:
    from quadrank.cli.workspace import Workspace

    workspace = Workspace(data, config)
    with workspace.connect() as endpoints:
        import asyncio
        import logging

        from searchapi.searcher import Searcher

        logging.getLogger("searchapi").setLevel(logging.ERROR)  # the command names the causes

        async def open_and_ask() -> Reply:
            async with Searcher(endpoints, lambda: workspace.settings.search) as searcher:
                return await ask(searcher, endpoints)

        return asyncio.run(open_and_ask())


def _print_answer(answer: "SearchResponse") -> None:
    for place, result in enumerate(answer.results, answer.offset + 1):
        print(f"{place}. {_marked(result.title, result.title_matches)}")
        print_line(f"   {result.url}  (PageRank {result.score:.3g})")
        if result.snippet:
            print(f"   {_marked(result.snippet, result.matches)}")
        if result.explanation:
            print("   " + " + ".join(f"{k} {v:.3g}" for k, v in result.explanation.items()))
        print()
    shown = len(answer.results)
    span = (
        f"{answer.offset + 1:,} to {answer.offset + shown:,} of "
        if 0 < shown < answer.total
        else ""
    )
    print_line(f"{span}{counted(answer.total, 'result')}. {answer.notice or ''}".rstrip())
    if answer.ignored:
        print_line(f"Stop words left out: {', '.join(answer.ignored)}")
    if answer.did_you_mean:
        print_line(f"Did you mean: {answer.did_you_mean}")


def _marked(text: str, matches: list[tuple[int, int]]) -> str:
    text = printable(text)
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        for start, end in reversed(matches):
            text = text[:start] + typer.style(text[start:end], bold=True) + text[end:]
    return text


def _print_evaluation(evaluation: "Evaluation") -> None:
    top = f"in the top {evaluation.cutoff}"
    print_line(f"Queries: {evaluation.queries:,}, on snapshot {evaluation.snapshot}")
    print_table(
        ["Order", "Mean reciprocal rank", "First", top.capitalize()],
        (
            [order, f"{each.mrr:.3f}", f"{each.first:.1%}", f"{each.found:.1%}"]
            for order, each in evaluation.orders.items()
        ),
    )
    missed = [trial.query for trial in evaluation.trials if not any(trial.places.values())]
    _print_list(f"Queries with no right answer {top} of either order:", missed)
    _print_list("Answers that search cannot give (ask: quadrank why URL):", evaluation.unknown)


def _print_list(heading: str, lines: list[str]) -> None:
    if lines:
        print(f"\n{heading}")
        for line in lines[:_LISTED]:
            print_line(f"  {line}")
        if len(lines) > _LISTED:
            print(f"  and {len(lines) - _LISTED:,} more; --json has them all")
