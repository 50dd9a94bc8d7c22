"""The models that init drafts, on made-up fits whose log-likelihood comes from SciPy."""

import re
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import expit, gamma, softmax

import yrep
from fits import DRAWS, SAMPLES, refused
from yrep.spec.spec import load_spec, spec_from_text

N, S = 60, 20


class Made:
    """A fit in Bambi's layout, and its data. Draws have the shape (S, ...), and predictors (S, N)."""

    def __init__(self, rng, folder):
        self.rng, self.folder, self.saved, self.coords = rng, folder, {}, {}
        self.data = pd.DataFrame(
            {
                "x": rng.normal(size=N),
                "w": rng.uniform(1, 2, N),
                "f": np.resize(["hi", "lo", "mid, or so"], N),
                "h": rng.choice(["u", "v"], N),
                "g": rng.permutation(np.resize([1, 2, 3, 4], N)),
                "n": rng.integers(5, 20, N),
            }
        )

    def __getitem__(self, column):
        return self.data[column].to_numpy()

    def draw(self, name, low=-0.5, high=0.5, **dims):
        values = self.rng.uniform(low, high, (S, *map(len, dims.values())))
        self.keep(name, values, **dims)
        return values if dims else values[:, None]

    def keep(self, name, values, **dims):
        self.coords |= dims
        self.saved[name] = ((*DRAWS, *dims), values[None])

    def line(self):
        return self.draw("Intercept") + self.draw("x") * self["x"]

    def fit(self, y, log_likelihood, name="y", **groups):
        groups["posterior"] = xr.Dataset(self.saved, self.coords)
        groups["observed_data"] = xr.Dataset({name: ("__obs__", y)})
        if log_likelihood is not None:
            groups["log_likelihood"] = xr.Dataset({name: ((*DRAWS, "__obs__"), log_likelihood[None])})
        return groups

    def normal(self, mu, sigma="sigma", verifiable=True, **groups):
        y = self.rng.normal(size=N)
        log_likelihood = stats.norm(mu, self.draw(sigma, 1, 2)).logpdf(y)
        return self.fit(y, log_likelihood if verifiable else None, **groups)

    def init(self, fit, formula=None, family=None):
        self.data.to_csv(self.folder / "data.csv", index=False)
        return yrep.init(fit, data=self.folder / "data.csv", formula=formula, family=family)

    def run(self, fit, text, **options):
        (self.folder / "spec.yaml").write_text(text)
        return yrep.posterior(fit, spec=self.folder / "spec.yaml", **options)

    def verified(self, fit, formula=None, family=None):
        text = self.init(fit, formula, family)
        assert "Verified: it gives" in prose(text)
        assert "That needs more" not in text
        rows = self.run(fit, text).pvalues
        assert all("simulated" in row["reference"] and "unverified" not in row["note"] for row in rows)
        return text


@pytest.fixture
def made(rng, tmp_path):
    return Made(rng, tmp_path)


def prose(text):
    return text.replace("\n# ", " ")


def model_of(text):
    return spec_from_text(text.encode(), "spec").model


def enabled(text):
    return re.sub(r"(?m)^# (model: \||  |regenerate:)", r"\1", text)


def test_common_terms(made):
    x, f, g = made["x"], made["f"], made["g"]
    # The reference level is not the first in the alphabet, as with an ordered column of pandas.
    dummies = np.array([f == "mid, or so", f == "hi"]) * 1.0
    mu = made.draw("Intercept") + made.draw("f", f_dim=["mid, or so", "hi"]) @ dummies
    mu = (
        mu
        + made.draw("scale(x)") * (x - x.mean()) / x.std()
        + made.draw("center(n)") * (made["n"] - made["n"].mean())
    )
    mu += made.draw("f:h", fh=["mid, or so, v", "hi, v"]) @ (dummies * (made["h"] == "v"))
    mu += made.draw("C(g)", cg=["2", "3", "4"]) @ np.array([g == 2, g == 3, g == 4])
    mu += made.draw("S(h)", sh=["u"]) * np.where(made["h"] == "u", 1, -1)
    mu += made.draw("I(x + 1 ** 2)") * (x + 1) ** 2 + made.draw("np.sqrt(w):x") * np.sqrt(made["w"]) * x
    formula = (
        "y ~ f + scale(x) + center(n) + f:h + C(g) + S(h) + I((x + 1)**2) + np.sqrt(w):x + offset(log(w))"
    )
    text = made.verified(made.normal(mu + np.log(made["w"])), formula)
    assert 'param.f["hi"] * (data.f == "hi")' in text


