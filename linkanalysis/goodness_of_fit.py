"""Goodness of fit of a power law, by the tests of Clauset, Shalizi and Newman."""

import math
from typing import Literal

import numpy as np
from msgspec import Struct
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_ndtr, zeta

from linkanalysis.histogram import Histogram
from linkanalysis.powerlaws import TailFit, fit_tail, share_at_least
from webcore.arrays import Floats

MIN_JUDGED = 50
SIGNIFICANCE = 0.1
MAX_SIMULATIONS = 100
_ENOUGH_WORSE = 15  # simulating stops once this many fit worse than the data
_EXACT_VALUES = 1000  # simulated from the discrete law; beyond them it is as good as continuous
_LARGEST_SIMULATED = 1e12
_MU, _LOG_SIGMA = (-1000, 1000), (-7, 5)  # the bounds of the search for a lognormal

Verdict = Literal["plausible", "poor", "too-few"]


class Lognormal(Struct, frozen=True):
    """Vuong's test on the tail. A negative `ratio` favours the lognormal; `p` says how surely.

    `mu` and `sigma` are None if no lognormal is best, as when they improve without end while they
    approach a power law. The test is then against the best that was tried.
    """

    mu: float | None
    sigma: float | None
    ratio: float
    p: float


class GoodnessOfFit(Struct, frozen=True):
    verdict: Verdict
    summary: str
    p: float | None = None  # the share of true power laws that fit worse than this
    lognormal: Lognormal | None = None


def goodness_of_fit(degrees: Histogram, fit: TailFit, least_xmin: int = 1) -> GoodnessOfFit:
    """`fit` is the result of `fit_tail(degrees, least_xmin)`. The simulations are seeded."""
    if fit.alpha is None or fit.xmin is None or fit.n < MIN_JUDGED:
        summary = f"The fitted tail has {fit.n} degrees; judging a power law takes {MIN_JUDGED}."
        return GoodnessOfFit("too-few", summary)
    linked = degrees.at_least(1)
    p = _bootstrap_p_value(linked, fit, least_xmin)
    lognormal = compare_lognormal(linked.at_least(fit.xmin), fit.alpha, fit.xmin)
    beaten = lognormal.ratio < 0 and lognormal.p < SIGNIFICANCE
    reach = f"from degree {fit.xmin:,} up ({fit.n:,} of {linked.size:,} non-zero degrees)"
    if p < SIGNIFICANCE or beaten:
        better = " A lognormal fits better." if beaten else ""
        return GoodnessOfFit(
            "poor", f"A power law fits badly, even at its best, {reach}.{better}", p, lognormal
        )
    wins = lognormal.ratio > 0 and lognormal.p < SIGNIFICANCE
    comparison = "worse" if wins else "no better" if lognormal.mu is None else "as well"
    summary = f"A power law is plausible {reach}. A lognormal fits {comparison}."
    if linked.values[-1] < 10 * fit.xmin:
        summary += " That tail spans less than a factor of ten, which is weak evidence."
    return GoodnessOfFit("plausible", summary, p, lognormal)


def compare_lognormal(tail: Histogram, alpha: float, xmin: int) -> Lognormal:
    values, weights = tail.values.astype(np.float64), tail.counts / tail.size
    logs = np.log(values)

    def lognormal(mu: float, sigma: float) -> Floats:
        """The log of each value's probability, when samples are rounded to whole numbers."""
        low, high = (mu - np.log(values - 0.5)) / sigma, (mu - np.log(values + 0.5)) / sigma
        # Mirrored into the lower half, where the normal's log keeps its precision.
        larger = log_ndtr(np.where(low + high > 0, -high, low))
        smaller = log_ndtr(np.where(low + high > 0, -low, high))
        between = larger + np.log(np.maximum(-np.expm1(smaller - larger), 1e-300))
        logged: Floats = between - log_ndtr((mu - math.log(xmin - 0.5)) / sigma)
        return logged

    mean = float(weights @ logs)
    spread = math.sqrt(weights @ (logs - mean) ** 2)
    best = minimize(
        lambda guess: -weights @ lognormal(guess[0], math.exp(guess[1])),
        [mean, math.log(max(spread, 1e-3))],
        method="Nelder-Mead",
        bounds=[_MU, _LOG_SIGMA],
        options={"fatol": 1e-10, "maxiter": 600},
    )
    mu, sigma = float(best.x[0]), math.exp(best.x[1])
    lead = -alpha * logs - math.log(zeta(alpha, xmin)) - lognormal(mu, sigma)
    mean_lead = float(weights @ lead)
    deviation = math.sqrt(weights @ (lead - mean_lead) ** 2)
    ratio = math.sqrt(tail.size) * mean_lead / deviation if deviation else 0.0
    at_bound = minimize_scalar(
        lambda log_sigma: -weights @ lognormal(_MU[0], math.exp(log_sigma)),
        bounds=(0, _LOG_SIGMA[1]),
        options={"xatol": 1e-9},
    )
    is_fit = best.fun < at_bound.fun - 1e-9 and _LOG_SIGMA[0] < best.x[1] < _LOG_SIGMA[1]
    p = math.erfc(abs(ratio) / math.sqrt(2))
    return Lognormal(mu, sigma, ratio, p) if is_fit else Lognormal(None, None, ratio, p)


def _bootstrap_p_value(degrees: Histogram, fit: TailFit, least_xmin: int) -> float:
    """Fit samples that truly follow the law from xmin up, and resemble the data below it."""
    assert fit.alpha is not None and fit.xmin is not None and fit.ks is not None
    random = np.random.default_rng(0)
    body, far = degrees.values < fit.xmin, fit.xmin + _EXACT_VALUES
    reaching = share_at_least(np.arange(fit.xmin, far + 1), fit.alpha, fit.xmin) * fit.n
    values = np.concatenate([degrees.values[body], np.arange(fit.xmin, far)])
    expected = np.concatenate([degrees.counts[body], -np.diff(reaching), reaching[-1:]])
    worse = runs = 0
    while runs < MAX_SIMULATIONS and worse < _ENOUGH_WORSE:
        counts = random.multinomial(degrees.size, expected / expected.sum())
        beyond = (far - 0.5) * (1 + random.pareto(fit.alpha - 1, counts[-1]))
        rounded = np.rint(np.minimum(beyond, _LARGEST_SIMULATED)).astype(np.int64)
        sample = Histogram.pooled([Histogram(values, counts[:-1]), Histogram.of(rounded)])
        distance = fit_tail(sample, least_xmin).ks
        worse += distance is None or distance >= fit.ks
        runs += 1
    return worse / runs
