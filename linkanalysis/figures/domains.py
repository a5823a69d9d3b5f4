"""The map of the domains."""

from __future__ import annotations

import math
from collections import Counter
from typing import TYPE_CHECKING

from linkanalysis.figures.chart import PALETTE, Chart, label
from linkanalysis.flow import DomainFlow

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DOMAINS = 16
MAX_ARROWS = 36


def domain_map(flow: DomainFlow) -> Chart:
    """The domains with most score, in a ring. Areas and the widths of arrows show score."""
    domains = [domain for domain in flow.domains if domain.nodes][:MAX_DOMAINS]
    number = {domain.domain: at for at, domain in enumerate(domains)}
    pairs = [s for s in flow.between if s.source in number and s.target in number][:MAX_ARROWS]

    # Hosts such as cs.example.edu and bio.example.edu go by their first parts.
    endings = Counter(f".{domain.domain.partition('.')[2]}" for domain in domains)
    ending = next(
        (e for e, n in endings.most_common(1) if n > 1 and e[-1].isalpha() and e.count(".") > 1), ""
    )

    def draw(axes: Axes) -> None:
        turns = [math.pi * (1 - 2 * at / len(domains)) for at in range(len(domains))]
        places = [(0.8 * math.cos(turn), math.sin(turn)) for turn in turns]
        largest = 20 if len(domains) <= 10 else 12
        radii = [max(largest * math.sqrt(d.score / domains[0].score), 2.5) for d in domains]
        for at, (domain, (x, y), radius) in enumerate(zip(domains, places, radii, strict=True)):
            axes.plot(x, y, "o", ms=2 * radius, color=PALETTE[at % len(PALETTE)], zorder=3)
            side = 0 if abs(x) < 0.1 else math.copysign(1, x)
            axes.annotate(
                f"{label(domain.domain.removesuffix(ending), 16)}\n{_percent(domain.score)}",
                (x, y),
                (side * (radius + 6), 0 if side else math.copysign(radius + 18, y)),
                textcoords="offset points",
                ha={-1: "right", 0: "center", 1: "left"}[int(side)],
                va="center",
                fontsize=10.5,
            )
        for pair in reversed(pairs):
            source, target = number[pair.source], number[pair.target]
            width = 0.5 + 5.5 * math.sqrt(pair.score / (pairs[0].score or 1))
            arrow = {
                "arrowstyle": f"simple,tail_width={width},head_width={width + 6},head_length=10",
                "mutation_scale": 1,
                "connectionstyle": "arc3,rad=0.12",
                "shrinkA": radii[source] + 2,
                "shrinkB": radii[target] + 3,
                "color": PALETTE[source % len(PALETTE)],
                "alpha": 0.65,
                "linewidth": 0,
            }
            axes.annotate("", places[target], places[source], arrowprops=arrow)
        height = 1.5 if len(domains) > 2 else 0.6
        axes.set(xlim=(-2, 2), ylim=(-height, height))
        axes.set_axis_off()

    rows: list[tuple[str, str, int | None, float]] = [
        *((domain.domain, "", None, domain.score) for domain in domains),
        *((pair.source, pair.target, pair.links, pair.score) for pair in pairs),
    ]
    shown = "the domains" if len(flow.domains) <= MAX_DOMAINS else f"the top {MAX_DOMAINS} domains"
    some = f" Only the {MAX_ARROWS} widest are drawn." * (
        len(flow.between) > len(pairs) == MAX_ARROWS
    )
    return Chart(
        "domains",
        f"Score in and between {shown}",
        ("domain", "to", "links", "score"),
        rows,
        draw,
        (5.2, 4.4 if len(domains) > 2 else 2),
        "Each circle is a domain, and the number is its share of all score. An arrow is links from "
        f"one domain to another: the wider, the more score they pass on.{some} A domain that "
        "receives little would rise in search if the others linked to it.",
    )


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
