import warnings

import numpy as np
import pytest
from scipy.special import zeta

from linkanalysis.goodness_of_fit import compare_lognormal, goodness_of_fit
from linkanalysis.histogram import Histogram
from linkanalysis.powerlaws import MIN_TAIL, TailFit, WholeFit, fit_tail, fit_whole
from tests.support.reference_data import reference_data


def test_moby_dick_has_the_published_tail():
    words = Histogram.of(np.loadtxt(reference_data("powerlaw/words.txt"), dtype=int))
    fit = fit_tail(words)
    assert (fit.xmin, fit.n, round(fit.alpha, 2), round(fit.sigma, 2)) == (7, 2958, 1.95, 0.02)
    assert round(fit_whole(words.at_least(7)).alpha, 2) == 2.02
    assert goodness_of_fit(words, fit).verdict == "plausible"


def test_the_published_tail_of_web_links_is_the_second_least_distance():
    table = np.loadtxt(reference_data("powerlaw/weblinks.hist"), dtype=int, skiprows=1)
    links = Histogram.pooled([Histogram(*table.T)])
    published, least = fit_tail(links, least_xmin=100), fit_tail(links)
    assert (published.xmin, published.n) == (3684, 28986)
    assert published.alpha == pytest.approx(2.336, abs=0.001)
    assert least.xmin == 20 and least.ks < published.ks


def mixed_sample(seed):
    random = np.random.default_rng(seed)
    tail = random.zipf(random.uniform(1.9, 2.8), 1500)
    return np.concatenate([tail[tail < 20_000], random.poisson(seed % 4, 300) + 1])


@pytest.mark.parametrize("seed", range(5))
def test_fits_agree_with_the_powerlaw_package(seed):
    import powerlaw

    sample = mixed_sample(seed)
    fit = fit_tail(Histogram.of(sample))
    options = {"discrete": True, "estimate_discrete": False, "verbose": 0}
    with warnings.catch_warnings(action="ignore"):
        searched = powerlaw.Fit(sample, xmin=(1, 25), **options)
        fixed = powerlaw.Fit(sample, xmin=fit.xmin, **options)
        assert fit.alpha == pytest.approx(fixed.power_law.alpha, abs=1e-3)
        assert fit.alpha == pytest.approx(searched.power_law.alpha, abs=2 * fit.sigma)
        assert fit.sigma == pytest.approx(fixed.power_law.standard_err, abs=1e-4)
        whole = powerlaw.Fit(sample, xmin=1, parameter_ranges={"alpha": [1, 9]}, verbose=0)
        assert fit_whole(Histogram.of(sample)).alpha == pytest.approx(whole.power_law.alpha, 1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_xmin_is_that_of_an_exhaustive_search(seed):
    from scipy.optimize import minimize_scalar

    sample = mixed_sample(seed)

    def distance(xmin):
        tail = np.sort(sample[sample >= xmin])
        alpha = minimize_scalar(
            lambda a: a * np.log(tail).mean() + np.log(zeta(a, xmin)), bounds=(1.01, 20)
        ).x
        every = np.arange(xmin, tail[-1] + 1)
        law = np.cumsum(every**-alpha) / zeta(alpha, xmin)
        return np.abs(np.searchsorted(tail, every, "right") / len(tail) - law).max()

    candidates = [x for x in np.unique(sample)[:-1] if (sample >= x).sum() >= MIN_TAIL]
    ks, xmin = min((distance(x), x) for x in candidates)
    fit = fit_tail(Histogram.of(sample))
    assert (fit.xmin, fit.ks) == (xmin, pytest.approx(ks, abs=1e-5))


def test_the_lognormal_comparison_agrees_with_the_powerlaw_package():
    import powerlaw

    sample = np.rint(np.random.default_rng(0).lognormal(2, 0.8, 3000)).astype(int)
    with warnings.catch_warnings(action="ignore"):
        theirs = powerlaw.Fit(sample, xmin=8, discrete=True, estimate_discrete=False, verbose=0)
        ratio, _ = theirs.distribution_compare("power_law", "lognormal", normalized_ratio=True)
    ours = compare_lognormal(Histogram.of(sample).at_least(8), theirs.power_law.alpha, 8)
    assert (ours.mu, ours.sigma, ours.ratio) == pytest.approx(
        (theirs.lognormal.mu, theirs.lognormal.sigma, ratio), rel=0.01
    )


def test_true_power_laws_mostly_pass_and_menus_do_not():
    def verdict(sample):
        degrees = Histogram.of(sample)
        return goodness_of_fit(degrees, fit_tail(degrees))

    samples = [np.random.default_rng(seed).zipf(2.2, 3000) for seed in range(10)]
    assert sum(verdict(sample).verdict == "plausible" for sample in samples) >= 7
    with_menus = verdict(np.concatenate([samples[0], np.repeat([300, 900, 2500], 150)]))
    assert with_menus.verdict == "poor" and "fits badly" in with_menus.summary


@pytest.mark.parametrize("degrees", [[], [0, 0], [3] * 100, [0, 7]])
def test_degrees_that_do_not_vary_have_no_exponent(degrees):
    histogram = Histogram.of(np.array(degrees, int))
    assert fit_whole(histogram) == WholeFit(None, None, np.count_nonzero(degrees))
    assert fit_tail(histogram) == TailFit()
    assert goodness_of_fit(histogram, TailFit()).verdict == "too-few"


def test_a_spike_of_nearly_equal_degrees_is_no_tail():
    assert fit_tail(Histogram.of(np.repeat([40_000, 40_001], 500))) == TailFit()


def test_a_lognormal_that_only_tends_to_the_power_law_has_no_parameters():
    random = np.random.default_rng(1)
    heavy = Histogram.of(np.rint(20 * np.exp(random.gamma(0.6, 1, 3000))).astype(np.int64))
    found = compare_lognormal(heavy, 2.6, 20)
    assert (found.mu, found.sigma) == (None, None) and 0 <= found.p <= 1
    true = Histogram.of(np.rint(random.lognormal(4, 0.8, 20_000)).astype(np.int64)).at_least(20)
    found = compare_lognormal(true, 1.9, 20)
    assert (found.mu, found.sigma) == pytest.approx((4, 0.8), abs=0.05)
