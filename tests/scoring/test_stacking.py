import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from yrep.scoring.stacking import stacking_weights


def total(log_scores, weights):
    return special.logsumexp(log_scores, b=weights, axis=1).sum()


def normal_models(rng, n=200):
    return stats.norm.logpdf(rng.standard_t(4, (n, 1)), [-1, 0, 0.5, 0, 4], [1, 1, 1, 3, 1])


def test_agrees_with_scipy(rng):
    scores = normal_models(rng)
    found = optimize.minimize(
        lambda w: -total(scores, w),
        np.full(5, 0.2),
        bounds=[(1e-12, 1)] * 5,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(stacking_weights(scores), found.x, atol=1e-5)


@given(st.integers(1, 60), st.integers(1, 8), st.sampled_from([1e-4, 0.1, 3, 500]), st.integers(0, 999))
def test_no_shift_of_weight_improves_the_mixture(n, k, spread, seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(-1e4, spread, (n, k))
    scores[:, 1:][rng.random((n, k - 1)) < 0.05] = -np.inf
    weights = stacking_weights(scores)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1, abs=1e-12)
    # The objective is concave, so it is highest where no model's derivative is above 1.
    densities = np.exp(scores - scores.max(axis=1, keepdims=True))
    assert (densities / (densities @ weights)[:, None]).mean(axis=0).max() < 1 + 1e-8


def test_models_that_explain_separate_units_get_their_shares():
    scores = np.where(np.repeat(np.eye(3), [1, 29, 99_970], axis=0), -2.0, -np.inf)
    np.testing.assert_allclose(stacking_weights(scores), [1e-5, 29e-5, 0.9997], rtol=1e-6)


def test_copies_share_a_weight_and_hopeless_units_do_not_count(rng):
    scores = normal_models(rng)
    weights = stacking_weights(scores)
    more = np.vstack([np.column_stack([scores, scores[:, 1]]), np.full(6, -np.inf)])
    np.testing.assert_allclose(stacking_weights(more), [*(weights / [1, 2, 1, 1, 1]), weights[1] / 2])
    assert np.isnan(stacking_weights(np.full((3, 2), -np.inf))).all()
    assert stacking_weights(np.array([[-1.0, -2.0]])).tolist() == [1, 0]
