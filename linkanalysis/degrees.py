"""In- and out-degrees: the best linked pages, the outliers, and power-law fits.

`DegreeCensus.of` counts any subset of the nodes, `pooled` merges such counts, and
`analyze_degrees` needs nothing else, so the counting can be distributed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct, field

from linkanalysis.goodness_of_fit import GoodnessOfFit, goodness_of_fit
from linkanalysis.graph import highest
from linkanalysis.histogram import Histogram
from linkanalysis.powerlaws import TailFit, WholeFit, fit_tail, fit_whole
from linkanalysis.sites import on_hosts
from webcore.arrays import Ints

OUTLIER_RATIO = 500


class PageDegree(Struct, frozen=True):
    url: str
    degree: int


class Outlier(Struct, frozen=True):
    url: str
    in_degree: int
    out_degree: int


class Distribution(Struct, frozen=True):
    top: list[PageDegree]
    whole: WholeFit
    tail: TailFit
    power_law: GoodnessOfFit


class Degrees(Struct, frozen=True):
    nodes: int
    links: int
    inward: Distribution = field(name="in")
    outward: Distribution = field(name="out")
    outliers: list[Outlier]
    out_without_outliers: Distribution


@dataclass(frozen=True)
class DegreeCounts:
    """The histogram of one kind of degree, and the pages with the highest."""

    histogram: Histogram
    top: list[PageDegree]

    @classmethod
    def pooled(cls, parts: Sequence[Self], top: int) -> Self:
        every = sorted((row for p in parts for row in p.top), key=lambda r: (-r.degree, r.url))
        return cls(Histogram.pooled(part.histogram for part in parts), every[:top])


@dataclass(frozen=True)
class DegreeCensus:
    inward: DegreeCounts
    outward: DegreeCounts
    out_without_outliers: DegreeCounts
    outliers: list[Outlier]

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        in_degrees: Ints,
        out_degrees: Ints,
        top: int,
        hosts: Sequence[str] = (),
        excluded_hosts: Sequence[str] = (),
    ) -> Self:
        """The hosts narrow the lists of top pages, and nothing else."""
        listed = on_hosts(names, hosts) if hosts else np.ones(len(names), np.bool_)
        if excluded_hosts:
            listed &= ~on_hosts(names, excluded_hosts)
        # Taken literally, the rule would remove any page that nothing links to, however modest.
        outlying = out_degrees > OUTLIER_RATIO * np.maximum(in_degrees, 1)

        def best(degrees: Ints) -> list[PageDegree]:
            found = highest(degrees * listed, names, top)
            return [PageDegree(names[node], int(degrees[node])) for node in found]

        return cls(
            DegreeCounts(Histogram.of(in_degrees), best(in_degrees)),
            DegreeCounts(Histogram.of(out_degrees), best(out_degrees)),
            DegreeCounts(Histogram.of(out_degrees[~outlying]), best(out_degrees * ~outlying)),
            _worst_first(
                Outlier(names[node], int(in_degrees[node]), int(out_degrees[node]))
                for node in np.flatnonzero(outlying).tolist()
            ),
        )

    @classmethod
    def pooled(cls, parts: Sequence[Self], top: int) -> Self:
        """The census of all the parts, which have no node in common."""
        return cls(
            DegreeCounts.pooled([part.inward for part in parts], top),
            DegreeCounts.pooled([part.outward for part in parts], top),
            DegreeCounts.pooled([part.out_without_outliers for part in parts], top),
            _worst_first(outlier for part in parts for outlier in part.outliers),
        )


def analyze_degrees(census: DegreeCensus, least_xmin: int = 1) -> Degrees:
    outward = _distribution(census.outward, least_xmin)
    return Degrees(
        nodes=census.inward.histogram.size,
        links=census.inward.histogram.total,
        inward=_distribution(census.inward, least_xmin),
        outward=outward,
        outliers=census.outliers,
        out_without_outliers=(
            _distribution(census.out_without_outliers, least_xmin) if census.outliers else outward
        ),
    )


def _distribution(counts: DegreeCounts, least_xmin: int) -> Distribution:
    tail = fit_tail(counts.histogram, least_xmin)
    verdict = goodness_of_fit(counts.histogram, tail, least_xmin)
    return Distribution(counts.top, fit_whole(counts.histogram), tail, verdict)


def _worst_first(outliers: Iterable[Outlier]) -> list[Outlier]:
    return sorted(outliers, key=lambda outlier: (-outlier.out_degree, outlier.url))
