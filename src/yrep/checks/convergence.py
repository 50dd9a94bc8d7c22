"""R-hat and divergences: whether the saved draws can stand for the posterior."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from yrep.checks.monte_carlo import split_chains
from yrep.engine.blocks import BLOCK_VALUES
from yrep.errors import counted
from yrep.inputs.fit import Fit
from yrep.inputs.streaming import DrawReader
from yrep.inputs.variables import Variable
from yrep.language import labels
from yrep.language.arrays import Floats

R_HAT_LIMIT = 1.01
# Ranking is the costly step, so only the elements that look worst without it are ranked.
_RANKED = 24


@dataclass(frozen=True)
class Convergence:
    r_hat: float | None
    worst: str
    n_examined: int
    not_examined: tuple[str, ...]
    divergences: int | None

    def as_json(self) -> dict[str, Any]:
        """JSON has no infinity."""
        return asdict(self) | ({"r_hat": "inf"} if self.r_hat == np.inf else {})

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.r_hat is not None and self.r_hat > R_HAT_LIMIT:
            notes.append(f"the chains may not have converged: R-hat is {self.r_hat:.3f} for {self.worst}")
        if self.divergences:
            notes.append(f"the sampler had {counted(self.divergences, 'divergence')}")
        return notes


@np.errstate(all="ignore")
def diagnose(fit: Fit, parameters: Iterable[Variable], most_values: int) -> Convergence:
    """Examine the parameters, smallest first, until `most_values` draws of elements have been read."""
    suspects: list[tuple[float, Variable, int, Floats]] = []
    skipped, n_examined = [], 0
    for variable in sorted(
        (each for each in parameters if each.is_parameter), key=lambda each: (each.width, each.name)
    ):
        per_chain = variable.store.shape[variable.draw_dims[-1]]
        size = variable.n_draws * variable.width
        halves = split_chains(np.arange(variable.n_draws) // per_chain) if size else np.empty(0, np.intp)
        if not halves.size or size > most_values:
            skipped.append(variable.name)
            continue
        most_values -= size
        n_examined += variable.width
        reader = DrawReader(variable)
        draws = np.empty((*halves.shape, variable.width))
        for half, out in zip(halves, draws, strict=True):
            out[...] = reader.read(half)
        scores = _suspicion(draws)
        for i in np.argsort(-scores, kind="stable")[:_RANKED]:
            if scores[i] > 0:
                suspects.append((scores[i], variable, i, draws[..., i].copy()))
        suspects = sorted(suspects, key=lambda suspect: -suspect[0])[:_RANKED]
    ranked = [(rank_r_hat(draws), variable, i) for _, variable, i, draws in suspects]
    r_hat, name = None, ""
    if ranked:
        r_hat, variable, i = max(ranked, key=lambda each: each[0])
        name = _element(variable, i)
    return Convergence(r_hat, name, n_examined, tuple(skipped), _divergences(fit))


def _r_hat(means: Floats, squares: Floats, n: int) -> Floats:
    """From the mean and the sum of squared deviations of each half chain of n draws; NaN for a constant."""
    between = np.square(means - means.sum(axis=0) / len(means)).sum(axis=0) / (len(means) - 1)
    return np.asarray(np.sqrt((n - 1) / n + between * (n - 1) * len(means) / squares.sum(axis=0)))


def _suspicion(halves: Floats) -> Floats:
    """Plain R-hat of location and of scale, of (half chains, draws, elements); 0 where there is nothing to judge."""
    n_halves, n, width = halves.shape
    # A matrix product would be as quick as einsum, but its last bits depend on BLAS's threads.
    centre = np.einsum("hde->e", halves) / (n_halves * n)
    means, squares = np.empty((2, 2, n_halves, width))
    step = max(1, BLOCK_VALUES // (n * width))
    for start in range(0, n_halves, step):
        part = slice(start, start + step)
        shifted = halves[part] - centre
        for i, values in enumerate((shifted, np.abs(shifted))):
            means[i, part] = np.einsum("hde->he", values) / n
            values -= means[i, part, None]
            squares[i, part] = np.einsum("hde,hde->he", values, values)
    scores = np.fmax(*(_r_hat(*each, n) for each in zip(means, squares, strict=True)))
    # A constant that was computed, such as the diagonal of a correlation matrix, varies by rounding.
    ends = np.abs(halves[:, :: n // 4] - centre).max(axis=(0, 1))
    return np.where(ends > 1e-12 * np.abs(centre), np.nan_to_num(scores, nan=1.0), 0)


def rank_r_hat(draws: Floats) -> float:
    """The larger of bulk and folded rank-normalised R-hat (Vehtari et al., 2021), of (half chains, draws)."""
    n, flat = draws.size, draws.ravel()
    order = np.argsort(flat)
    ordered = flat[order]
    folded = np.abs(ordered - (ordered[(n - 1) // 2] + ordered[n // 2]) / 2)
    # It falls and then rises, and a stable sort merges two such runs in one pass.
    merged = np.argsort(folded, kind="stable")
    scores = np.empty((2, n))
    scores[0][order] = _normal_scores(ordered)
    scores[1][order[merged]] = _normal_scores(folded[merged])
    halves = scores.reshape(2, *draws.shape)
    length, means = draws.shape[1], halves.mean(axis=2)
    halves -= means[..., None]
    return float(np.fmax(*_r_hat(means.T, np.einsum("ijk,ijk->ji", halves, halves), length)))


def _normal_scores(ordered: Floats) -> Floats:
    """Tied draws share their mean rank, and NaNs tie with each other."""
    n, table = len(ordered), _scores_of_ranks(len(ordered))
    rises = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
    if rises.all():
        return table[::2]
    ends = np.concatenate([[0], np.flatnonzero(rises) + 1, [n]])
    return np.repeat(table[ends[:-1] + ends[1:] - 1], np.diff(ends))


@lru_cache(maxsize=4)
def _scores_of_ranks(n: int) -> Floats:
    """Of the ranks 1, 1.5, 2 and so on."""
    from statistics import NormalDist

    shares = (np.arange(2, 2 * n + 1) / 2 - 3 / 8) / (n + 1 / 4)
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist())))


def _element(variable: Variable, flat: int) -> str:
    at = np.unravel_index(flat, [axis.size for axis in variable.axes] or 1)
    where = [labels.as_text(axis.coordinate[[i]])[0] for axis, i in zip(variable.axes, at, strict=False)]
    return variable.name + (f"[{', '.join(where)}]" if where else "")


def _divergences(fit: Fit) -> int | None:
    group = "" if fit.flat else "sample_stats"
    flags = fit.variable(group, "diverging") or fit.variable(group, "divergent__")
    return int(np.count_nonzero(flags.load() == 1)) if flags else None
