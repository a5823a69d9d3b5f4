"""Pages by URL level: their depth in the hierarchy of hosts and folders.

`LevelCensus.of` counts any subset of the nodes, `pooled` merges such counts, and `analyze_levels`
needs nothing else, so the counting can be distributed.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from msgspec import Struct

from linkanalysis.graph import Graph
from linkanalysis.histogram import Histogram
from linkanalysis.powerlaws import TailFit, WholeFit, fit_tail, fit_whole
from linkanalysis.sites import crossing, sites_of
from webcore.arrays import Floats, Ints

POOR_POISSON = 0.1  # a fit that misplaces more than this share of the pages
SHARP_SLOPE = -1.0

_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_BARE_HOST = re.compile(r"(?:(?:[\w-]+\.)+[^\W\d][\w-]*|\d+(?:\.\d+){3})(?::\d+)?(?:/|$)")
_HOME_FILE = re.compile(r"(?<=/)(?:index|home|default|main)\.(?:html|htm|asp|aspx|php|pl)$")


class InDegreeFits(Struct, frozen=True):
    mean_in_degree: float
    whole: WholeFit
    tail: TailFit


class Level(Struct, frozen=True):
    level: int
    pages: int
    poisson_pages: float
    mean_score: float | None
    mean_in_degree: float
    whole: WholeFit
    tail: TailFit
    without_navigation: InDegreeFits


class Poisson(Struct, frozen=True):
    mean: float
    variance: float  # of the pages' levels; a Poisson law's equals its mean
    misplaced: float  # the share of pages that would have to change level to match the law
    summary: str


class Decline(Struct, frozen=True):
    """Mean in-degree as a power of the level: the slope of a line through their logarithms."""

    slope: float | None
    slope_without_navigation: float | None
    summary: str


class Levels(Struct, frozen=True):
    levels: list[Level]
    poisson: Poisson | None
    decline: Decline | None
    without_level: int  # nodes whose names are not web addresses


def level_of(name: str) -> int | None:
    """Slashes, plus dots in the host, less one. None for a name that is not a web address."""
    address = name.partition("?")[0]
    if scheme := _SCHEME.match(address):
        address = address[scheme.end() :]
    elif not _BARE_HOST.match(address):
        return None
    address = _HOME_FILE.sub("", address.removeprefix("www."))
    slashes = address.count("/") + (not address.endswith("/"))
    return slashes + address.partition("/")[0].count(".") - 1


@dataclass(frozen=True)
class LevelCount:
    in_degrees: Histogram
    cross_site_in_degrees: Histogram
    score: float | None


@dataclass(frozen=True)
class LevelCensus:
    levels: dict[int, LevelCount]
    without_level: int

    @classmethod
    def of(
        cls,
        names: Iterable[str],
        in_degrees: Ints,
        cross_site_in_degrees: Ints,
        scores: Floats | None = None,
    ) -> Self:
        levels = np.fromiter((-1 if n is None else n for n in map(level_of, names)), np.int32)
        counts = {}
        for level in np.unique(levels[levels >= 0]).tolist():
            here = levels == level
            counts[level] = LevelCount(
                Histogram.of(in_degrees[here]),
                Histogram.of(cross_site_in_degrees[here]),
                None if scores is None else math.fsum(scores[here]),
            )
        return cls(counts, int((levels < 0).sum()))

    @classmethod
    def of_graph(cls, graph: Graph) -> Self:
        between_sites = graph.keeping(crossing(graph, sites_of(graph)))
        return cls.of(graph.names, graph.in_degrees, between_sites.in_degrees, graph.scores)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """The census of all the parts, which have no node in common."""
        by_level: dict[int, list[LevelCount]] = defaultdict(list)
        for part in parts:
            for level, count in part.levels.items():
                by_level[level].append(count)
        levels = {}
        for level, counts in sorted(by_level.items()):
            scores = [count.score for count in counts if count.score is not None]
            levels[level] = LevelCount(
                Histogram.pooled(count.in_degrees for count in counts),
                Histogram.pooled(count.cross_site_in_degrees for count in counts),
                math.fsum(scores) if scores else None,
            )
        return cls(levels, sum(part.without_level for part in parts))


def analyze_levels(census: LevelCensus) -> Levels:
    pages = {level: count.in_degrees.size for level, count in census.levels.items()}
    if not pages:
        return Levels([], None, None, census.without_level)
    poisson = _fit_poisson(pages)
    rows = []
    for level, count in census.levels.items():
        every = _in_degree_fits(count.in_degrees)
        rows.append(
            Level(
                level=level,
                pages=pages[level],
                poisson_pages=sum(pages.values()) * poisson_share(level, poisson.mean),
                mean_score=None if count.score is None else count.score / pages[level],
                mean_in_degree=every.mean_in_degree,
                whole=every.whole,
                tail=every.tail,
                without_navigation=_in_degree_fits(count.cross_site_in_degrees),
            )
        )
    return Levels(rows, poisson, _fit_decline(rows), census.without_level)


def poisson_share(level: int, mean: float) -> float:
    if mean == 0:
        return float(level == 0)
    return math.exp(level * math.log(mean) - mean - math.lgamma(level + 1))


def _in_degree_fits(degrees: Histogram) -> InDegreeFits:
    return InDegreeFits(degrees.total / degrees.size, fit_whole(degrees), fit_tail(degrees))


def _fit_poisson(pages: dict[int, int]) -> Poisson:
    total = sum(pages.values())
    mean = sum(level * count for level, count in pages.items()) / total
    variance = sum((level - mean) ** 2 * count for level, count in pages.items()) / total
    misplaced = sum(max(n / total - poisson_share(level, mean), 0) for level, n in pages.items())
    summary = (
        f"A Poisson law with mean {mean:.2f} fits {'badly' if misplaced > POOR_POISSON else 'well'}"
        f": it misplaces {misplaced:.0%} of the nodes, whose levels have variance {variance:.2f}."
    )
    return Poisson(mean, variance, misplaced, summary)


def _fit_decline(rows: Sequence[Level]) -> Decline:
    slope = _slope([(row.level, row.mean_in_degree) for row in rows])
    outside = _slope([(row.level, row.without_navigation.mean_in_degree) for row in rows])
    if slope is None:
        return Decline(None, outside, "There are too few linked levels to show a trend.")
    also = "" if outside is None else f" (level^{outside:.2f} without navigational links)"
    rises = [(a.level, b.level) for a, b in pairwise(rows) if b.mean_in_degree > a.mean_in_degree]
    trend = "It does not fall sharply, unlike in crawls of .gov."
    if slope <= SHARP_SLOPE:
        trend = "It falls sharply, as in crawls of .gov."
        if rises:
            trend = "It falls overall, but not steadily: it rises from level {} to {}.".format(
                *rises[0]
            )
    summary = f"The line that best fits mean in-degree goes as level^{slope:.2f}{also}. {trend}"
    return Decline(slope, outside, summary)


def _slope(points: Sequence[tuple[int, float]]) -> float | None:
    logs = np.log([point for point in points if min(point) > 0])
    return float(np.polyfit(logs[:, 0], logs[:, 1], 1)[0]) if len(logs) >= 3 else None
