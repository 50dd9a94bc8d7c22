import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from families.laws import law
from yrep.errors import YrepError
from yrep.families.registry import FAMILIES, SYNONYMS

LOGIT = special.logit(0.3)
COV = np.array([[4, 1.2, -0.5], [1.2, 1, 0], [-0.5, 0, 9]])
SD = np.sqrt(np.diag(COV))
MEANS = [1, 2, 3]

# Each call beside the positional one that it must equal.
SAME = [
    ("normal", {"mu": 1, "tau": 4}, ("normal", 1, 0.5)),
    ("normal", {"sigma": 3}, ("normal", 0, 3)),
    ("half_normal", {"tau": 4}, ("half_normal", 0.5)),
    ("student_t", {"lam": 4, "nu": 3, "mu": 1}, ("student_t", 3, 1, 0.5)),
    ("half_student_t", {"nu": 3, "lam": 4}, ("half_student_t", 3, 0.5)),
    ("cauchy", {"beta": 2, "alpha": 1}, ("cauchy", 1, 2)),
    ("skew_normal", {"alpha": 3, "mu": 1, "tau": 4}, ("skew_normal", 1, 0.5, 3)),
    ("lognormal", {"mu": 1, "tau": 4}, ("lognormal", 1, 0.5)),
    ("exponential", {"scale": 4}, ("exponential", 0.25)),
    ("gamma", {"shape": 3, "scale": 4}, ("gamma", 3, 0.25)),
    ("gamma", {"mu": 6, "sigma": 2}, ("gamma", 9, 1.5)),
    ("inverse_gamma", {"mu": 6, "sigma": 2}, ("inverse_gamma", 11, 60)),
    ("weibull", {"beta": 3, "alpha": 2}, ("weibull", 2, 3)),
    ("pareto", {"alpha": 3, "m": 0.5}, ("pareto", 0.5, 3)),
    ("beta", {"mu": 0.2, "sigma": 0.1}, ("beta", 3, 12)),
    ("beta", {"mu": 0.2, "kappa": 15}, ("beta", 3, 12)),
    ("bernoulli", {"logit_p": LOGIT}, ("bernoulli", 0.3)),
    ("binomial", {"n": 5, "logit_p": LOGIT}, ("binomial", 5, 0.3)),
    ("poisson", {"log_mu": np.log(3)}, ("poisson", 3)),
    ("negative_binomial", {"n": 2, "p": 0.25}, ("negative_binomial", 6, 2)),
    ("negative_binomial", {"log_mu": np.log(6), "alpha": 2}, ("negative_binomial", 6, 2)),
    ("categorical", {"logit_p": np.log([2, 3, 5])}, ("categorical", [0.2, 0.3, 0.5])),
    ("multi_normal", {"mu": MEANS, "chol": np.linalg.cholesky(COV)}, ("multi_normal", MEANS, COV)),
    ("multi_normal", {"tau": np.linalg.inv(COV)}, ("multi_normal", [0, 0, 0], COV)),
    ("multi_normal", {"mu": MEANS, "sd": SD, "corr": COV / np.outer(SD, SD)}, ("multi_normal", MEANS, COV)),
    ("bernoulli_logit", {"alpha": LOGIT}, ("bernoulli", 0.3)),
    ("binomial_logit", {"N": 5, "alpha": LOGIT}, ("binomial", 5, 0.3)),
    ("poisson_log", {"alpha": np.log(3)}, ("poisson", 3)),
    ("neg_binomial_2", {"mu": 6, "phi": 2}, ("negative_binomial", 6, 2)),
    ("neg_binomial_2_log", {"eta": np.log(6), "phi": 2}, ("negative_binomial", 6, 2)),
    ("categorical_logit", {"beta": np.log([2, 3, 5])}, ("categorical", [0.2, 0.3, 0.5])),
    ("multi_normal_cholesky", {"mu": MEANS, "L": np.linalg.cholesky(COV)}, ("multi_normal", MEANS, COV)),
    ("inv_gamma", {"alpha": 3, "beta": 2}, ("inverse_gamma", 3, 2)),
    ("double_exponential", {"mu": 1, "sigma": 2}, ("laplace", 1, 2)),
    ("std_normal", {}, ("normal", 0, 1)),
]


