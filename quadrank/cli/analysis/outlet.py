"""Where an analysis goes: tables or JSON on standard output, and figures in a folder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import msgspec

from linkanalysis.figures.chart import Chart, require_matplotlib, save
from linkanalysis.powerlaws import TailFit, WholeFit
from quadrank.cli.output import print_json, print_line, print_table, say
from webcore.catalog import Manifest
from webcore.errors import UsageError
from webcore.plaintext import counted


@dataclass(frozen=True)
class Outlet:
    """Make it before the work, so that what cannot be drawn is refused at once."""

    as_json: bool
    plots: Path | None
    source: dict[str, object] = field(default_factory=dict)  # keys that start the JSON

    def __post_init__(self) -> None:
        if self.plots is not None:
            require_matplotlib()
            if self.plots.exists() and not self.plots.is_dir():
                raise UsageError(f"{self.plots} is a file; give --plots a folder")

    def about(self, manifest: Manifest) -> Self:
        return self.adding({"snapshot": manifest.number})

    def adding(self, facts: dict[str, object]) -> Self:
        return replace(self, source=self.source | facts)

    def send(
        self,
        found: msgspec.Struct,
        print_tables: Callable[[], None],
        charts: Callable[[], Sequence[Chart]],
        **more: object,
    ) -> None:
        """`more` are further keys of the JSON."""
        if self.plots is not None:
            save(drawn := charts(), self.plots)
            say(f"Drew {counted(len(drawn), 'figure')} in {self.plots}")
        if self.as_json:
            print_json(self.source | more | msgspec.to_builtins(found))
        else:
            print_tables()


class Figure(float):
    """A number that a table shows in a given form, and still aligns as a number."""

    form: str

    def __format__(self, _: str) -> str:
        return float.__format__(self, self.form)


def figure(value: float | None, form: str) -> Figure | None:
    if value is None:
        return None
    number = Figure(value)
    number.form = form
    return number


def exponent(fit: WholeFit | TailFit) -> str:
    return "-" if fit.alpha is None else f"{fit.alpha:.3f} ± {fit.sigma:.3f}"


def print_section(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Nothing, if there are no rows."""
    if rows := list(rows):
        print_line()
        if title:
            print_line(title)
        print_table(headings, rows)


def print_rest(total: int, shown: int, indent: str = "") -> None:
    if total > shown > 0:
        print_line(f"{indent}and {total - shown:,} more; --top N or --json lists them")