def test_the_margin_that_formulae_adds_to_an_interaction(made):
    f, v = made["f"], made["h"] == "v"
    cells = np.array([(f == level) & side for level in ("lo", "mid, or so") for side in (~v, v)])
    labels = [f"{level}, {side}" for level in ("lo", "mid, or so") for side in "uv"]
    mu = made.draw("Intercept") + made.draw("h", h_dim=["v"]) * v + made.draw("f:h", fh=labels) @ cells
    made.verified(made.normal(mu), "y ~ f:h")


def test_numbers_that_bambi_took_as_categories_and_a_long_sum(made):
    made.data["k"] = k = np.arange(N) % 50
    mu = made.draw("k", k_dim=[str(i) for i in range(50)])[:, k]
    made.verified(made.normal(mu), "y ~ 0 + k")


@pytest.mark.parametrize("order", [[1, 2, 3, 4], [4, 2, 3, 1]])
@pytest.mark.parametrize("first_cell", [True, False])
def test_group_effects(made, order, first_cell):
    made.data.loc[made["g"] == order[0], "h"] = "u" if first_cell else "v"
    at = np.array([order.index(each) for each in made["g"]])
    groups = {"g__factor_dim": [str(each) for each in order]}
    cells = {"g:h__factor_dim": [f"{g}:{h}" for g in order for h in "uv"]}
    mu = made.line() + made.draw("1|g", **groups)[:, at] + made.draw("x|g", **groups)[:, at] * made["x"]
    slopes = made.draw("f|g", f__expr_dim=["lo", "mid, or so"], **groups)
    mu += slopes[:, 0, at] * (made["f"] == "lo") + slopes[:, 1, at] * (made["f"] == "mid, or so")
    mu += made.draw("1|g:h", **cells)[:, 2 * at + (made["h"] == "v")]
    for name in ("1|g", "x|g", "1|g:h"):
        made.draw(f"{name}_sigma", 0.2, 0.4)
    made.draw("f|g_sigma", 0.2, 0.4, f__expr_dim=["lo", "mid, or so"])
    fit = made.normal(mu)
    text = made.verified(fit, "y ~ x + (x + f | g) + (1 | g:h)")
    assert "1|g, x|g, f|g, 1|g:h" in made.run(fit, enabled(text)).pvalues[0]["reference"]


def test_each_slope_is_regenerated_with_its_own_scale(made):
    made.data["g"] = g = np.resize([1, 2], N)
    levels = {"f__expr_dim": ["lo", "mid, or so"]}
    slopes = made.draw("f|g", g__factor_dim=["1", "2"], **levels)
    made.keep("f|g_sigma", np.tile([1e-6, 100], (S, 1)), **levels)
    mu = slopes[:, g - 1, 0] * (made["f"] == "lo") + slopes[:, g - 1, 1] * (made["f"] == "mid, or so")
    fit = made.normal(mu)
    text = enabled(made.verified(fit, "y ~ 0 + (0 + f | g)"))
    result = made.run(fit, text, statistics={"t": 'max(abs(y), where=f == "lo")'})
    assert result["replicated"]["t"].max() < 10


def with_zeros(law, psi, hurdle):
    def log_probability(y):
        rest = psi * law.pmf(y)
        return np.log(np.where(y == 0, 1 - psi + (not hurdle) * rest, rest / (law.sf(0) if hurdle else 1)))

    return log_probability


