"""Every family by name. Positions follow Stan, and keywords follow Stan and PyMC."""

from collections.abc import Callable
from typing import Any

import numpy as np

from yrep.families import rules
from yrep.families.base import Distribution
from yrep.families.bounded import Beta, Uniform, VonMises
from yrep.families.categories import Categorical, OrderedLogistic
from yrep.families.counts import (
    Bernoulli,
    BetaBinomial,
    Binomial,
    DiscreteUniform,
    Geometric,
    NegativeBinomial,
    Poisson,
)
from yrep.families.forms import Family, Form, Parameter, Relation
from yrep.families.location_scale import Cauchy, Gumbel, Laplace, Logistic, Normal, SkewNormal, StudentT
from yrep.families.positive import Exponential, Gamma, Half, InverseGamma, LogNormal, Pareto, Weibull
from yrep.families.rules import (
    ABOVE_ZERO,
    ABOVE_ZERO_FINITE,
    FINITE,
    POSITIVE,
    POSITIVE_FINITE,
    PROBABILITY,
    REAL,
    Rule,
)
from yrep.families.vectors import LKJ, Dirichlet, Multinomial, MultiNormal
from yrep.language.arrays import Floats
from yrep.language.matrices import cholesky, cholesky_of_inverse

__all__ = ["FAMILIES", "SYNONYMS", "Family", "Form"]

_0, _1 = np.zeros(()), np.ones(())


def _p(names: str, rule: Rule = POSITIVE, default: float | None = None) -> Parameter:
    return Parameter(tuple(names.split()), rule, default)


def _or_precision(
    make: Callable[..., Distribution], *parameters: Parameter, name: str, shift: int | None = None
) -> list[Form]:
    """A form, and the same with the precision `name` in place of the scale `sigma`."""
    at = next(index for index, parameter in enumerate(parameters) if "sigma" in parameter.names)

    def from_precision(*values: Floats) -> Distribution:
        return make(*values[:at], 1 / np.sqrt(np.abs(values[at])), *values[at + 1 :])

    precise = (*parameters[:at], _p(name), *parameters[at + 1 :])
    return [Form(make, *parameters, shift=shift), Form(from_precision, *precise, shift=shift)]


def _inverse(rate: Floats) -> Any:
    # abs, here and for precisions, keeps a rate of -0.0 from becoming a scale of -inf.
    return 1 / np.abs(rate)


def _gamma_of_moments(mu: Floats, sigma: Floats) -> Distribution:
    shape = (mu / sigma) ** 2
    return Gamma(shape, sigma * (sigma / mu)).collapsed(~(shape < np.inf), mu)


def _inverse_gamma_of_moments(mu: Floats, sigma: Floats) -> Distribution:
    ratio = (mu / sigma) ** 2
    return InverseGamma(2 + ratio, mu * (1 + ratio)).collapsed(~(ratio < np.inf), mu)


def _beta_of_mean(mu: Floats, size: Floats) -> Distribution:
    return Beta(mu * size, (1 - mu) * size).collapsed(~(size < np.inf), mu)


def _beta_of_moments(mu: Floats, sigma: Floats) -> Distribution:
    return _beta_of_mean(mu, mu * (1 - mu) / sigma**2 - 1)


def _same_size(position: int, matrix: int) -> Relation:
    def broken(*values: Floats) -> bool:
        return values[position].shape[-1] not in (1, values[matrix].shape[-1])

    return Relation(position, f"as long as a row of `{{{matrix}}}`", broken)


def _multi_normal(matrix: Parameter, factorise: Callable[[Floats], Floats]) -> Form:
    def make(mu: Floats, matrix: Floats) -> Distribution:
        return MultiNormal(mu, np.ones(1), matrix, factorise)

    return Form(make, _MEANS, matrix, event_ndim=1, relations=[_same_size(0, 1)])


def _shapes(first: int) -> list[Relation]:
    def broken(*values: Floats) -> Any:
        zero = values[first] == 0
        return zero.any() and zero & (values[first + 1] == 0)

    return [Relation(first, f"positive where `{{{first + 1}}}` is 0", broken)]


