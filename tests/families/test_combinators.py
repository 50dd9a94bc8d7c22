import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from families.laws import assert_follows, law
from yrep.families.combinators import Coded, Hurdle, Mixture, ZeroInflated
from yrep.families.truncation import Truncated

INF = np.inf
LEVELS = np.array([1e-6, 0.013, 0.31, 0.77, 0.9993])
K = np.arange(400.0)


@pytest.mark.parametrize(
    ("a", "b"), [(-1, 2), (0, INF), (-INF, -3), (8, INF), (40, INF), (-INF, -40), (5, 5.1)]
)
def test_truncated_normal(a, b, rng):
    ours, reference = Truncated(law("normal", 1, 2), 1 + 2 * a, 1 + 2 * b), stats.truncnorm(a, b, 1, 2)
    x = np.r_[reference.ppf(LEVELS[1:]), -500, 500]
    assert ours.problems() == []
    for method in "logpdf", "cdf", "sf":
        assert_allclose(getattr(ours, method)(x), getattr(reference, method)(x), rtol=1e-8)
    assert_allclose(ours.ppf(LEVELS), reference.ppf(LEVELS), rtol=1e-9)
    assert_allclose(ours.isf(LEVELS), reference.isf(LEVELS), rtol=1e-9)
    assert_allclose([ours.mean(), ours.variance()], reference.stats(), rtol=1e-6)
    assert_follows(ours.sample(rng, (5000,)), reference.cdf)


def test_each_element_has_its_own_interval(rng):
    mu, lower = np.linspace(-3, 3, 100)[:, None], np.r_[-INF, np.linspace(-5, 45, 59)]
    ours, reference = Truncated(law("normal", mu, 1), lower, INF), stats.truncnorm(lower - mu, INF, mu)
    assert_follows(ours.sample(rng, (100, 60)), reference.cdf)
    assert_allclose(Truncated(law("normal", 0, 1), lower, INF).mean(), stats.truncnorm(lower, INF).mean())


def two_normals():
    return Mixture([0.3, 0.7], [law("normal", -6, 0.5), law("normal", 4, 2)])


@pytest.mark.parametrize(
    ("make", "density", "lower", "upper"),
    [
        (lambda: law("gamma", 2.5, 2), stats.gamma(2.5, scale=0.5).pdf, 1, INF),
        (lambda: law("student_t", 3, 1, 2), stats.t(3, 1, 2).pdf, 0, INF),
        (lambda: law("cauchy", 1, 2), stats.cauchy(1, 2).pdf, -30, 500),
        (lambda: law("lognormal", 0, 1), stats.lognorm(1).pdf, -INF, 3),
        (lambda: law("von_mises", 3, 5), stats.vonmises(5, 3).pdf, -3, 3),
        (two_normals, lambda x: 0.3 * stats.norm.pdf(x, -6, 0.5) + 0.7 * stats.norm.pdf(x, 4, 2), -6.5, 9),
        (lambda: Truncated(law("laplace", 0, 1), 1, 9), stats.laplace.pdf, 2, 5),
    ],
)
def test_truncated_moments_and_samples(make, density, lower, upper, rng):
    ours = Truncated(make(), lower, upper)
    mass, first, second = integrate.quad_vec(lambda x: x ** np.arange(3) * density(x), *ours.support())[0]
    assert_allclose(
        [ours.mean(), ours.variance()], [first / mass, second / mass - (first / mass) ** 2], rtol=1e-6
    )
    assert_allclose(ours.logpdf(2.5), np.log(density(2.5) / mass))
    assert_follows(ours.sample(rng, (5000,)), ours.cdf)


def test_truncation_leaves_a_heavy_tail_heavy():
    ours = Truncated(law("student_t", [[1], [2]], 0, 1), [0, -INF], [INF, 0])
    assert_allclose(ours.mean(), [[INF, -INF], [np.sqrt(2), -np.sqrt(2)]])
    assert_array_equal(ours.variance(), INF)


def kept(masses, lower, upper):
    masses = masses * (lower <= K) * (upper >= K)
    return masses / masses.sum()


def inflated(masses, p_zero):
    return p_zero * (K == 0) + (1 - p_zero) * masses


