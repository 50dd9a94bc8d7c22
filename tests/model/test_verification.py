import numpy as np
import pytest
from scipy import stats

from fits import check, refused, row
from models import bare_fit, simulate

G = np.tile([1, 2], 10)


@pytest.fixture
def case(rng):
    x, y = rng.normal(size=20), rng.normal(size=20)
    b, s, a = rng.normal(1, 0.3, 40), rng.uniform(1.5, 2.5, 40), rng.normal(size=(40, 3))
    mu = a[:, G - 1] + b[:, None] * x
    parameters = {"b": b, "s": s, "v": s**2, "t": s**-2, "a": (("level",), a), "mu": (("obs",), mu)}

    def fit(stored=None):
        stored = stats.norm.logpdf(y, mu, s[:, None]) if stored is None else stored(y, mu, s[:, None])
        return bare_fit(y, parameters, stored, data={"x": x, "g": G})

    return fit


def account(fit, model, **spec):
    return check(fit, "mean", model=model, **{"index_base": 1, **spec}).fits[0].account


def test_the_right_model_is_verified_up_to_a_constant_for_each_record(case):
    model = "eta = b * x\nmu = a[g] + eta\ny ~ normal(mu, s)\nb ~ normal(0, 5)"
    found = account(case(lambda y, mu, s: stats.norm.logpdf(y, mu, s) + 7 * y), model)
    assert found["verified"] == model.splitlines()[:3]
    assert [each["line"] for each in found["unverified"]] == ["b ~ normal(0, 5)"]


@pytest.mark.parametrize(
    ("model", "spec", "cause"),
    [
        ("y ~ normal(mu, v)", {}, "sqrt\\(v\\) for `sigma`, so perhaps it is a variance"),
        ("y ~ normal(mu, t)", {}, "it is a precision"),
        ("y ~ normal(s, mu)", {}, "exchanged"),
        ("y ~ normal(a[g] + b * x, s)", {"index_base": 0}, "agree with `index_base: 1`"),
        ("mu = a[g] + b * x\ny ~ normal(mu, s)", {"index_base": 0}, "(?s)saved `mu`.*`index_base: 1`"),
        ("y ~ normal(a[g], s)", {}, "does not use the saved b"),
        ("y ~ student_t(4, mu, s)", {}, "20 of 20 values differ. At draw \\d+, record \\d+: the model gives"),
    ],
)
def test_a_mismatch_shows_its_evidence_and_cause(case, model, spec, cause):
    with refused(cause):
        account(case(), model, **spec)


def test_a_model_may_differ_on_purpose(case):
    found = account(case(), "mu = b * x\ny ~ student_t(4, mu, s)", verify=False)
    assert found["verified"] == []
    assert "The saved b, s:" in found["kept"]


def test_the_log_likelihood_may_be_with_or_without_the_recording_steps(case):
    def censored(y, mu, s):
        return np.where(y > 0.5, stats.norm.logsf(y, mu, s), stats.norm.logpdf(y, mu, s))

    steps = [{"censor": {"event": "y <= 0.5"}}]
    for fit in (case(), case(censored)):
        assert account(fit, "y ~ normal(mu, s)", recording=steps)["unverified"] == []
    assert (
        account(case(censored), "y ~ normal(mu, s)", recording=[{"report": "2 * y"}, *steps])["unverified"]
        == []
    )
    with refused("no draws of `loglik`"):
        account(case(), "y ~ normal(mu, s)", log_likelihood="loglik")
    with refused("censored, state that under `recording:`"):
        account(case(censored), "y ~ normal(mu, s)")


def test_draws_that_hardly_differ_cannot_excuse_a_wrong_model(rng):
    y, mu = rng.normal(size=9), rng.normal(0, 1e-5, 30)
    fit = bare_fit(y, {"mu": mu}, stats.norm.logpdf(y, mu[:, None]))
    assert "unverified" in row(fit, "mean", model="y ~ normal(mu, 50)")["note"]
    assert row(fit, "mean", model="y ~ normal(mu, 1)")["note"] == ""


def test_what_cannot_be_verified_is_said(case):
    fit = case()
    del fit["log_likelihood"]
    assert "unverified: the fit has no log-likelihood" in row(fit, "mean", model="y ~ normal(mu, s)")["note"]


@pytest.mark.parametrize(
    ("scale", "spec", "noted"),
    [(1, {}, False), (0.1, {}, True), (30, {}, False), (30, {"regenerate": "u"}, True)],
)
def test_saved_effects_that_are_implausible_get_a_note(rng, scale, spec, noted):
    fit = bare_fit(np.zeros(30), {"u": (("obs",), rng.normal(size=(40, 30)))})
    note = row(fit, "mean", model=f"u[obs] ~ normal(0, {scale})\ny ~ normal(u, 1)", **spec)["note"]
    assert ("implausible" in note) == noted


@pytest.mark.parametrize("noise", ["", "z[g] ~ normal(0, 1)\n"])
@pytest.mark.parametrize(
    ("of_chol", "of_z", "of_r"),
    [
        ("chol_dim_0 chol_dim_1", "z_dim_0 z_dim_1", "r_dim_0 r_dim_1"),
        ("chol_dim_0 chol_dim_1", "coef subject", "subject coef"),
        ("row column", "k subject", "subject coef"),
    ],
)
def test_correlated_effects_pair_whatever_their_dimensions_are_called(rng, noise, of_chol, of_z, of_r):
    chol, z, g = np.tril(rng.normal(size=(20, 2, 2))), rng.normal(size=(20, 2, 5)), np.arange(10) % 5
    r = (chol @ z).mT
    saved = {"chol": (of_chol.split(), chol), "z": (of_z.split(), z), "r": (of_r.split(), r)}
    fit = bare_fit(np.zeros(10), saved, data={"g": g}, coords={"coef": ["level", "slope"]})
    slope = '"slope"' if "coef" in of_r and "dim" in of_chol else 1
    model = f"{noise}r[g] = chol @ z\ny ~ normal(r[g, {slope}], 1e-9)"
    np.testing.assert_allclose(simulate(fit, model, 20), r[:, g, 1], atol=1e-7)
    with refused("does not give the saved `r`"):
        simulate(fit, model.replace("chol @", "transpose(chol) @"), 20)


def test_a_square_product_is_verified_by_position(rng):
    factor = rng.normal(size=(20, 2, 2))
    saved = {"L": (("i", "j"), factor), "S": (("S_dim_0", "S_dim_1"), factor @ factor.mT)}
    model = "S = L @ transpose(L)\ny ~ normal(S[0, 1], 1)"
    assert account(bare_fit([0.0], saved), model, index_base=0)["verified"] == model.splitlines()[:1]