_MU, _SIGMA, _NU = _p("mu loc", REAL, 0), _p("sigma scale", default=1), _p("nu df", ABOVE_ZERO)
_SHAPE, _A, _B = _p("alpha shape", POSITIVE_FINITE), _p("alpha", POSITIVE_FINITE), _p("beta", POSITIVE_FINITE)
_N, _P, _PHI = _p("n N", rules.COUNT), _p("p theta", PROBABILITY), _p("phi alpha")
_MEANS, _SIMPLEX = _p("mu", rules.REALS, 0), _p("p theta", rules.SIMPLEX)
_ORDERED = [Relation(0, "at most `{1}`", lambda low, high: low > high)]
_NARROW = [Relation(1, "less than sqrt({0} (1 - {0}))", lambda mu, sd: (sd > 0) & (sd * sd >= mu * (1 - mu)))]


def _bernoulli_logit(names: str) -> Form:
    return Form(lambda x: Bernoulli(x, True), _p(names, REAL))


def _binomial_logit(names: str) -> Form:
    return Form(lambda n, x: Binomial(n, x, True), _N, _p(names, REAL))


def _poisson_log(names: str) -> Form:
    return Form(lambda x: Poisson(np.exp(x)), _p(names, REAL))


def _negative_binomial_log(names: str) -> Form:
    return Form(lambda x, phi: NegativeBinomial(np.exp(x), phi), _p(names, REAL), _PHI)


def _categorical_logit(names: str) -> Form:
    return Form(lambda x: Categorical(x, True), _p(names, rules.LOGITS))


_CHOLESKY = _multi_normal(_p("chol L", rules.FACTOR), np.asarray)

