"""Given a normal linear model's coefficients and residual sum of squares, the residuals are uniform on a sphere."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from yrep.errors import YrepError
from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints
from yrep.references.classical.enumeration import Enumeration, Part, combined
from yrep.references.classical.strata import Strata
from yrep.references.classical.symmetry import Likeness

MOST_DESIGN_VALUES = 8_000_000
# With fewer left, a residual can be so short that the rounding error of one projection would show.
_FEW_DIMENSIONS = 10


class Design:
    """In each stratum, an intercept and the predictors. Text gives a column for each of its labels."""

    def __init__(self, predictors: Sequence[Array], strata: Strata) -> None:
        self.strata = strata
        coded = [labels.factorize(each)[1] if each.dtype.kind == "U" else None for each in predictors]
        widths = [
            each.size // len(each) if c is None else c.max() + 1
            for each, c in zip(predictors, coded, strict=True)
        ]
        if (n_values := strata.n_records * (1 + sum(widths))) > MOST_DESIGN_VALUES:
            raise YrepError(
                f"the design matrix has {n_values} values, and the limit is {MOST_DESIGN_VALUES}",
                "Use fewer predictors. A column with many labels can go under `within:`.",
            )
        columns = [
            each.reshape(len(each), -1) if codes is None else codes[:, None] == np.arange(width)
            for each, codes, width in zip(predictors, coded, widths, strict=True)
        ]
        matrix = np.concatenate([np.ones((strata.n_records, 1)), *columns], axis=1)
        # For each rectangle of strata: its records, an orthonormal basis of each, and the dimensions left.
        self.blocks = [(members, *_basis(matrix[members])) for members in strata.rectangles]

    @property
    def degrees_of_freedom(self) -> int:
        return sum(int(left.sum()) for _, _, left in self.blocks)

    def residuals(self, values: Floats) -> Floats:
        """0 for a record that is in no stratum."""
        result = np.zeros(len(values))
        for members, basis, left in self.blocks:
            rows = values[members][:, None]
            # The second pass removes what the rounding of a large fitted value left.
            result[members] = _residuals(_residuals(rows, basis), basis)[:, 0] * (left > 0)[:, None]
        return result


def _basis(matrix: Floats) -> tuple[Floats, Ints]:
    """Of (strata, records, columns). Directions that the columns do not span are columns of zeros."""
    # Years or a large unit would otherwise pass for a deficient rank.
    size = np.abs(matrix).max(axis=1, keepdims=True)
    matrix[:, :, 1:] -= matrix[:, :1, 1:].copy()
    spread = np.abs(matrix).max(axis=1, keepdims=True)
    spread[spread <= 1e-14 * size] = np.inf
    matrix /= spread
    vectors, lengths, _ = np.linalg.svd(matrix, full_matrices=False)
    spanned = lengths > 1e-10 * lengths[:, :1]
    vectors *= spanned[:, None]
    return vectors, matrix.shape[1] - spanned.sum(axis=1)


def _residuals(rows: Floats, basis: Floats) -> Floats:
    fitted = (rows @ basis) @ basis.swapaxes(1, 2)
    return np.asarray(np.subtract(rows, fitted, out=fitted))


class Sphere:
    def __init__(self, observed: Floats, offset: Floats, design: Design) -> None:
        """`offset` is the part of the mean that is known."""
        if not design.degrees_of_freedom:
            raise YrepError(
                "the regression has as many coefficients as records, so the data are the only possible ones",
                "Use fewer predictors, or larger strata.",
            )
        self._observed, self._design = observed, design
        self._residuals = design.residuals(observed - offset)

    def sample(self, rng: np.random.Generator, height: int) -> Floats:
        parts = []
        for members, basis, left in self._design.blocks:
            own = self._residuals[members][:, None]
            noise = _residuals(rng.standard_normal((len(members), height, members.shape[1])), basis)
            if left.min() < _FEW_DIMENSIONS:
                noise = _residuals(noise, basis)
            lengths = np.sqrt(np.einsum("shm,shm->sh", noise, noise))[:, :, None]
            noise *= np.linalg.norm(own, axis=2, keepdims=True) / np.where(lengths > 0, lengths, 1)
            # In one dimension the sphere is two points, and one of them must tie with the data.
            line = left == 1
            noise[line] = own[line] * np.sign((noise[line] * own[line]).sum(axis=2, keepdims=True))
            noise -= own
            noise += self._observed[members][:, None]
            parts.append(noise.swapaxes(0, 1))
        return self._design.strata.assembled(parts, self._observed)

    def enumerate(self, alike: Likeness, limit: int) -> Enumeration | None:
        """Only where each residual can do no more than change its sign."""
        if any(left.max() > 1 for _, _, left in self._design.blocks):
            return None

        def make(records: Ints, limit: int) -> Part:
            table = self._observed[records] - np.array([[0], [2]]) * self._residuals[records]
            return Part(records, 1 + bool(self._residuals[records].any()), lambda index: table[index])

        return combined(
            self._observed, (partial(make, each) for each in self._design.strata.members()), limit
        )
