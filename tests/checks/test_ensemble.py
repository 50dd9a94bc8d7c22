"""An ensemble's distribution function, against plain counting."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from yrep.checks.ensemble import Ensemble


@given(st.sampled_from([1, 3, 64, 700, 3000]), st.integers(1, 130), st.integers(0, 99))
def test_shares_below_a_value(n_records, n_draws, seed):
    rng = np.random.default_rng(seed)
    draws = rng.choice([-np.inf, *range(9), np.inf, np.nan], (n_records, n_draws))
    values = rng.choice([-np.inf, -1, 0, 2.5, 4, 8, 9, np.inf, np.nan], (2, n_records))
    below, up_to = Ensemble(draws).around(values)
    assert_array_equal(below, (draws < values[..., None]).mean(axis=-1))
    assert_array_equal(up_to, (draws <= values[..., None]).mean(axis=-1))
