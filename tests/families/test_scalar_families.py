import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from families.laws import assert_counts_follow, assert_follows, law
from yrep.families.registry import FAMILIES

CASES = [
    ("normal", (1.5, 2), stats.norm(1.5, 2)),
    ("half_normal", (2,), stats.halfnorm(0, 2)),
    ("student_t", (4.5, 1, 2), stats.t(4.5, 1, 2)),
    ("student_t", (1.5, 1, 2), stats.t(1.5, 1, 2)),
    ("student_t", (np.inf, 1, 2), stats.norm(1, 2)),
    ("half_student_t", (1, 2), stats.halfcauchy(0, 2)),
    ("half_student_t", (1e15, 2), stats.halfnorm(0, 2)),
    ("cauchy", (1, 2), stats.cauchy(1, 2)),
    ("half_cauchy", (2,), stats.halfcauchy(0, 2)),
    ("laplace", (1, 2), stats.laplace(1, 2)),
    ("logistic", (1, 2), stats.logistic(1, 2)),
    ("skew_normal", (1, 2, 3), stats.skewnorm(3, 1, 2)),
    ("skew_normal", (1, 2, -0.4), stats.skewnorm(-0.4, 1, 2)),
    ("lognormal", (0.5, 0.7), stats.lognorm(0.7, scale=np.exp(0.5))),
    ("exponential", (4,), stats.expon(scale=0.25)),
    ("gamma", (2.5, 4), stats.gamma(2.5, scale=0.25)),
    ("gamma", (0.3, 4), stats.gamma(0.3, scale=0.25)),
    ("inverse_gamma", (3.5, 2), stats.invgamma(3.5, scale=2)),
    ("weibull", (1.7, 3), stats.weibull_min(1.7, scale=3)),
    ("gumbel", (1, 2), stats.gumbel_r(1, 2)),
    ("pareto", (2, 3.5), stats.pareto(3.5, scale=2)),
    ("beta", (0.7, 3), stats.beta(0.7, 3)),
    ("uniform", (-1, 3), stats.uniform(-1, 4)),
    ("von_mises", (0, 2), stats.vonmises_line(2)),
    ("bernoulli", (0.3,), stats.bernoulli(0.3)),
    ("binomial", (20, 0.7), stats.binom(20, 0.7)),
    ("binomial", (5000, 0.2), stats.binom(5000, 0.2)),
    ("beta_binomial", (15, 0.8, 2.5), stats.betabinom(15, 0.8, 2.5)),
    ("poisson", (3.2,), stats.poisson(3.2)),
    ("poisson", (250,), stats.poisson(250)),
    ("negative_binomial", (6, 2), stats.nbinom(2, 0.25)),
    ("negative_binomial", (99, 1), stats.nbinom(1, 0.01)),
    ("negative_binomial", (3.2, 1e17), stats.poisson(3.2)),
    ("negative_binomial", (3.2, np.inf), stats.poisson(3.2)),
    ("geometric", (0.23,), stats.geom(0.23)),
    ("discrete_uniform", (-2, 4), stats.randint(-2, 5)),
    ("categorical", ([0.2, 0, 0.45, 0.35],), stats.rv_discrete(values=(range(4), [0.2, 0, 0.45, 0.35]))()),
    (
        "ordered_logistic",
        (0.4, [-1, 0.5, 2]),
        stats.rv_discrete(values=(range(4), np.diff(special.expit([-np.inf, -1.4, 0.1, 1.6, np.inf]))))(),
    ),
]
each_case = pytest.mark.parametrize(
    ("name", "parameters", "reference"), CASES, ids=[f"{n}{p}" for n, p, _ in CASES]
)
LEVELS = np.array([1e-7, 1e-3, 0.11, 0.37, 0.62, 0.93, 0.9991])


def test_every_scalar_family_has_a_case():
    assert {name for name, *_ in CASES} == {name for name, f in FAMILIES.items() if not f.forms[0].event_ndim}


@each_case
def test_density_and_tails_match_scipy(name, parameters, reference):
    ours = law(name, *parameters)
    x = np.r_[reference.ppf(LEVELS), -3.5, -1, 0, 0.5, 1, 2, 3, 7, 21, -np.inf, np.inf, np.nan]
    mass = reference.pmf(np.clip(x, -1e9, 1e9)) if ours.discrete else 0
    log_density = (reference.logpmf if ours.discrete else reference.logpdf)(x)
    assert_allclose(ours.logpdf(x), np.where(np.isinf(x), -np.inf, log_density), rtol=1e-9, atol=1e-12)
    for method, expected in [
        (ours.cdf, reference.cdf(x)),
        (ours.sf, reference.sf(x)),
        (ours.below, reference.cdf(x) - mass),
        (ours.at_least, reference.sf(x) + mass),
    ]:
        assert_allclose(method(x), expected, rtol=1e-8, atol=1e-14)
    assert_allclose(np.exp(ours.logcdf(x)), ours.cdf(x), rtol=1e-9, atol=1e-300)
    assert_allclose(np.exp(ours.logsf(x)), ours.sf(x), rtol=1e-9, atol=1e-300)


