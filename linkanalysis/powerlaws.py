"""Power laws fitted to degrees.

`fit_whole` is the continuous estimate of Newman (2005). `fit_tail` is the discrete one of
Clauset, Shalizi and Newman (2009). A figure that the data cannot give is None.
"""

import math

import numpy as np
from msgspec import Struct
from scipy.special import zeta

from linkanalysis.histogram import Histogram
from webcore.arrays import Array, Floats

MIN_TAIL = 10
MAX_ALPHA = 20.0  # steeper than this is a spike of equal degrees, such as a menu makes
_MIN_ALPHA = 1.01
_NEWTON_STEPS = 30
_PROBES = 8


class WholeFit(Struct, frozen=True):
    alpha: float | None
    sigma: float | None
    n: int


class TailFit(Struct, frozen=True):
    alpha: float | None = None
    sigma: float | None = None
    n: int = 0
    xmin: int | None = None
    ks: float | None = None


def fit_whole(degrees: Histogram) -> WholeFit:
    """The exponent of all non-zero degrees, taken as continuous from the smallest upwards."""
    linked = degrees.at_least(1)
    if len(linked.values) < 2:
        return WholeFit(None, None, linked.size)
    excess = linked.size / float(linked.counts @ np.log(linked.values / linked.values[0]))
    return WholeFit(1 + excess, excess / math.sqrt(linked.size), linked.size)


def fit_tail(degrees: Histogram, least_xmin: int = 1) -> TailFit:
    """The discrete power law from that xmin which gives the least Kolmogorov-Smirnov distance."""
    linked = degrees.at_least(least_xmin)
    values, ranks = linked.values.astype(np.float64), linked.ranks
    starts = np.flatnonzero(ranks[:-1] >= MIN_TAIL)
    log_sums = np.cumsum((linked.counts * np.log(values))[::-1])[::-1]
    alphas = _maximum_likelihood_alphas(values[starts], log_sums[starts] / ranks[starts])
    starts, alphas = starts[alphas < MAX_ALPHA], alphas[alphas < MAX_ALPHA]
    if not len(starts):
        return TailFit()

    def gaps(start: Array, alpha: Array, at: Array) -> Floats:
        """How far data and law differ on either side of the step at each of `values[at]`."""
        whole = zeta(alpha, values[start])
        before = zeta(alpha, values[at]) / whole - ranks[at] / ranks[start]
        after = before - values[at] ** -alpha / whole + linked.counts[at] / ranks[start]
        widest: Floats = np.maximum(np.abs(before), np.abs(after))
        return widest

    # Any one gap bounds a distance from below, so few distances need computing in full.
    # Where one candidate's gap is widest, the others' tend to be wide too.
    wanted = ranks[starts, None] * np.linspace(1, 0, _PROBES, endpoint=False)
    probes = np.searchsorted(-ranks, -wanted, side="right") - 1
    bounds = gaps(starts[:, None], alphas[:, None], probes).max(axis=1)
    distance, best, untried = math.inf, 0, np.arange(len(starts))
    while len(untried):
        tried = untried[bounds[untried].argmin()]
        every = gaps(starts[tried], alphas[tried], np.arange(starts[tried], len(values)))
        distance, best = min((distance, best), (float(every.max()), tried))
        untried = untried[(untried != tried) & (bounds[untried] <= distance)]
        widest = np.maximum(starts[tried] + every.argmax(), starts[untried])
        bounds[untried] = np.maximum(
            bounds[untried], gaps(starts[untried], alphas[untried], widest)
        )
        untried = untried[bounds[untried] <= distance]
    alpha, n = float(alphas[best]), int(ranks[starts[best]])
    return TailFit(alpha, (alpha - 1) / math.sqrt(n), n, int(values[starts[best]]), distance)


def share_at_least(values: Array, alpha: float, xmin: int) -> Floats:
    """The share of a power law's samples that reach each of `values`."""
    shares: Floats = zeta(alpha, values) / zeta(alpha, xmin)
    return shares


def _maximum_likelihood_alphas(xmins: Floats, mean_logs: Floats) -> Floats:
    """Newton's method on every candidate's log-likelihood at once; each is concave."""
    alphas = np.clip(1 + 1 / (mean_logs - np.log(xmins - 0.5)), _MIN_ALPHA, MAX_ALPHA)
    moving, step = np.arange(len(xmins)), 1e-4
    for _ in range(_NEWTON_STEPS):
        now = alphas[moving]
        below, here, above = np.log(zeta(now + np.array([[-step], [0], [step]]), xmins[moving]))
        slope = (above - below) / (2 * step) + mean_logs[moving]
        second_derivative = np.maximum((above - 2 * here + below) / step**2, 1e-9)
        alphas[moving] = np.clip(now - slope / second_derivative, (now + _MIN_ALPHA) / 2, MAX_ALPHA)
        moving = moving[np.abs(alphas[moving] - now) > 1e-6]
        if not len(moving):
            break
    return alphas
