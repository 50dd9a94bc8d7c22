"""What other systems call the families. A name that is spelt alike is often another law, or has other parameters."""

from collections.abc import Collection

from yrep.families.registry import FAMILIES

# By the name in lower case, without underscores, and without R's and JAGS's leading d or r.
_TRANSLATIONS = {
    "norm gaussian": "normal(mu, sigma), with a standard deviation; for JAGS's precision, normal(mu, tau=tau)",
    "lnorm": "lognormal(mu, sigma), with a standard deviation; for JAGS's precision, lognormal(mu, tau=tau)",
    "lognorm": "lognormal(log(scale), s) for SciPy's s and scale",
    "t student": "student_t(nu, mu, sigma); for JAGS's dt(mu, tau, k), student_t(k, mu, lam=tau)",
    "exp": "exponential(rate)",
    "expon": "exponential(scale=scale)",
    "dexp": "laplace(mu, 1 / tau) for JAGS's ddexp(mu, tau)",
    "logis": "logistic(mu, scale); JAGS's second argument is 1 / scale",
    "gamma": "gamma(shape, rate), or gamma(shape, scale=scale)",
    "invgamma": "inverse_gamma(shape, scale)",
    "chisq chisquare chisquared chi2": "gamma(nu / 2, 0.5)",
    "weib": "weibull(v, lambda^(-1 / v)) for JAGS's dweib(v, lambda)",
    "weibull weibullmin": "weibull(shape, scale)",
    "par": "pareto(c, alpha) for JAGS's dpar(alpha, c)",
    "beta": "beta(alpha, beta)",
    "betaproportion": "beta(mu=mu, kappa=kappa)",
    "unif": "uniform(lower, upper)",
    "halfnorm": "half_normal(sigma)",
    "truncnorm truncatednormal": "truncated(normal(mu, sigma), lower=a, upper=b), with limits on the scale of the data",
    "bern": "bernoulli(p)",
    "bin binom": "binomial(n, p); JAGS has them in the other order",
    "betabin betabinom": "beta_binomial(n, alpha, beta)",
    "pois": "poisson(mu)",
    "zeroinflatedpoisson zip": "zero_inflated(poisson(mu), p_zero=p); PyMC's psi is 1 - p",
    "negbinomial": "negative_binomial(alpha / beta, alpha) for Stan's neg_binomial(alpha, beta); "
    "with a mean, negative_binomial(mu, phi)",
    "nbinom negbin": "negative_binomial(n=size, p=p); with a mean, negative_binomial(mu, size)",
    "geom": "geometric(p) to count trials from 1, as SciPy does; negative_binomial(n=1, p=p) for R's failures from 0",
    "cat": "categorical(p)",
    "multi multinom": "multinomial(p, n)",
    "dirch dirich": "dirichlet(alpha)",
    "mnorm mvnorm mvnormal multivariatenormal": "multi_normal(mu, cov); for JAGS's precision, multi_normal(mu, tau=T)",
    "multinormalprec": "multi_normal(mu, tau=T)",
    "lkjcorr": "lkj(n, eta)",
}


def advice(name: str, known: Collection[str]) -> str:
    """What to write for a name that is no family, or "" if only a guess could say."""
    from difflib import get_close_matches

    folded = name.casefold().replace("_", "")
    ours = {each.replace("_", ""): each for each in known}
    if folded in ours:
        return _guess(ours[folded])
    table = {each: text for names, text in _TRANSLATIONS.items() for each in names.split()}
    for key in (folded[1:] if folded.startswith(("d", "r")) else folded, folded):
        if key in table:
            return f"Write {table[key]}. "
    # A slip of the hand, but not a prefix or a suffix, which makes another law.
    alike = [each for each in ours if each not in folded and folded not in each and each[0] == folded[:1]]
    nearest = get_close_matches(folded, [each for each in alike if abs(len(each) - len(folded)) < 2], 1, 0.8)
    return _guess(ours[nearest[0]]) if nearest else ""


def _guess(name: str) -> str:
    """With the arguments, since PyMC's Pareto and NumPyro's Weibull have theirs in another order."""
    arguments = f"({', '.join(FAMILIES[name].forms[0].names)})" if name in FAMILIES else ""
    return f"Did you mean `{name}{arguments}`? "