# The parameters beside the mean, a law to draw the outcome from, and the log density.
REAL, POSITIVE, COUNT = stats.norm(), stats.gamma(2), stats.poisson(1.5)
FAMILIES = {
    "t": ("sigma nu", REAL, lambda eta, s, nu: stats.t(nu, eta, s).logpdf),
    "laplace": ("b", REAL, lambda eta, b: stats.laplace(eta, b).logpdf),
    "lognormal": ("sigma", POSITIVE, lambda eta, s: stats.lognorm(s, scale=np.exp(eta)).logpdf),
    "gamma": ("alpha", POSITIVE, lambda eta, a: stats.gamma(a, scale=np.exp(eta) / a).logpdf),
    "exponential": ("", POSITIVE, lambda eta: stats.expon(scale=np.exp(eta)).logpdf),
    "weibull": ("alpha", POSITIVE, lambda e, a: stats.weibull_min(a, 0, np.exp(e) / gamma(1 + 1 / a)).logpdf),
    "beta": ("kappa", stats.beta(2, 2), lambda e, k: stats.beta(expit(e) * k, expit(-e) * k).logpdf),
    "bernoulli": ("", stats.bernoulli(0.5), lambda eta: stats.bernoulli(1 - np.exp(-np.exp(eta))).logpmf),
    "poisson": ("", COUNT, lambda eta: stats.poisson(np.exp(eta)).logpmf),
    "negativebinomial": ("alpha", COUNT, lambda eta, a: stats.nbinom(a, a / (a + np.exp(eta))).logpmf),
    "zero_inflated_poisson": ("psi", COUNT, lambda e, psi: with_zeros(stats.poisson(np.exp(e)), psi, False)),
    "hurdle_poisson": ("psi", COUNT, lambda e, psi: with_zeros(stats.poisson(np.exp(e)), psi, True)),
}


@pytest.mark.parametrize("prefix", ["", "y_"])
@pytest.mark.parametrize("family", FAMILIES)
def test_families_under_both_generations_of_names(made, family, prefix):
    names, source, law = FAMILIES[family]
    y = source.rvs(N, random_state=made.rng)
    log_density = law(made.line(), *(made.draw(prefix + name, 0.6, 0.9) for name in names.split()))
    text = made.verified(made.fit(y, log_density(y)), "y ~ x", family)
    other_links = {"gamma": "log", "bernoulli": "cloglog"}
    assert f"with the {other_links.get(family, '')}" in prose(text)


def test_binomial(made):
    made.data["k"] = k = made.rng.binomial(made["n"], 0.4)
    fit = made.fit(k, stats.binom(made["n"], expit(made.line())).logpmf(k), "p(k, n)")
    made.verified(fit, "p(k, n) ~ x", "binomial")
    with refused("does not suit the family"):
        made.init(fit, "p(k, n) ~ x", "poisson")
    made.data = made.data[::-1]
    with refused("the data differ"):
        made.init(fit, "p(k, n) ~ x", "binomial")


def test_a_level_of_a_text_outcome(made):
    y = (made["h"] == "v").astype(int)
    made.verified(made.fit(y, stats.bernoulli(expit(made.line())).logpmf(y), "h"), "h['v'] ~ x", "bernoulli")


@pytest.mark.parametrize("family", ["categorical", "cumulative", "sratio"])
def test_categories(made, family):
    y = np.arange(N) % 3
    if family == "categorical":
        others = {"f_reduced_dim": ["lo", "mid, or so"]}
        eta = (
            made.draw("Intercept", **others)[:, None] + made.draw("x", **others)[:, None] * made["x"][:, None]
        )
        p = softmax(np.pad(eta, [(0, 0), (0, 0), (1, 0)]), axis=-1)
    else:
        thresholds = np.sort(made.rng.normal(size=(S, 2)))
        made.keep("threshold", thresholds, threshold_dim=[0, 1])
        a, b = expit(thresholds.T[..., None] - made.draw("x") * made["x"])
        p = np.stack([a, b - a, 1 - b] if family == "cumulative" else [a, (1 - a) * b, (1 - a) * (1 - b)], -1)
    made.verified(made.fit(y, np.log(p[:, np.arange(N), y]), "f"), "f ~ x", family)


