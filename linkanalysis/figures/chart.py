"""A plot with its data, how it is saved, and helpers for axes and line charts."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from linkanalysis.spreadsheets import Cells, as_csv
from webcore.errors import UsageError
from webcore.files import replacing
from webcore.plaintext import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

BLUE, ORANGE, GREEN, GREY, INK = "#2166ac", "#d95f02", "#1b9e77", "#9aa5b1", "#1f2933"
PALETTE = (BLUE, ORANGE, GREEN, "#7b3294", "#e7298a", "#8c510a", "#17becf", "#b8a000")
NEEDS_MATPLOTLIB = 'plots need matplotlib; in the source folder, run: pip install ".[plots]"'

_STYLE: Any = {
    "font.size": 10,
    "text.color": INK,
    "text.parse_math": False,  # labels hold crawled text
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 11.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titlepad": 10,
    "grid.color": "#e9edf1",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "svg.hashsalt": "quadrank",
}
_MOST_TICKS = 10
_LINE_STYLES = ("o-", "s--", "D:", "^-.")  # a line stays visible beneath another


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Cells]
    draw: Callable[[Axes], None]
    inches: tuple[float, float] = (5.6, 3.9)
    caption: str = ""  # what it shows, and what to make of it, in plain words
    statistics: str = ""  # its fits, and how they compare with published work

    def csv(self) -> bytes:
        return as_csv(self.columns, self.rows)

    def image(self, kind: str) -> bytes:
        """The plot as `svg` or `png`."""
        require_matplotlib()
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = Figure(self.inches, layout="constrained")
            axes = figure.add_subplot(title=self.title)
            if self.rows:
                self.draw(axes)
            else:
                axes.set_axis_off()
                axes.text(0.5, 0.5, "Nothing to show in this graph", ha="center", color=GREY)
            image = io.BytesIO()
            figure.savefig(image, format=kind, dpi=160, metadata={"Date": None})
        return image.getvalue()


def can_draw() -> bool:
    return find_spec("matplotlib") is not None


def require_matplotlib() -> None:
    if not can_draw():
        raise UsageError(NEEDS_MATPLOTLIB)


def save(charts: Iterable[Chart], folder: Path) -> None:
    """Write NAME.png, NAME.svg and NAME.csv for each."""
    for chart in charts:
        for kind in ("png", "svg", "csv"):
            with replacing(folder / f"{chart.name}.{kind}") as file:
                file.write(chart.csv() if kind == "csv" else chart.image(kind))


def logarithmic(axes: Axes, which: str) -> None:
    """Make the axes named in `which` logarithmic, in plain numbers. Call it after plotting."""
    from matplotlib.ticker import LogLocator, NullFormatter

    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis: Axis = getattr(axes, f"{name}axis")
        low, high = axis.get_view_interval()
        within_decade = (1, 2, 5) if high > 8 * low else (1, 1.5, 2, 3, 5, 7)
        axis.set_major_locator(LogLocator(subs=(1,) if high > 400 * low else within_decade))
        axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        axis.set_minor_formatter(NullFormatter())


def whole_numbers(axis: Axis) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    axis.set_major_formatter("{x:,.0f}")


def label(text: str, width: int) -> str:
    """Crawled text, short enough for a plot. A long one loses its middle."""
    text = printable(text).removeprefix("http://").removeprefix("https://")
    head = width // 3
    return text if len(text) <= width else f"{text[:head]}…{text[head + 1 - width :]}"


def line_chart(
    name: str,
    title: str,
    across: tuple[str, Sequence[float] | Sequence[str]],
    measure: str,
    series: Mapping[str, Sequence[float | None]],
    log: str = "",
    caption: str = "",
    statistics: str = "",
) -> Chart:
    """`across` is the shared axis, with its name. `log` names the logarithmic axes.

    None is a gap, as is 0 on a log scale.
    """
    axis, steps = across
    lines = {key: np.array(values, np.float64) for key, values in series.items()}
    if log:
        lines = {key: np.where(line > 0, line, np.nan) for key, line in lines.items()}
    lines = {key: line for key, line in lines.items() if np.isfinite(line).any()}

    def draw(axes: Axes) -> None:
        places = np.arange(len(steps)) if isinstance(steps[0], str) else np.array(steps)
        for key, colour, style in zip(series, PALETTE, _LINE_STYLES, strict=False):
            if key in lines:
                axes.plot(places, lines[key], style, mfc="none", ms=6, color=colour, label=key)
        axes.set(xlabel=axis.capitalize(), ylabel=measure)
        if isinstance(steps[0], str):
            axes.set_xticks(places, [label(str(step), 14) for step in steps])
        elif isinstance(steps[0], int):
            whole_numbers(axes.xaxis)
        logarithmic(axes, log)
        if "x" in log and len(steps) <= _MOST_TICKS:
            axes.set_xticks(places)
        if len(series) > 1:
            axes.legend()

    rows = list(zip(steps, *series.values(), strict=True)) if lines else []
    return Chart(name, title, (axis, *series), rows, draw, caption=caption, statistics=statistics)
