import numpy as np
import pytest
from scipy import stats

from families.laws import assert_counts_follow, assert_follows, law


@pytest.mark.parametrize("mu", [0.01, 0.7, 9, 15.99, 16, 40, 1999, 2000, 1e7])
@pytest.mark.parametrize("shape", [(500, 1000), (30, 40)], ids=["block", "few"])
def test_poisson_on_each_side_of_each_change_of_method(mu, shape, rng):
    ours = law("poisson", mu)
    x = np.stack([ours.sample(rng, shape) for _ in range(1 if shape[0] > 100 else 50)])
    assert_counts_follow(x, stats.poisson(mu))


@pytest.mark.parametrize(("mu", "phi"), [(0.3, 0.03), (11, 1), (13, 1), (15, 60), (17, 60), (5, 0.05)])
def test_negative_binomial_by_search_and_by_mixing(mu, phi, rng):
    x = law("negative_binomial", mu, phi).sample(rng, (400_000,))
    assert_counts_follow(x, stats.nbinom(phi, phi / (mu + phi)))


@pytest.mark.parametrize(("n", "p"), [(1, 0.5), (3, 0.9), (47, 0.5), (49, 0.5), (1e9, 1e-8), (900, 0.99)])
def test_binomial_by_search_and_by_numpy(n, p, rng):
    assert_counts_follow(law("binomial", n, p).sample(rng, (400_000,)), stats.binom(int(n), p))


def test_each_element_keeps_its_own_parameters_when_methods_mix(rng):
    mu, phi = np.exp(rng.normal(3, 3, (1, 500))), np.exp(rng.normal(0, 1, (120, 1)))
    n, p = np.ceil(mu), rng.random((120, 1))
    for ours, reference in [
        (law("poisson", mu), stats.poisson(mu)),
        (law("negative_binomial", mu, phi), stats.nbinom(phi, phi / (mu + phi))),
        (law("binomial", n, p), stats.binom(n.astype(int), p)),
    ]:
        assert_follows(ours.sample(rng, (120, 500)), reference.cdf, lambda x, cdf=reference.cdf: cdf(x - 1))


@pytest.mark.parametrize("mu", [9e9, 1e10, 1e17, 1e25])
def test_huge_poisson_rates_keep_their_spread(mu, rng):
    x = law("poisson", mu).sample(rng, (50_000,))
    assert np.array_equal(x, np.floor(x))
    assert_follows((x - mu) / np.sqrt(mu), stats.norm.cdf)


def test_the_largest_uniform_ends_the_search():
    class Largest:
        def random(self, size):
            return np.where(np.arange(size) % 10, 0.5, np.nextafter(1, 0))

    mu = np.linspace(0.01, 15.9, 6000)
    x = law("poisson", mu).sample(Largest(), mu.shape)[::10]
    assert np.all((x >= stats.poisson(mu[::10]).isf(1e-13)) & (x < 120))