POISSON, NEGATIVE_BINOMIAL = stats.poisson(3).pmf(K), stats.nbinom(2, 0.25).pmf(K)
CODED = 0.2 * (K == 1) + 0.45 * (K == 2) + 0.35 * (K == 5)
DISCRETE = {
    "both ends": (lambda: Truncated(law("poisson", 3), 2, 6), kept(POISSON, 2, 6)),
    "fractional ends": (lambda: Truncated(law("poisson", 3), 1.5, 6.5), kept(POISSON, 2, 6)),
    "far tail": (lambda: Truncated(law("poisson", 3), 40, INF), kept(POISSON, 40, INF)),
    "one value": (lambda: Truncated(law("poisson", 3), 4, 4), kept(POISSON, 4, 4)),
    "inflated": (lambda: ZeroInflated(law("poisson", 3), 0.25), inflated(POISSON, 0.25)),
    "hurdle": (
        lambda: Hurdle(law("negative_binomial", 6, 2), 0.25),
        inflated(kept(NEGATIVE_BINOMIAL, 1, INF), 0.25),
    ),
    "rare hurdle": (
        lambda: Hurdle(law("poisson", 1e-9), 0.25),
        inflated(kept(stats.poisson(1e-9).pmf(K), 1, INF), 0.25),
    ),
    "mixture": (
        lambda: Mixture(
            [0.4, 0, 0.6], [law("poisson", 3), law("poisson", INF), law("negative_binomial", 6, 2)]
        ),
        0.4 * POISSON + 0.6 * NEGATIVE_BINOMIAL,
    ),
    "nested": (
        lambda: Truncated(ZeroInflated(law("poisson", 3), 0.25), -INF, 4),
        kept(inflated(POISSON, 0.25), 0, 4),
    ),
    "coded": (lambda: Coded(law("categorical", [0.2, 0.45, 0.35]), [1, 2, 5]), CODED),
    "truncated coded": (
        lambda: Truncated(Coded(law("categorical", [0.2, 0.45, 0.35]), [1, 2, 5]), 2, 9),
        kept(CODED, 2, 9),
    ),
}


@pytest.mark.parametrize(("make", "masses"), DISCRETE.values(), ids=DISCRETE)
def test_a_discrete_combination_matches_its_table_of_masses(make, masses, rng):
    ours, cdf = make(), np.cumsum(masses)
    assert ours.discrete and ours.problems() == []
    assert_allclose(np.exp(ours.logpdf(K)), masses, atol=1e-13)
    assert_array_equal(ours.logpdf([-1, 2.5]), -INF)
    assert_allclose([ours.cdf(K), ours.cdf(K + 0.5), ours.below(K + 1)], [cdf] * 3, atol=1e-12)
    assert_allclose([ours.sf(K), ours.at_least(K + 1)], [1 - cdf] * 2, atol=1e-12)
    assert_array_equal([ours.ppf(LEVELS), ours.isf(1 - LEVELS)], [np.searchsorted(cdf, LEVELS)] * 2)
    mean = masses @ K
    assert_allclose([ours.mean(), ours.variance()], [mean, masses @ (K - mean) ** 2], atol=1e-12)
    assert_follows(ours.sample(rng, (20_000,)).astype(int), lambda x: cdf[x], lambda x: (cdf - masses)[x])


@pytest.mark.parametrize("combine", [Hurdle, ZeroInflated])
def test_a_mass_at_zero_beside_a_density(combine, rng):
    ours, gamma = combine(law("gamma", 0.5, 2), 0.25), stats.gamma(0.5, scale=0.5)
    assert not ours.discrete
    assert_allclose(np.exp(ours.logpdf([-1, 0, 1])), [0, 0.25, 0.75 * gamma.pdf(1)])
    assert_allclose([ours.below(0), ours.cdf(0), ours.at_least(0), ours.sf(0)], [0, 0.25, 1, 0.75])
    assert_allclose(ours.ppf([0.1, 0.625]), [0, gamma.median()])
    assert_allclose(ours.variance(), 0.75 * gamma.moment(2) - (0.75 * gamma.mean()) ** 2)
    assert_follows(ours.sample(rng, (20_000,)), ours.cdf, ours.below)
    assert combine(law("gamma", 0.5, 2), 0).logpdf(0) == -INF
    assert_allclose(Truncated(ours, 0, 1).logpdf(0), np.log(0.25 / ours.cdf(1)))
    assert_allclose(Hurdle(ours, 0.5).cdf([0, 1]), 0.5 + 0.5 * gamma.cdf([0, 1]))


def test_a_mixture_with_weights_and_parameters_for_each_element(rng):
    w, mu = rng.random((200, 1)), rng.normal(size=(1, 100))
    ours = Mixture(np.stack([w, 1 - w], axis=-1), [law("normal", mu, 0.2), law("laplace", 5 * w, 1)])
    first, second = stats.norm(mu, 0.2), stats.laplace(5 * w, 1)
    x = ours.sample(rng, (200, 100))
    assert_follows(x, lambda x: w * first.cdf(x) + (1 - w) * second.cdf(x))
    assert_allclose(ours.logpdf(x), np.log(w * first.pdf(x) + (1 - w) * second.pdf(x)))
    assert_allclose(two_normals().cdf(two_normals().ppf(LEVELS)), LEVELS)


