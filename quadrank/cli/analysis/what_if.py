"""`quadrank what-if`."""

from typing import Annotated

from typer import Option

from quadrank.cli.analysis.output import Rows, formatted, print_rest, print_section
from quadrank.cli.options import Json
from quadrank.cli.output import print_line, print_table, say, show
from quadrank.jobs import what_if as job
from quadrank.jobs.options import Location, Snapshot
from quadrank.jobs.reading import open_snapshot
from quadrank.jobs.workspace import Workspace
from webcore.errors import UsageError
from webcore.messages.search import Sort
from webcore.plaintext import counted

MAX_SUGGESTIONS = 20
_DROPPED_SHOWN = 10


def what_if(
    location: Location,
    add: Annotated[
        list[str] | None, Option(metavar="FROM TO", help="A link to add. Repeatable.")
    ] = None,
    remove: Annotated[
        list[str] | None, Option(metavar="FROM TO", help="A link to remove. Repeatable.")
    ] = None,
    suggest: Annotated[
        str | None, Option(metavar="URL", help="Propose the links that would help this page most.")
    ] = None,
    links: Annotated[
        int, Option(min=1, max=MAX_SUGGESTIONS, metavar="N", help="How many to propose.")
    ] = 3,
    query: Annotated[
        str | None, Option(metavar="Q", help="Also give the places in this query's results.")
    ] = None,
    order: Annotated[Sort, Option(help="The order of those results.")] = "pagerank",
    top: Rows = 10,
    snapshot: Snapshot = None,
    as_json: Json = False,
) -> None:
    """It sends no request, and changes nothing."""
    if bool(add or remove) == (suggest is not None):
        raise UsageError("give --add FROM TO or --remove FROM TO, or else --suggest URL alone")
    if query is not None and not query.strip():
        raise UsageError("--query is empty; say what to look for")
    scenario = job.Scenario(_pairs(add), _pairs(remove), suggest, links, query, order, top)
    with open_snapshot(Workspace(location, say), snapshot) as opened:
        show(job.what_if(opened, scenario), as_json, _print)


def _pairs(values: list[str] | None) -> list[tuple[str, str]]:
    return list(zip(values[::2], values[1::2], strict=True)) if values else []


def _print(found: job.Prediction) -> None:
    if found.suggestions:
        rows = ((formatted(each.gain, "+.9f"), each.source) for each in found.suggestions)
        print_table(("Gain alone", "Add a link on"), rows)
        print_line()
    print_table(
        ("Score before", "After", "Change", "Rank before", "After", "URL"),
        (
            (
                formatted(each.score_before, ".9f"),
                formatted(each.score_after, ".9f"),
                _change(each.score_before, each.score_after),
                each.rank_before,
                each.rank_after,
                each.url,
            )
            for each in found.pages
        ),
    )
    if found.dropped:
        title = f"A crawl would no longer reach {counted(len(found.dropped), 'URL')}"
        print_section("", (title,), ((url,) for url in found.dropped[:_DROPPED_SHOWN]))
        print_rest(len(found.dropped), _DROPPED_SHOWN)
    if query := found.query:
        print_line()
        print_line(f'{counted(query.total, "result")} for "{query.query}", in {query.order} order')
        places = ((each.place_before, each.place_after, each.url) for each in query.results)
        print_section("", ("Place before", "After", "URL"), places)
    for note in found.notes:
        say(note)


def _change(before: float | None, after: float | None) -> object:
    if after is None:
        return "gone"
    return formatted(after / before - 1, "+.1%") if before else "new"