@each_case
def test_quantiles_and_moments_match_scipy(name, parameters, reference):
    ours = law(name, *parameters)
    assert ours.problems() == []
    assert_allclose(ours.ppf(LEVELS), reference.ppf(LEVELS), rtol=1e-7)
    assert_allclose(ours.isf(LEVELS), reference.isf(LEVELS), rtol=1e-7)
    assert_array_equal(ours.ppf([1, 1.5, np.nan]), [reference.support()[1], np.nan, np.nan])
    assert_allclose(ours.mean(), reference.mean(), rtol=1e-9, atol=1e-12)
    assert np.isfinite(ours.variance()) == np.isfinite(reference.var())
    if np.isfinite(reference.var()):
        assert_allclose(ours.variance(), reference.var(), rtol=1e-9)


@each_case
def test_samples_follow_scipy(name, parameters, reference, rng):
    ours = law(name, *parameters)
    x = ours.sample(rng, (100, 1000 if ours.discrete else 200))
    assert x.dtype == float and x.flags.writeable
    if ours.discrete:
        assert_counts_follow(x, reference)
    else:
        assert_follows(x, ours.cdf if name == "skew_normal" else reference.cdf)


@each_case
def test_parameters_broadcast_and_a_nan_spoils_only_its_own_element(name, parameters, reference, rng):
    first, *others = (np.asarray(value, float) for value in parameters)
    rows = np.stack([first, first * np.nan])[:, None]
    ours = law(name, rows, *(np.stack([value] * 3)[None] for value in others))
    x = reference.ppf([[0.21, 0.53, 0.9]])
    plain = law(name, *parameters)
    for method, at in ("logpdf", x), ("cdf", x), ("logsf", x), ("ppf", np.array([[0.21, 0.53, 0.9]])):
        assert_allclose(getattr(ours, method)(at), np.r_[getattr(plain, method)(at), x * np.nan])
    assert_array_equal(np.isnan(ours.sample(rng, (4, 2, 3))), np.broadcast_to([[False], [True]], (4, 2, 3)))
    assert np.isnan(ours.mean()[1]).all()
    assert_array_equal(ours.problems()[0].bad, [[False], [True]])
    assert plain.sample(rng, ()).shape == () and plain.sample(rng, (0, 3)).shape == (0, 3)


@pytest.mark.parametrize(
    ("name", "parameters", "x", "upper"),
    [
        ("normal", (0, 1), 60, True),
        ("half_normal", (1,), 60, True),
        ("half_normal", (1,), 1e-12, False),
        ("student_t", (900, 0, 1), -90, False),
        ("skew_normal", (0, 1, 3), -1.2, False),
        ("skew_normal", (0, 1, 3), -20, False),
        ("skew_normal", (0, 1, 3), 50, True),
        ("skew_normal", (0, 1, 0.1), -4.1, False),
        ("gumbel", (0, 1), 900, True),
        ("gamma", (3.5, 1), 900, True),
        ("gamma", (3000, 1), 1200, False),
        ("gamma", (1e8, 1), 1e8 - 5e4, False),
        ("inverse_gamma", (3, 1), 1e-3, False),
        ("weibull", (400, 1), 0.1, False),
        ("beta", (2000, 30), 0.4, False),
        ("beta", (30, 2000), 0.6, True),
        ("von_mises", (0.5, 900), 2.5, True),
        ("von_mises", (3, 4), -2, False),
        ("von_mises", (-9, 0.5), 1, True),
    ],
)
def test_far_tails_are_the_integral_of_the_density(name, parameters, x, upper):
    ours = law(name, *parameters)
    top, sign = ours.logpdf(x), 1 if upper else -1
    steps = np.geomspace(1e-14, 1e6, 200)
    reach = min(steps[np.argmax(ours.logpdf(x + sign * steps) < top - 45)], abs(ours.support()[upper] - x))
    area = integrate.fixed_quad(lambda t: np.exp(ours.logpdf(x + sign * t) - top), 0, reach, n=100)[0]
    assert_allclose(ours.tail(x, upper, log=True), top + np.log(area), rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("ours", "reference", "k", "upper"),
    [
        (("poisson", 2), stats.poisson(2), 400, True),
        (("poisson", 3000), stats.poisson(3000), 1000, False),
        (("poisson", 1e8), stats.poisson(1e8), 1e8 + 5e4, True),
        (("binomial", 5000, 0.2), stats.binom(5000, 0.2), 3000, True),
        (("binomial", 5000, 0.5), stats.binom(5000, 0.5), 800, False),
        (("negative_binomial", 6, 2), stats.nbinom(2, 0.25), 5000, True),
        (("negative_binomial", 2, np.inf), stats.poisson(2), 400, True),
        (("negative_binomial", 3000, np.inf), stats.poisson(3000), 1000, False),
        (("beta_binomial", 900, 5, 900), stats.betabinom(900, 5, 900), 800, True),
    ],
)
def test_far_tails_are_the_sum_of_the_masses(ours, reference, k, upper):
    values = k + 1 + np.arange(60_000) if upper else np.arange(k + 1)
    expected = special.logsumexp(reference.logpmf(values))
    assert_allclose(law(*ours).tail(k, upper, log=True), expected, rtol=0, atol=1e-5)