def test_codes_need_not_be_whole(rng):
    ours = Coded(law("ordered_logistic", 0, [0.0]), [-0.5, 0.25])
    assert set(ours.sample(rng, (50,))) == {-0.5, 0.25}
    assert_allclose([ours.below(0.25), ours.cdf(0.25), np.exp(ours.logpdf(-0.5))], [0.5, 1, 0.5])


@pytest.mark.parametrize(
    ("make", "parameter"),
    [
        (lambda: Truncated(law("normal", 0, 1), [0, 2], 1), "lower"),
        (lambda: Truncated(law("normal", 0, 1), [0, 1], 1), "lower"),
        (lambda: Truncated(law("normal", 0, 1), 0, [1, np.nan]), "upper"),
        (lambda: Truncated(law("normal", 0, [1, -1]), 0, INF), "sigma"),
        (lambda: Truncated(law("gamma", 1, 1), -INF, [1, -1]), "upper"),
        (lambda: Truncated(law("poisson", 1), 1.2, [2, 1.8]), "lower"),
        (lambda: ZeroInflated(law("poisson", 1), [0.5, 1.5]), "p_zero"),
        (lambda: Hurdle(law("poisson", [1, -1]), 0.5), "mu"),
        (lambda: Hurdle(law("binomial", [3, 0], 0.5), 0.5), "the family inside hurdle"),
        (lambda: Mixture([[0.5, 0.5], [0.5, 0.6]], [law("normal"), law("normal")]), "weights"),
        (lambda: Coded(law("categorical", [[0.5, 0.5], [1, 1]]), [1, 2]), "p"),
    ],
)
def test_a_problem_is_reported_once_and_gives_nan(make, parameter, rng):
    ours = make()
    (problem,) = ours.problems()
    assert problem.parameter == parameter
    assert_array_equal(problem.bad, [False, True])
    for values in ours.sample(rng, (2,)), ours.cdf(1), ours.ppf(0.5), ours.mean():
        assert_array_equal(np.isnan(values), [False, True])


@pytest.mark.parametrize(("lower", "upper"), [(0.5, 3), (0, 0.01), (2, np.inf), (30, 31), (1, 1.001)])
@pytest.mark.parametrize(
    ("family", "reference"),
    [
        (("lognormal", 0.3, 0.8), stats.lognorm(0.8, 0, np.exp(0.3))),
        (("gamma", 2.5, 0.5), stats.gamma(2.5, 0, 2)),
        (("exponential", 0.5), stats.expon(0, 2)),
        (("student_t", 5, 1, 2), stats.t(5, 1, 2)),
        (("half_student_t", 5, 2), stats.t(5, 0, 2)),
    ],
)
def test_truncated_moments_in_closed_form_agree_with_quadrature(family, reference, lower, upper):
    def integral(function):
        return integrate.quad(lambda x: function(x) * reference.pdf(x), lower, upper, epsabs=0, epsrel=1e-10)[
            0
        ]

    mass = integral(np.ones_like)
    mean = integral(float) / mass
    ours = Truncated(law(*family), lower, upper)
    expected = [mean, integral(lambda x: (x - mean) ** 2) / mass]
    np.testing.assert_allclose([ours.mean(), ours.variance()], expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("lower", "upper"), [(0, 5), (3, INF), (2, 9), (4, 4), (25, 28), (1, INF), (-INF, 1)]
)
@pytest.mark.parametrize(
    ("family", "reference"),
    [
        (("poisson", 0.01), stats.poisson(0.01)),
        (("poisson", 3), stats.poisson(3)),
        (("poisson", 90), stats.poisson(90)),
        (("binomial", 30, 0.2), stats.binom(30, 0.2)),
        (("binomial", 28, 0.95), stats.binom(28, 0.95)),
        (("negative_binomial", 6, 0.5), stats.nbinom(0.5, 0.5 / 6.5)),
    ],
)
def test_the_moments_of_a_truncated_count_agree_with_enumeration(family, reference, lower, upper):
    x = np.arange(max(lower, 0), min(upper, 2000) + 1)
    mean = np.average(x, weights=reference.pmf(x))
    ours = Truncated(law(*family), lower, upper)
    expected = [mean, np.average((x - mean) ** 2, weights=reference.pmf(x))]
    assert_allclose([ours.mean(), ours.variance()], expected, rtol=1e-9, atol=1e-13)