def test_without_a_log_likelihood_the_saved_mean_tells_the_link(made):
    eta = made.line()
    assert "Unverified" in made.init(made.normal(eta, verifiable=False), "y ~ x")
    made.keep("y_mean", np.exp(eta), __obs__=np.arange(N))
    text = made.init(made.normal(eta, verifiable=False), "y ~ x")
    assert "log link. It gives the saved y_mean, but no log-likelihood" in prose(text)
    assert "y" in model_of(text)


def test_a_formula_that_the_fit_contradicts_is_commented_out(made):
    text = made.init(made.normal(made.line() + made["w"]), "y ~ x")
    assert "does NOT match" in prose(text)
    assert not model_of(text)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ x + w", None, "no draws of the term `w`"),
        ("y ~ x + (1 | g)", None, r"term `1\|g`"),
        ("y ~ 1", None, "the fit has `x`, which the formula"),
        ("y ~ x + nothing", None, "no column `nothing`"),
        ("z ~ x", None, "outcome is `z`"),
        ("x", None, "no outcome"),
        ("y ~ (x", None, "cannot read the formula"),
        ("y ~ bs(x, df=4)", None, "cannot state `bs"),
        ("y ~ poly(x, 2)", None, "cannot state `poly"),
        ("y ~ hsgp(x, m=5, c=2)", None, "cannot state `hsgp"),
        ("y ~ x", "wald", "cannot state the family"),
        ("y ~ x", "t", "no draws of `nu`"),
        (None, "t", "goes with --formula"),
    ],
)
def test_refusals(made, formula, family, message):
    with refused(message):
        made.init(made.normal(made.line()), formula, family)


def test_levels_that_the_fit_lacks_are_refused(made):
    fit = made.normal(made.draw("f", f_dim=["lo"]) * (made["f"] == "lo"), verifiable=False)
    with refused("the data have the levels hi, mid, or so"):
        made.init(fit, "y ~ 0 + f")


def test_a_formula_runs_no_code(made):
    target = made.folder / "written.npy"
    with refused("cannot state `np.save"):
        made.init(made.normal(made.line()), f"y ~ I(np.save('{target}', x))")
    assert not target.exists()


def test_the_extra_is_named(made, monkeypatch):
    monkeypatch.setitem(sys.modules, "formulae", None)
    with refused("its `formula` extra"):
        made.init(made.normal(made.line()), "y ~ x")


def test_a_guess_finds_coefficients_and_noncentred_effects(made):
    z, tau = made.draw("z", group=range(4)), made.draw("tau", 0.5, 1)
    made.keep("a", a := made.draw("mu_a") + tau * z, group=range(4))
    fit = made.normal(a[:, made["g"] - 1] + made.draw("beta_x") * made["x"] + made.draw("b") * made["w"])
    text = made.verified(fit)
    assert "a[g] = mu_a + tau * z" in text
    assert "regenerating a" in made.run(fit, enabled(text)).pvalues[0]["reference"]


def test_a_guess_finds_a_design_matrix_and_a_link(made):
    matrix, y = made.rng.normal(size=(N, 3)), made.rng.binomial(made["n"], 0.5)
    p = stats.norm.cdf(made.draw("beta", k=range(3)) @ matrix.T)
    columns = xr.Dataset({"M": (("__obs__", "k"), matrix)})
    text = made.verified(made.fit(y, stats.binom(made["n"], p).logpmf(y), constant_data=columns))
    assert "M @ beta" in text
    assert "binomial(n, inv_probit(eta))" in text


def test_a_guess_falls_back_on_the_saved_mean(made):
    made.keep("mu", mu := made.line() ** 2, __obs__=np.arange(N))
    assert "y ~ normal(mu, sigma)" in made.verified(made.normal(mu))


def test_a_guess_takes_the_outcome_from_the_data_file(made):
    fit = made.normal(made.line())
    made.data["y"] = fit.pop("observed_data")["y"].values
    fit["log_likelihood"] = fit["log_likelihood"].rename(__obs__="y_dim_0")
    made.verified(fit)


