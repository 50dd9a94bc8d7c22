"""Each family's sampler, through `posterior`, and its log density, through `loo`.

The peer of `loo` with a model computes the log-likelihood with SciPy and hands it to the same `loo`, so that
fast importance sampling cannot hide a slow density.
"""

from functools import partial

import numpy as np
from scipy import stats
from scipy.special import betaln, expit, gammaln, log_softmax, softmax, xlogy

import yrep
from sweeps.case import OPTIONS, Case, Size, alike, columns, drawn, regression, replicated
from yrep.families.registry import FAMILIES
from yrep.model.distributions import _COMBINATORS

LARGE = Size(records=300, draws=1000, groups=1)
M = "a + b * x"
E, P = f"exp({M})", f"inv_logit({M})"
LOGITS, CUTS = f"[0, {M}, -({M})]", np.array([-np.inf, -1, 0, 1, np.inf])
COV = np.array([[1, 0.5, 0.2], [0.5, 1, 0.3], [0.2, 0.3, 1]])


class Plain:
    """A law that SciPy lacks, or does not broadcast."""

    def __init__(self, rvs, logpdf):
        self.rvs, self.logpdf = (lambda size, random_state: rvs(random_state, size)), logpdf


def logits(m):
    return np.stack([np.zeros_like(m), m, -m], axis=-1)


def categorical(m, s):
    return Plain(
        lambda rng, size: (rng.random((*size, 1)) > softmax(logits(m), axis=-1).cumsum(axis=-1)).sum(axis=-1),
        lambda y: log_softmax(logits(m), axis=-1)[:, np.arange(len(y)), y],
    )


def ordered_logistic(m, s):
    return Plain(
        lambda rng, size: np.searchsorted(CUTS[1:], rng.logistic(m)),
        lambda y: np.log(expit(CUTS[y + 1] - m) - expit(CUTS[y] - m)),
    )


def multinomial(m, s):
    p = softmax(logits(m), axis=-1)
    return Plain(lambda rng, size: rng.multinomial(20, p), lambda y: stats.multinomial.logpmf(y, 20, p))


def dirichlet(m, s):
    alpha = np.exp(logits(m)) + 1

    def rvs(rng, size):
        gammas = rng.standard_gamma(alpha)
        return gammas / gammas.sum(axis=-1, keepdims=True)

    return Plain(
        rvs, lambda y: gammaln(alpha.sum(axis=-1)) + (xlogy(alpha - 1, y) - gammaln(alpha)).sum(axis=-1)
    )


def multi_normal(m, s):
    return Plain(
        lambda rng, size: logits(m) + rng.multivariate_normal(np.zeros(3), COV, size),
        lambda y: stats.multivariate_normal(cov=COV).logpdf(y - logits(m)),
    )


def lkj(m, s):
    eta = np.exp(m) + 1

    def rvs(rng, size):
        r = 2 * rng.beta(eta, eta) - 1
        return np.stack([np.ones_like(r), r, r, np.ones_like(r)], axis=-1).reshape(*size, 2, 2)

    return Plain(rvs, lambda y: (eta - 1) * np.log(np.linalg.det(y)) - betaln(0.5, eta))


def mixture(m, s):
    return Plain(
        lambda rng, size: rng.normal(np.where(rng.random(size) < 0.3, m, -m), s),
        lambda y: np.log(0.3 * stats.norm.pdf(y, m, s) + 0.7 * stats.norm.pdf(y, -m, s)),
    )


def zero_inflated(m, s):
    return Plain(
        lambda rng, size: rng.poisson(np.exp(m)) * (rng.random(size) > 0.3),
        lambda y: np.log(0.3 * (y == 0) + 0.7 * stats.poisson.pmf(y, np.exp(m))),
    )


def hurdle(m, s):
    return Plain(
        lambda rng, size: rng.lognormal(m, s) * (rng.random(size) > 0.3),
        lambda y: np.where(y == 0, np.log(0.3), np.log(0.7) + stats.lognorm.logpdf(y, s, scale=np.exp(m))),
    )


def von_mises(m, s):
    return Plain(lambda rng, size: rng.vonmises(m, s), lambda y: stats.vonmises.logpdf(y, s, m))