@pytest.mark.parametrize(("name", "keywords", "plain"), SAME, ids=[f"{n}{list(k)}" for n, k, _ in SAME])
def test_another_form_is_the_same_law(name, keywords, plain):
    ours, expected = law(name, **keywords), law(*plain)
    x = expected.sample(np.random.default_rng(3), (20,))
    assert ours.problems() == []
    assert_allclose(ours.sample(np.random.default_rng(3), (20,)), x)
    assert_allclose(ours.logpdf(x), expected.logpdf(x))


def test_every_other_form_is_tested():
    forms = [(name, form) for name, family in FAMILIES.items() for form in family.forms[1:]]
    forms += [(name, family.forms[0]) for name, family in SYNONYMS.items()]
    assert [
        (n, str(f)) for n, f in forms if not any(n == m and f.called(0, list(k)) for m, k, _ in SAME)
    ] == []


def test_a_chosen_form_speaks_the_names_of_the_call():
    form, names = FAMILIES["skew_normal"].choose(0, ["alpha", "mu"])
    assert (names, form.location) == (["alpha", "mu"], "mu")
    form, names = FAMILIES["multi_normal"].choose(1, ["L"])
    assert (names, form.core_ndim, form.event_ndim) == (["mu", "L"], {"mu": 1, "L": 2}, 1)


def test_the_location_only_shifts():
    shifting = {name: family.forms[0] for name, family in FAMILIES.items() if family.forms[0].location}
    assert set(shifting) == {"normal", "student_t", "cauchy", "laplace", "logistic", "gumbel", "skew_normal"}
    for form in shifting.values():
        values = dict.fromkeys(form.names, np.array(2.0))
        here, moved = form.build(**values), form.build(**values | {form.location: np.array(5.0)})
        assert_allclose(moved.logpdf(4), here.logpdf(1))


@pytest.mark.parametrize(
    ("name", "n_positional", "keywords"),
    [
        ("half_normal", 2, []),
        ("normal", 2, ["tau"]),
        ("normal", 1, ["mu"]),
        ("normal", 0, ["sigma", "scale"]),
        ("gamma", 1, []),
        ("gamma", 1, ["sigma"]),
        ("negative_binomial", 1, ["p"]),
        ("negative_binomial", 0, ["alpha", "beta"]),
        ("inverse_gamma", 1, ["rate"]),
        ("lognormal", 0, ["scale"]),
    ],
)
def test_a_call_that_fits_no_form_is_refused_with_the_forms(name, n_positional, keywords):
    with pytest.raises(YrepError) as caught:
        FAMILIES[name].choose(n_positional, keywords)
    assert all(f"{name}{form}" in caught.value.remedy for form in FAMILIES[name].forms)


@pytest.mark.parametrize(
    ("name", "keywords", "parameter"),
    [
        ("normal", {"tau": [1, -1]}, "tau"),
        ("gamma", {"mu": 2, "sigma": [1, -1]}, "sigma"),
        ("gamma", {"shape": [1, -1], "rate": 1}, "shape"),
        ("beta", {"mu": 0.5, "sigma": [0.4, 0.5]}, "sigma"),
        ("beta", {"alpha": 0, "beta": [1, 0]}, "alpha"),
        ("poisson", {"lam": [1, -1e-9]}, "lam"),
        ("binomial", {"n": [3, 2.5], "p": 0.5}, "n"),
        ("bernoulli", {"p": [1, 1.0001]}, "p"),
        ("uniform", {"low": [0, 2], "high": 1}, "low"),
        ("categorical", {"p": [[0.5, 0.5], [0.5, 0.6]]}, "p"),
        ("categorical", {"p": [[0.5, 0.5], [-0.5, 1.5]]}, "p"),
        ("categorical", {"logit_p": [[0, np.inf], [-np.inf, -np.inf]]}, "logit_p"),
        ("ordered_logistic", {"eta": 0, "c": [[0, 1], [1, 0]]}, "c"),
        ("dirichlet", {"a": [[1, 1], [1, 0]]}, "a"),
        ("multinomial", {"n": [3, -1], "p": [0.5, 0.5]}, "n"),
        ("multi_normal", {"cov": [np.eye(2), [[1, 2], [2, 1]]]}, "cov"),
        ("multi_normal", {"cov": [np.eye(2), [[1, 0], [0.5, 1]]]}, "cov"),
        ("multi_normal", {"chol": [np.eye(2), [[1, 0.5], [0, 1]]]}, "chol"),
        ("multi_normal", {"sd": [1, 1], "corr": [np.eye(2), 2 * np.eye(2)]}, "corr"),
        ("lkj", {"n": 3, "eta": [1, 0]}, "eta"),
    ],
)
def test_an_invalid_parameter_is_named_and_gives_nan(name, keywords, parameter, rng):
    ours = law(name, **keywords)
    (problem,) = ours.problems()
    assert problem.parameter == parameter
    assert_array_equal(problem.bad, [False, True])
    assert_array_equal(problem.values, keywords[parameter])
    x = ours.sample(rng, (2,))
    assert np.isfinite(x[0]).all() and np.isnan(x[1]).all()
    assert_array_equal(np.isnan(ours.logpdf(x[0])), [False, True])


