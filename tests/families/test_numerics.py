"""The functions that choose a formula by the size of their arguments."""

import numpy as np
import pytest
from scipy import special, stats

from yrep.families.numerics import log_beta, log_gamma, log_poisson


@pytest.mark.parametrize("ends", [(1e-300, 9.99), (0.1, 100), (10, 1e300)])
def test_log_gamma(ends):
    x = np.geomspace(*ends, 500)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(log_gamma(x), special.gammaln(x), rtol=1e-14, atol=2e-14)


@pytest.mark.parametrize("most", [500, 501])
def test_log_poisson_on_both_sides_of_the_switch(most):
    k, mu = np.array([0.0, 1, 7, most]), np.array([[0], [1e-300], [0.3], [500], [1e300]])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(log_poisson(k, mu), stats.poisson.logpmf(k, mu), rtol=1e-12)
        assert (log_poisson(k, np.array(np.inf)) == -np.inf).all()


@pytest.mark.parametrize("most", [250, 251])
def test_log_beta_on_both_sides_of_the_switch(most):
    a = np.geomspace(1e-9, most, 30)
    np.testing.assert_allclose(log_beta(a, a[:, None]), special.betaln(a, a[:, None]), rtol=0, atol=2e-12)
