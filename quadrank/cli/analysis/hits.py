"""Shows hubs and authorities."""

from linkanalysis.figures.rankings import hits_charts
from linkanalysis.hits import Hits
from quadrank.cli.analysis.outlet import Outlet, figure, print_section
from quadrank.cli.output import print_line
from webcore.plaintext import counted


def show_hits(found: Hits, outlet: Outlet) -> None:
    outlet.send(found, lambda: _print(found), lambda: hits_charts(found))


def _print(found: Hits) -> None:
    ending = "converged in" if found.converged else "has NOT converged after"
    print_line(
        f"HITS over {counted(found.links, 'link')} {ending} {counted(found.rounds, 'round')}"
    )
    for name, best in ("Authority", found.authorities), ("Hub", found.hubs):
        rows = ((place, figure(row.score, ".9f"), row.url) for place, row in enumerate(best, 1))
        print_section("", ("#", name, "URL"), rows)
