"""Exact samplers of counts in whole-array steps.

NumPy's own samplers start afresh for each element when the parameter is an array. These work on flat
arrays of valid, finite parameters, and give each range of parameters to the method that is fastest there.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from yrep.language.arrays import Floats, Mask

Sampler = Callable[..., Floats]

# Sequential search costs in proportion to the mean. Transformed rejection holds from a mean of 10.
_SEARCH_BELOW = 16.0
_TABLE_BELOW = 2000.0
# Beyond this, NumPy's rejection test drowns in rounding, and a skewed normal is right to 1 / mean.
_NORMAL_FROM = 1e10
# On fewer elements than this, a NumPy call costs more than its work.
_FEW = 1500
# A whole search takes so many calls that NumPy's own sampler is faster up to this size.
_SMALL_ARRAY = 5000


def draw(sampler: Sampler, rng: np.random.Generator, shape: tuple[int, ...], *parameters: Floats) -> Floats:
    # Not in cache-sized pieces: with shorter calls, two threads spend their time passing the GIL.
    spread = (each if each.shape == shape else np.broadcast_to(each, shape) for each in parameters)
    return sampler(rng, *(each.reshape(-1) for each in spread)).reshape(shape)


def _either(
    mask: Mask, first: Sampler, second: Sampler, rng: np.random.Generator, *parameters: Floats
) -> Floats:
    """Draw with `first` where the mask is true, and with `second` elsewhere."""
    chosen = np.count_nonzero(mask)
    if chosen in (0, mask.size):
        return (first if chosen else second)(rng, *parameters)
    out = np.empty(mask.size)
    for sampler, places in (first, np.flatnonzero(mask)), (second, np.flatnonzero(~mask)):
        out[places] = sampler(rng, *(parameter.take(places) for parameter in parameters))
    return out


def _search(left: Floats, mass: Floats, ratio: Floats, growth: Floats | None, k: int = 0) -> Any:
    """Inversion, for laws with P(k + 1) = P(k) (ratio + k growth) / (k + 1). Returns the steps beyond k.

    `left` is a uniform less the mass below k, and `mass` is P(k). Both are overwritten, as is a `ratio` that grows.
    """
    steps = np.zeros(left.size, np.uint8)
    going = np.empty(left.size, bool)
    for step in range(1, 256):
        left -= mass
        np.greater(left, 0, out=going)
        steps += going.view(np.uint8)
        mass *= ratio
        mass *= 1 / (k + step)
        if growth is not None:
            ratio += growth
        if step % 2 == 0 and np.count_nonzero(going) * 6 < left.size:
            break
    out = steps.astype(float)
    places = np.flatnonzero(going)
    onward = _search if places.size > _FEW else _finish
    growth = None if growth is None else growth.take(places)
    out[places] += onward(left.take(places), mass.take(places), ratio.take(places), growth, k + step)
    return out


def _finish(left: Floats, mass: Floats, ratio: Floats, growth: Floats | None, k: int) -> Any:
    """`_search` for the last few, many steps at a time."""
    width = 12 if growth is None else 24
    ahead = np.arange(width)[:, None]
    ratios = (ratio if growth is None else ratio + ahead * growth) / (k + 1 + ahead)
    masses = mass * np.cumprod(ratios, axis=0)
    going = (left - mass) > np.cumsum(masses, axis=0) - masses
    out = going.sum(axis=0, dtype=float)
    # Rounding can leave a uniform above the total mass, so the search also ends when the mass does.
    places = np.flatnonzero(going[-1] & (masses[-1] > 1e-20))
    if places.size:
        left = left - mass - masses[:-1].sum(axis=0)
        if growth is not None:
            ratio, growth = ratio + width * growth, growth[places]
        out[places] += _finish(left[places], masses[-1, places], ratio[places], growth, k + width)
    return out


def _small_poisson(rng: np.random.Generator, mu: Floats) -> Any:
    mass = np.negative(mu)
    return _search(rng.random(mu.size), np.exp(mass, out=mass), mu, None)


@cache
def _log_factorials() -> Floats:
    return np.array([math.lgamma(k + 1) for k in range(2 * int(_TABLE_BELOW))] + [np.inf])


def _medium_poisson(rng: np.random.Generator, mu: Floats) -> Any:
    """Hörmann's transformed rejection with squeeze (PTRS), with the constants that NumPy uses."""
    if mu.size < _FEW:
        return rng.poisson(mu).astype(float)
    u, v = rng.random((2, mu.size))
    u -= 0.5
    edge = 0.5 - np.abs(u)
    b = np.sqrt(mu) * 2.53 + 0.931
    a = b * 0.02483 - 0.059
    a /= edge
    out = a + a
    out += b
    out *= u
    out += mu
    out += 0.43
    np.floor(out, out=out)
    doubtful = np.flatnonzero((edge < 0.07) | ((0.9277 - v) * (b - 2) < 3.6224))
    k, rate, a, b, edge, v = (part.take(doubtful) for part in (out, mu, a, b, edge, v))
    height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / edge + b))
    log_mass = k * np.log(rate) - rate - _log_factorials().take(k.astype(np.intp), mode="clip")
    rejected = doubtful[~((height <= log_mass) & (k >= 0))]
    out[rejected] = _medium_poisson(rng, mu.take(rejected))
    return out


