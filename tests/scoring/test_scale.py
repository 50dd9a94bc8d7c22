import numpy as np
import pytest
from scipy import stats

from fits import close, fit_of, refused
from scored import blocks_of, column, evaluations, tables
from yrep.scoring.evaluation import LogScores

RNG = np.random.default_rng(0)
Y, DRAWS, SIZE = RNG.normal(size=8), RNG.normal(size=(100, 8)), RNG.uniform(1, 5, 8)
FIT = fit_of(Y, DRAWS, data={"size": SIZE}, parameters={"b": np.ones(100)})


def test_a_model_of_logs_scores_as_the_lognormal_does():
    density, blocks = stats.norm.logpdf(Y), blocks_of(np.arange(8) // 4)
    log = LogScores(density, density.reshape(2, 4).sum(axis=1), has_density=True)
    scaled = tables(FIT, ["log", "crps", "energy"], spec={"scale": "size * exp(y)"}, log=log, blocks=blocks)
    direct = tables(fit_of(SIZE * np.exp(Y), SIZE * np.exp(DRAWS)), ["crps", "energy"], blocks=blocks)
    expected = stats.lognorm.logpdf(SIZE * np.exp(Y), 1, scale=SIZE)
    np.testing.assert_allclose(column(scaled, "log"), expected, atol=1e-9)
    np.testing.assert_allclose(column(scaled, "log", "joint"), expected.reshape(2, 4).sum(axis=1), atol=1e-9)
    for name in ("observed", "mean", "q05", "pit", "crps"):
        close(column(scaled, name), column(direct, name))
    close(column(scaled, "energy", "joint"), column(direct, "energy", "joint"))


@pytest.mark.parametrize(
    ("scale", "y", "slope"),
    [
        ("exp(y)", [0, 1e-300, -30, 1e-9, 200], np.exp),
        ("log(y)", [1e-200, 1e-3, 1, 1e12], lambda y: 1 / y),
        ("logit(y)", [1e-9, 0.5, 1 - 1e-7], lambda y: 1 / y / (1 - y)),
        ("1 / y", [0.01, 3, 1e8], lambda y: y**-2),
        ("y / 1000 + 273", [-1e-12, 0, 5, 1e9], lambda y: 1e-3 + 0 * y),
    ],
)
def test_the_jacobian_at_awkward_values(scale, y, slope):
    y = np.array(y, float)
    log = LogScores(np.zeros(len(y)), has_density=True)
    result = tables(fit_of(y, np.full((2, len(y)), 0.3)), ["log"], spec={"scale": scale}, log=log)
    np.testing.assert_allclose(column(result, "log"), -np.log(slope(y)), atol=1e-6)


def test_a_probability_has_no_jacobian():
    options = {"spec": {"scale": "2 * y"}, "log": LogScores(np.zeros(8), has_density=Y > 0)}
    close(column(tables(FIT, **options), "log"), np.where(Y > 0, -np.log(2), 0))
    assert evaluations(FIT, **options)[0].log == "mixed"
    counts = fit_of(RNG.poisson(3, 8), RNG.poisson(3, (50, 8)))
    assert not column(tables(counts, spec={"scale": "y / 2"}, log=LogScores(np.zeros(8))), "log").any()


def test_a_falling_scale_turns_the_pit_round():
    plain, turned = tables(FIT), tables(FIT, spec={"scale": "-y"})
    close(column(turned, "pit"), 1 - column(plain, "pit"))
    close(column(turned, "q05"), -column(plain, "q95"))


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        ("y^2", "not strictly monotone"),
        ("(y + 2.2)^2", "not strictly monotone"),
        ("size * round(y)", "not strictly monotone"),
        ("maximum(y, -2)", "not strictly monotone"),
        ("0 * y", "not strictly monotone"),
        ("log(y)", "not finite at the observed value"),
        ("log(y + 2.2)", "undefined at some of the replicates"),
        ("b * y", "without parameters"),
        ("size", "not a function of"),
        ("y - mean(y)", "spans records"),
    ],
)
def test_scales_that_are_refused(scale, message):
    with refused(message):
        tables(FIT, spec={"scale": scale})