# The arguments, and the peer's law as a function of the linear predictor and the parameter s.
PEERS = {
    "normal": (f"{M}, s", stats.norm),
    "half_normal": (E, lambda m, s: stats.halfnorm(0, np.exp(m))),
    "student_t": (f"3 * s, {M}, s", lambda m, s: stats.t(3 * s, m, s)),
    "half_student_t": (
        f"3 * s, {E}",
        lambda m, s: Plain(
            lambda rng, size: np.abs(rng.standard_t(3 * s, size)) * np.exp(m),
            lambda y: stats.t.logpdf(y, 3 * s, 0, np.exp(m)) + np.log(2),
        ),
    ),
    "cauchy": (f"{M}, s", stats.cauchy),
    "half_cauchy": (E, lambda m, s: stats.halfcauchy(0, np.exp(m))),
    "laplace": (f"{M}, s", stats.laplace),
    "logistic": (f"{M}, s", stats.logistic),
    "skew_normal": (f"{M}, s, 2 * s", lambda m, s: stats.skewnorm(2 * s, m, s)),
    "lognormal": (f"{M}, s", lambda m, s: stats.lognorm(s, 0, np.exp(m))),
    "exponential": (E, lambda m, s: stats.expon(0, np.exp(-m))),
    "gamma": (f"s, {E}", lambda m, s: stats.gamma(s, 0, np.exp(-m))),
    "inverse_gamma": (
        f"s, {E}",
        lambda m, s: Plain(
            lambda rng, size: np.exp(m) / rng.standard_gamma(s, size),
            lambda y: stats.invgamma.logpdf(y, s, 0, np.exp(m)),
        ),
    ),
    "weibull": (f"s, {E}", lambda m, s: stats.weibull_min(s, 0, np.exp(m))),
    "gumbel": (f"{M}, s", stats.gumbel_r),
    "pareto": (f"1, 1 + {E}", lambda m, s: stats.pareto(1 + np.exp(m))),
    "beta": (f"mu={P}, nu=4 * s", lambda m, s: stats.beta(expit(m) * 4 * s, expit(-m) * 4 * s)),
    "uniform": (f"-9 - s, 9 + {M}", lambda m, s: stats.uniform(-9 - s, 18 + m + s)),
    "von_mises": (f"{M}, s", von_mises),
    "bernoulli": (f"logit_p={M}", lambda m, s: stats.bernoulli(expit(m))),
    "binomial": (f"20, logit_p={M}", lambda m, s: stats.binom(20, expit(m))),
    "beta_binomial": (f"20, {E}, s", lambda m, s: stats.betabinom(20, np.exp(m), s)),
    "poisson": (E, lambda m, s: stats.poisson(np.exp(m))),
    "negative_binomial": (f"{E}, s", lambda m, s: stats.nbinom(s, s / (s + np.exp(m)))),
    "geometric": (P, lambda m, s: stats.geom(expit(m))),
    "discrete_uniform": (
        f"-20, 20 + floor(5 * ({M}))",
        lambda m, s: stats.randint(-20, 21 + np.floor(5 * m).astype(int)),
    ),
    "categorical": (f"logit_p={LOGITS}", categorical),
    "ordered_logistic": (f"{M}, [-1, 0, 1]", ordered_logistic),
    "multinomial": (f"softmax({LOGITS}), 20", multinomial),
    "dirichlet": (f"exp({LOGITS}) + 1", dirichlet),
    "multi_normal": (f"{LOGITS}, {COV.tolist()}", multi_normal),
    "lkj": (f"2, {E} + 1", lkj),
    "mixture": (f"[0.3, 0.7], normal({M}, s), normal(-({M}), s)", mixture),
    "truncated": (f"normal({M}, s), lower=0", lambda m, s: stats.truncnorm(-m / s, np.inf, m, s)),
    "zero_inflated": (f"poisson({E}), p_zero=0.3", zero_inflated),
    "hurdle": (f"lognormal({M}, s), p_zero=0.3", hurdle),
}
# The uniforms' ends move from draw to draw, and every draw must allow the data.
CLIPPED = ("uniform", "discrete_uniform")


def modelled(name, size):
    arguments, law = PEERS[name]
    fit, parameters = regression(size)
    y = law(*parameters(slice(1))).rvs(size=(1, size.records), random_state=np.random.default_rng(3))[0]
    y = y.clip(-8, 8) if name in CLIPPED else y
    spec = {"model": f"y ~ {name}({arguments})"}
    return fit | {"observed_data": columns(y=y)}, spec, lambda: law(*parameters()), y


def sampler(name, size):
    fit, spec, law, y = modelled(name, size)

    def peer():
        values = law().rvs(size=(size.draws, size.records), random_state=np.random.default_rng(4))
        return values.reshape(size.draws, -1).var(axis=1) if y.ndim > 1 else values.mean(axis=1)

    # The mean of shares is fixed.
    return partial(replicated, fit, "std(y)**2" if y.ndim > 1 else "mean(y)", **spec), peer


def elpd(fit, **spec):
    return yrep.loo(fit, spec=spec, pointwise=False, **OPTIONS).scores[0]["total"]


def elpd_of(values):
    return elpd({"log_likelihood": drawn(y=values)})


def density(name, size):
    fit, spec, law, y = modelled(name, size)

    def peer():
        found = law()
        return elpd_of(found.logpmf(y) if hasattr(found, "logpmf") else found.logpdf(y))

    return partial(elpd, fit, **spec), peer


def cases():
    for name in (*FAMILIES, *_COMBINATORS):
        yield Case(f"sampler {name}", partial(sampler, name), LARGE, agree=alike)
        yield Case(f"density {name}", partial(density, name), LARGE)