@each_case
def test_far_quantiles_invert_the_tails(name, parameters, reference):
    ours = law(name, *parameters)
    q = np.array([1e-20, 1e-45, 1e-80, 1e-200])
    for upper in False, True:
        x = ours.quantile(q, upper)
        nudge = np.abs(x) * 1e-7 + 1e-300
        tails = ours.tail(x - nudge, upper), ours.tail(x + nudge, upper)
        assert np.all((np.minimum(*tails) <= q) & (q <= np.maximum(*tails)))


def test_logits_keep_the_small_side_precise():
    assert_allclose(law("bernoulli", logit_p=[800, -800]).logpdf([0, 1]), -800)
    assert_allclose(law("binomial", 3, logit_p=50).logpdf(2), np.log(3) - 50)
    assert_allclose(law("binomial", 3, logit_p=50).logcdf(2), np.log(3) - 50)
    assert_allclose(law("categorical", logit_p=[900, 0, -np.inf]).logpdf([0, 1, 2]), [0, -900, -np.inf])
    assert_allclose(law("ordered_logistic", -60, [0, 1]).logpdf(1), -60 + np.log1p(-np.exp(-1)))


def test_moments_that_scipy_lacks():
    half = stats.t(5, 0, 2).expect(abs)
    ours = law("half_student_t", 5, 2)
    assert_allclose([ours.mean(), ours.variance()], [half, 4 * 5 / 3 - half**2])
    wrapped = stats.vonmises(2, loc=2.5)
    mean = integrate.quad(lambda x: x * wrapped.pdf(x), -np.pi, np.pi)[0]
    assert_allclose(law("von_mises", 2.5, 2).mean(), mean)
    assert_allclose(law("weibull", 1001, 1).variance(), stats.weibull_min(1001).var(), rtol=1e-7)


@given(
    st.sampled_from(["gamma", "beta", "weibull", "negative_binomial", "von_mises", "inverse_gamma"]),
    st.floats(0.5, 200),
    st.floats(0.5, 200),
    st.floats(1e-3, 1 - 1e-3),
)
def test_a_quantile_splits_the_mass(name, first, second, q):
    with np.errstate(all="ignore"):
        ours = law(name, first, second)
        x = ours.ppf(q)
        assert ours.below(x) - 1e-8 <= q <= ours.cdf(x) + 1e-8
        assert_allclose(ours.cdf(x) + ours.sf(x), 1, rtol=1e-10)


@pytest.mark.parametrize("kappa", [0, 0.01, 2, 45, 399, 401])
def test_the_series_of_a_von_mises_agrees_with_its_density(kappa):
    ours, x = law("von_mises", 2.9, kappa), np.array([-3.1, -1, 2.5, 2.85, 3.0])
    density = stats.vonmises(max(kappa, 1e-300), loc=2.9).pdf
    below = [integrate.quad(density, -np.pi, end, epsabs=0, epsrel=1e-12)[0] for end in x]
    assert_allclose(ours.cdf(x), below, rtol=1e-10)
    assert_allclose(ours.cdf(x) + ours.sf(x), 1, rtol=1e-12)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_negative_binomial_of_many_records_agrees_with_scipy(rng, rows):
    x, mu, phi = (
        rng.poisson(4, (rows, 200)).astype(float),
        rng.uniform(1, 9, (2, 200)),
        np.array([[0.5], [7]]),
    )
    x[0, :3] = np.nan, -1, 2.5
    assert_allclose(
        law("negative_binomial", mu, phi).logpdf(x), stats.nbinom.logpmf(x, phi, phi / (phi + mu))
    )