@pytest.mark.parametrize(
    ("name", "keywords", "value"),
    [
        ("normal", {"mu": 2, "sigma": 0}, 2),
        ("student_t", {"nu": 1e-3, "mu": 2, "lam": np.inf}, 2),
        ("lognormal", {"mu": 0, "sigma": 0}, 1),
        ("half_cauchy", {"scale": 0}, 0),
        ("exponential", {"rate": 0}, np.inf),
        ("exponential", {"rate": np.inf}, 0),
        ("gamma", {"mu": 3, "sigma": 0}, 3),
        ("gamma", {"mu": 0, "sigma": 1}, 0),
        ("beta", {"mu": 1, "nu": 5}, 1),
        ("beta", {"mu": 0.3, "sigma": 0}, 0.3),
        ("uniform", {"low": 2, "high": 2}, 2),
        ("poisson", {"mu": 0}, 0),
        ("poisson", {"log_mu": 800}, np.inf),
        ("negative_binomial", {"mu": 0, "phi": 2}, 0),
        ("negative_binomial", {"n": 2, "p": 0}, np.inf),
        ("binomial", {"n": 7, "p": 1}, 7),
        ("binomial", {"n": 7, "logit_p": -np.inf}, 0),
        ("beta_binomial", {"n": 7, "alpha": 1, "beta": 0}, 7),
        ("geometric", {"p": 1}, 1),
        ("ordered_logistic", {"eta": np.inf, "cutpoints": [0, 1]}, 2),
    ],
)
def test_a_limit_is_a_valid_point_mass(name, keywords, value, rng):
    ours = law(name, **keywords)
    assert ours.problems() == []
    assert_array_equal(ours.sample(rng, (50,)), value)
    assert (ours.below(value), ours.cdf(value), ours.ppf(0.3), ours.mean()) == (0, 1, value, value)
    assert ours.logpdf(5) == -np.inf


def test_an_infinite_scale_gives_infinities(rng):
    assert set(law("normal", 0, np.inf).sample(rng, (50,))) == {-np.inf, np.inf}


@pytest.mark.parametrize(
    "name", [n for n, f in FAMILIES.items() if not any(f.forms[0].core_ndim.values()) and n != "lkj"]
)
def test_a_sample_is_nan_exactly_where_there_is_a_problem(name, rng):
    extremes = [-np.inf, -1, -0.0, 0, 1e-300, 1e-9, 0.5, 1, 40, 1e15, 1e25, 1e300, np.inf, np.nan]
    for form in FAMILIES[name].forms:
        grid = np.meshgrid(*[extremes] * len(form.names), indexing="ij", sparse=True)
        ours = form.build(**dict(zip(form.names, grid, strict=True)))
        bad = np.zeros((20, *ours.batch_shape), bool)
        for problem in ours.problems():
            bad |= problem.bad
        assert_array_equal(np.isnan(ours.sample(rng, bad.shape)), bad)


def test_sampling_and_common_densities_leave_scipy_unimported():
    script = """
import sys
import numpy as np
import yrep.families.combinators
from yrep.families.registry import FAMILIES
np.seterr(all="ignore")
for name, family in FAMILIES.items():
    form = family.forms[0]
    values = {k: [np.ones(()), np.full(2, 0.5), np.eye(2)][n] for k, n in form.core_ndim.items()}
    law = form.build(**values)
    x = law.sample(np.random.default_rng(0), (5,))
    assert not law.problems(), name
    if name not in ("skew_normal", "von_mises"):
        law.logpdf(x)
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_manual_names_every_family_and_keyword():
    page = (Path(__file__).parents[2] / "docs" / "families.md").read_text()
    for name, family in (FAMILIES | SYNONYMS).items():
        rows = "".join(re.findall(rf"^\| `{name}\(.*", page, re.MULTILINE))
        keywords = {
            word for form in family.forms for parameter in form.parameters for word in parameter.names
        }
        assert {name, *keywords} <= set(re.findall(r"\w+", rows)), name
