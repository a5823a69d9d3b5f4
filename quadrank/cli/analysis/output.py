"""Where an analysis goes: tables or JSON on standard output, and charts in a folder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from typer import Option

from linkanalysis.figures.chart import Chart, require_matplotlib, save
from linkanalysis.powerlaws import TailFit, WholeFit
from quadrank.cli.options import Json
from quadrank.cli.output import print_json, print_line, print_table, say
from quadrank.cli.summary import show_damage
from quadrank.jobs.options import MAX_INT, About
from webcore.errors import UsageError
from webcore.plaintext import counted

DEFAULT_ROWS = 15
Rows = Annotated[int, About("N", "How many to list of each kind.", 0, MAX_INT)]


@dataclass(frozen=True)
class Output:
    """Refuses at once, before the analysis, if the charts cannot be drawn."""

    plots: Annotated[
        Path | None,
        Option(metavar="DIR", help="Draw the figures here: PNG, SVG, and the data as CSV."),
    ] = None
    as_json: Json = False

    def __post_init__(self) -> None:
        if self.plots is not None:
            require_matplotlib()
            if self.plots.exists() and not self.plots.is_dir():
                raise UsageError(f"{self.plots} is a file; give --plots a folder")

    def show(
        self,
        found: msgspec.Struct,
        print_tables: Callable[[], None],
        charts: Callable[[], Sequence[Chart]],
        **provenance: Any,
    ) -> int:
        """`provenance` are the first keys of the JSON. Returns the exit status."""
        if self.plots is not None:
            save(drawn := charts(), self.plots)
            say(f"Drew {counted(len(drawn), 'figure')} in {self.plots}")
        if self.as_json:
            print_json(provenance | msgspec.to_builtins(found))
        else:
            print_tables()
        return self.status(provenance)

    @staticmethod
    def status(provenance: dict[str, Any]) -> int:
        return show_damage(provenance.get("skipped", 0), provenance.get("damage", ()))


class FormattedNumber(float):
    """A number that a table shows in a given form, and still aligns as a number."""

    form: str

    def __format__(self, _: str) -> str:
        return float.__format__(self, self.form)


def formatted(value: float | None, form: str) -> FormattedNumber | None:
    if value is None:
        return None
    number = FormattedNumber(value)
    number.form = form
    return number


def exponent(fit: WholeFit | TailFit) -> str:
    return "-" if fit.alpha is None else f"{fit.alpha:.3f} ± {fit.sigma:.3f}"


def print_section(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A blank line, the title and a table; or nothing, if there are no rows."""
    if rows := list(rows):
        print_line()
        if title:
            print_line(title)
        print_table(headings, rows)


def print_rest(total: int, shown: int, indent: str = "") -> None:
    if total > shown > 0:
        print_line(f"{indent}and {total - shown:,} more; --top N or --json lists them")