# fmt: off
FAMILIES = {family.name: family for family in [
    Family("normal", "Normal, with standard deviation sigma",
        *_or_precision(Normal, _MU, _SIGMA, name="tau", shift=0)),
    Family("half_normal", "The absolute value of a normal centred on 0",
        *_or_precision(lambda sigma: Half(Normal(_0, sigma)), _SIGMA, name="tau")),
    Family("student_t", "Student's t, shifted and scaled",
        *_or_precision(StudentT, _NU, _MU, _SIGMA, name="lam", shift=1)),
    Family("half_student_t", "The absolute value of a Student's t centred on 0",
        *_or_precision(lambda nu, sigma: Half(StudentT(nu, _0, sigma)), _NU, _SIGMA, name="lam")),
    Family("cauchy", "Cauchy",
        Form(Cauchy, _p("mu alpha loc", REAL, 0), _p("sigma beta scale", default=1), shift=0)),
    Family("half_cauchy", "The absolute value of a Cauchy centred on 0",
        Form(lambda scale: Half(Cauchy(_0, scale)), _p("scale beta sigma", default=1))),
    Family("laplace", "Double exponential", Form(Laplace, _MU, _p("sigma b scale", default=1), shift=0)),
    Family("logistic", "Logistic", Form(Logistic, _MU, _p("sigma s scale", default=1), shift=0)),
    Family("skew_normal", "Azzalini's skew normal; xi is not the mean",
        *_or_precision(SkewNormal, _p("xi mu loc", REAL, 0), _p("omega sigma scale", default=1),
                       _p("alpha", FINITE), name="tau", shift=0)),
    Family("lognormal", "The exponential of a normal",
        *_or_precision(lambda mu, sigma: LogNormal(Normal(mu, sigma)), _p("mu", REAL, 0),
                       _p("sigma", default=1), name="tau")),
    Family("exponential", "Exponential, with mean 1 / rate",
        Form(lambda rate: Exponential(_inverse(rate)), _p("rate lam lambda beta")),
        Form(Exponential, _p("scale"))),
    Family("gamma", "Gamma, with shape alpha and rate beta",
        Form(lambda shape, rate: Gamma(shape, _inverse(rate)), _SHAPE, _p("beta rate")),
        Form(Gamma, _SHAPE, _p("scale")),
        Form(_gamma_of_moments, _p("mu"), _p("sigma"))),
    Family("inverse_gamma", "Inverse gamma, with shape alpha and scale beta",
        Form(InverseGamma, _SHAPE, _p("beta scale")),
        Form(_inverse_gamma_of_moments, _p("mu"), _p("sigma"))),
    Family("weibull", "Weibull", Form(Weibull, _p("shape alpha", ABOVE_ZERO), _p("scale beta sigma"))),
    Family("gumbel", "Gumbel, for maxima", Form(Gumbel, _MU, _p("beta scale", default=1), shift=0)),
    Family("pareto", "Pareto, from y_min up", Form(Pareto, _p("y_min m"), _p("alpha"))),
    Family("beta", "Beta",
        Form(Beta, _A, _B, relations=_shapes(0)),
        Form(_beta_of_moments, _p("mu", PROBABILITY), _p("sigma"), relations=_NARROW),
        Form(_beta_of_mean, _p("mu", PROBABILITY), _p("nu kappa", ABOVE_ZERO))),
    Family("uniform", "Uniform on an interval",
        Form(Uniform, _p("lower low alpha", FINITE, 0), _p("upper high beta", FINITE, 1), relations=_ORDERED)),
    Family("von_mises", "An angle between -pi and pi", Form(VonMises, _p("mu", FINITE, 0), _p("kappa"))),
    Family("bernoulli", "1 with probability p, else 0",
        Form(lambda p: Bernoulli(p, False), _P),
        _bernoulli_logit("logit_p")),
    Family("binomial", "Successes in n trials",
        Form(lambda n, p: Binomial(n, p, False), _N, _P),
        _binomial_logit("logit_p")),
    Family("beta_binomial", "Successes in n trials that share a beta probability",
        Form(lambda n, a, b: BetaBinomial(n, Beta(a, b)), _N, _A, _B, relations=_shapes(1))),
    Family("poisson", "Poisson", Form(Poisson, _p("mu lam rate lambda")), _poisson_log("log_mu")),
    Family("negative_binomial", "Counts with mean mu and variance mu + mu^2 / phi",
        Form(NegativeBinomial, _p("mu"), _PHI),
        Form(lambda n, p: NegativeBinomial(n * (1 - p) * _inverse(p), n),
             _p("n", POSITIVE_FINITE), _p("p", PROBABILITY)),
        _negative_binomial_log("log_mu")),
    Family("geometric", "Trials up to the first success, counted from 1",
        Form(Geometric, _p("p", PROBABILITY))),
    Family("discrete_uniform", "The integers from low to high, both included",
        Form(DiscreteUniform, _p("low lower", rules.WHOLE), _p("high upper", rules.WHOLE), relations=_ORDERED)),
    Family("categorical", "One of K categories",
        Form(lambda p: Categorical(p, False), _SIMPLEX),
        _categorical_logit("logit_p")),
    Family("ordered_logistic", "One of K ordered categories, with K - 1 cutpoints",
        Form(OrderedLogistic, _p("eta", REAL), _p("cutpoints c", rules.INCREASING))),
    Family("multinomial", "Counts of n trials in K categories", Form(Multinomial, _SIMPLEX, _N, event_ndim=1)),
    Family("dirichlet", "K shares that sum to 1",
        Form(Dirichlet, _p("alpha a", rules.CONCENTRATIONS), event_ndim=1)),
    Family("multi_normal", "Multivariate normal",
        _multi_normal(_p("cov Sigma", rules.COVARIANCE), cholesky),
        _CHOLESKY,
        _multi_normal(_p("tau", rules.COVARIANCE), cholesky_of_inverse),
        Form(lambda mu, sd, corr: MultiNormal(mu, sd, corr, cholesky),
             _MEANS, _p("sd", rules.SCALES), _p("corr", rules.CORRELATION),
             event_ndim=1, relations=[_same_size(0, 2), _same_size(1, 2)])),
    Family("lkj", "An n by n correlation matrix",
        Form(LKJ, _p("n K", rules.DIMENSION), _p("eta", ABOVE_ZERO_FINITE), event_ndim=2)),
]}

# Stan's own names, each for one form.
_STAN_NAMES = [
    ("bernoulli_logit", "bernoulli", _bernoulli_logit("alpha logit_p")),
    ("binomial_logit", "binomial", _binomial_logit("alpha logit_p")),
    ("poisson_log", "poisson", _poisson_log("alpha log_mu")),
    ("neg_binomial_2", "negative_binomial", FAMILIES["negative_binomial"].forms[0]),
    ("neg_binomial_2_log", "negative_binomial", _negative_binomial_log("eta log_mu")),
    ("categorical_logit", "categorical", _categorical_logit("beta logit_p")),
    ("multi_normal_cholesky", "multi_normal", _CHOLESKY),
    ("inv_gamma", "inverse_gamma", FAMILIES["inverse_gamma"].forms[0]),
    ("double_exponential", "laplace", FAMILIES["laplace"].forms[0]),
    ("std_normal", "normal", Form(lambda: Normal(_0, _1))),
]
# fmt: on
SYNONYMS = {name: Family(name, f"Stan's name for a form of {of}", form) for name, of, form in _STAN_NAMES}
FAMILY_OF = {name: of for name, of, _ in _STAN_NAMES}
