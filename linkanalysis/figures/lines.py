"""A few series over a shared axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from linkanalysis.figures.chart import PALETTE, Chart, label, logarithmic, whole_numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLES = ("o-", "s--", "D:", "^-.")  # a line stays visible beneath another


def line_chart(
    name: str,
    title: str,
    across: tuple[str, Sequence[int] | Sequence[str]],
    measure: str,
    series: Mapping[str, Sequence[float | None]],
    log: bool = False,
) -> Chart:
    """`across` is the shared axis, with its name. None is a gap, as is 0 on a log scale."""
    axis, steps = across
    lines = {key: np.array(values, np.float64) for key, values in series.items()}
    if log:
        lines = {key: np.where(line > 0, line, np.nan) for key, line in lines.items()}
    lines = {key: line for key, line in lines.items() if np.isfinite(line).any()}

    def draw(axes: Axes) -> None:
        places = np.arange(len(steps)) if isinstance(steps[0], str) else np.array(steps)
        for key, colour, style in zip(series, PALETTE, _STYLES, strict=False):
            if key in lines:
                axes.plot(places, lines[key], style, mfc="none", ms=6, color=colour, label=key)
        axes.set(xlabel=axis.capitalize(), ylabel=measure)
        if isinstance(steps[0], str):
            axes.set_xticks(places, [label(str(step), 14) for step in steps])
        else:
            whole_numbers(axes.xaxis)
        if log:
            logarithmic(axes, "y")
        if len(series) > 1:
            axes.legend()

    rows = list(zip(steps, *series.values(), strict=True)) if lines else []
    return Chart(name, title, (axis, *series), rows, draw)
