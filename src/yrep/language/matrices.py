"""Linear algebra on stacks of matrices, in which one bad matrix gives NaN and spares the rest."""

from contextlib import suppress
from typing import Any

import numpy as np

from yrep.language.arrays import Floats


def cholesky(matrices: Floats) -> Any:
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(matrices)
    factors = np.full(matrices.shape, np.nan)
    for index in np.ndindex(matrices.shape[:-2]):
        with suppress(np.linalg.LinAlgError):
            factors[index] = np.linalg.cholesky(matrices[index])
    return factors


def diagonal(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def solve_lower(factors: Floats, vectors: Floats) -> Floats:
    """Forward substitution, which unlike `np.linalg.solve` does not factorise again for each vector."""
    out = np.empty(np.broadcast_shapes(factors.shape[:-1], vectors.shape))
    for row in range(factors.shape[-1]):
        known = np.einsum("...k,...k->...", factors[..., row, :row], out[..., :row])
        out[..., row] = (vectors[..., row] - known) / factors[..., row, row]
    return out


def cholesky_of_inverse(matrices: Floats) -> Floats:
    # With rows and columns reversed the factor is upper triangular, so its inverse's transpose is lower.
    factors = cholesky(matrices[..., ::-1, ::-1])
    return solve_lower(factors[..., None, :, :], np.eye(matrices.shape[-1]))[..., ::-1, ::-1]