def test_a_contradicted_guess_is_not_printed(made):
    text = made.init(made.normal(made.line() ** 2))
    assert "No `model:` is drafted" in prose(text)
    assert " ~ " not in text


@pytest.mark.parametrize("name", ["b_Intercept", "(Intercept)"])
def test_a_guess_takes_the_intercept_of_the_uncentred_predictors(made, name):
    intercept, slope = made.draw(name), made.draw("b_w")
    if name == "b_Intercept":
        made.keep("Intercept", (intercept + slope * made["w"].mean())[:, 0])
    mu = intercept + slope * made["w"]
    assert name in made.init(made.normal(mu, verifiable=False))
    assert name in made.verified(made.normal(mu))


@pytest.mark.parametrize(
    ("years", "ordered"),
    [
        (lambda rng: rng.uniform(0.5, 5, N), False),
        (lambda rng: rng.choice(900, N, replace=False), False),
        (lambda rng: np.sort(rng.uniform(0.5, 5, N)), True),
        (lambda rng: 1990 + rng.permutation(N) / 12, True),
    ],
)
def test_an_exposure_is_no_order(made, years, ordered):
    made.data["years"] = years(made.rng)
    assert ("order: years" in made.init(made.normal(made.line()))) == ordered


def test_data_that_were_given_are_not_asked_for(made):
    fit = made.normal(made.line(), verifiable=False)
    del fit["observed_data"]
    with pytest.raises(yrep.YrepError, match="no observed data") as caught:
        made.init(fit)
    assert "--data" not in caught.value.remedy
    assert "`observed:` to the outcome's column (x, w, f" in caught.value.remedy


def test_an_unverified_guess_is_commented_out(made):
    text = made.init(made.normal(made.line() ** 2, verifiable=False))
    assert "unverified" in prose(text)
    assert not model_of(text)
    assert "y" in model_of(enabled(text))


def test_draws_that_hardly_vary_do_not_verify_a_wrong_guess(made):
    y = made.rng.normal(size=N)
    law = stats.laplace(made.draw("mu", 0, 1e-5), made.draw("sigma", 1, 1 + 1e-5))
    assert not model_of(made.init(made.fit(y, law.logpdf(y))))


def test_stored_replicates_keep_a_verified_guess_commented_out(made):
    fit = SAMPLES / "eight_schools.nc"
    text = yrep.init(fit)
    assert "Verified" in text
    assert "stored" in made.run(fit, text).pvalues[0]["reference"]
    assert "regenerating theta" in made.run(fit, enabled(text)).pvalues[0]["reference"]


@pytest.mark.parametrize("name", ["dose: mg # 😀", 'say "x"', "not", "eta"])
def test_odd_names_stay_text(made, name):
    made.data = made.data[["x"]].rename(columns={"x": name})
    made.verified(made.normal(made.draw(f"b_{name}") * made[name], "s"))


def test_a_line_break_in_a_name_adds_nothing_to_the_spec(made):
    name = "lo\nseed: 7"
    made.data["f"] = np.where(made["h"] == "u", name, "hi")
    fit = made.normal(made.line() + made.draw("f", f_dim=[name]) * (made["f"] == name))
    made.draw("b_w\nseed: 7")
    assert "seed" not in made.init(made.normal(0))
    with refused("cannot spell"):
        made.init(fit, "y ~ x + f")


def test_a_given_spec_carries_over(tmp_path):
    fit, model = SAMPLES / "newcomb.nc", "m = mu\ny ~ normal(m, sigma)"
    text = yrep.init(fit, spec={"model": model, "seed": 4, "recording": [{"round": 1}]})
    assert "\nmodel: |\n  m = mu\n" in text
    (tmp_path / "checks.yaml").write_text(text)
    spec = load_spec(tmp_path / "checks.yaml")
    assert (spec.seed, list(spec.model), len(spec.recording)) == (4, ["m", "y"], 1)