def _huge_poisson(rng: np.random.Generator, mu: Floats) -> Any:
    z = rng.standard_normal(mu.size)
    return np.rint(mu * (1 + z / np.sqrt(mu)) + (z * z - 1) / 6)


def _large_poisson(rng: np.random.Generator, mu: Floats) -> Floats:
    return _either(mu < _NORMAL_FROM, lambda rng, mu: rng.poisson(mu).astype(float), _huge_poisson, rng, mu)


def poisson(rng: np.random.Generator, mu: Floats) -> Floats:
    def larger(rng: np.random.Generator, mu: Floats) -> Floats:
        return _either(mu < _TABLE_BELOW, _medium_poisson, _large_poisson, rng, mu)

    if mu.size < _SMALL_ARRAY:
        return _large_poisson(rng, mu)
    return _either(mu < _SEARCH_BELOW, _small_poisson, larger, rng, mu)


def _small_negative_binomial(rng: np.random.Generator, mu: Floats, phi: Floats) -> Any:
    growth = mu / (mu + phi)
    return _search(rng.random(mu.size), np.exp(np.log1p(-growth) * phi), growth * phi, growth)


def _gamma_poisson(rng: np.random.Generator, mu: Floats, phi: Floats) -> Floats:
    rate = rng.standard_gamma(phi)
    rate /= phi
    rate *= mu
    return poisson(rng, rate)


def negative_binomial(rng: np.random.Generator, mu: Floats, phi: Floats) -> Floats:
    if mu.size < _SMALL_ARRAY:
        return _gamma_poisson(rng, mu, phi)
    # The second condition keeps the geometric tail short.
    short = (mu < _SEARCH_BELOW) & (mu < 12 * phi)
    return _either(short, _small_negative_binomial, _gamma_poisson, rng, mu, phi)


def _small_binomial(rng: np.random.Generator, n: Floats, p: Floats) -> Any:
    odds = p / (1 - p)
    return np.minimum(_search(rng.random(n.size), np.exp(np.log1p(-p) * n), odds * n, -odds), n)


def _large_binomial(rng: np.random.Generator, n: Floats, p: Floats) -> Any:
    return rng.binomial(n.astype(np.int64), p).astype(float)


def binomial(rng: np.random.Generator, n: Floats, p: Floats) -> Any:
    # abs turns -0.0, which NumPy refuses, into 0.
    rarer = np.abs(np.minimum(p, 1 - p))
    short = (n * rarer < 1.5 * _SEARCH_BELOW) & (n.size >= _SMALL_ARRAY)
    out = _either(short, _small_binomial, _large_binomial, rng, n, rarer)
    return np.abs(n * (p > 0.5) - out)
