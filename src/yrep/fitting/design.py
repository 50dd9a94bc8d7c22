"""The linear predictors as matrices, in a basis where their columns are orthonormal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from yrep.errors import YrepError
from yrep.fitting.data import DataSets
from yrep.fitting.likelihood import Likelihood, Part
from yrep.fitting.predictors import COORDINATES
from yrep.language.arrays import Floats, Ints
from yrep.language.program import Program

MAX_COORDINATES, MAX_PREDICTORS, MAX_ENTRIES = 1000, 60, 7_000_000
# So large that the offset is lost in rounding, and a power of two so that dividing by it is exact.
_FAR = 2.0**200
_COLLINEAR = 1e-11
_OWN_STEP = "Give `fit:` a `python` function or a `command`."


@dataclass(frozen=True)
class Predictor:
    """offset + matrix @ point[columns]. Either has one data set if all share it, and one row if all records do."""

    offset: Floats
    matrix: Floats
    columns: Ints


class Unidentified(YrepError):
    """Several values of the parameters fit the data alike."""


def unidentified(names: str) -> Unidentified:
    return Unidentified(
        f"the model is not identified: other values of {names} fit the data just as well",
        "Remove or fix a parameter, such as an intercept beside an effect for every group. A name that "
        "is misspelt, or missing from the data, also counts as a parameter.",
    )


class Design:
    """A point is the coordinates in that basis, where years as a predictor are as easy as centred ones."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood, size = likelihood, likelihood.size
        if size > MAX_COORDINATES:
            raise YrepError(f"`mle` would estimate {size} values; its limit is {MAX_COORDINATES}", _OWN_STEP)
        raw = [self._raw(part, likelihood.observed) for part in likelihood.parts]
        # From coordinates to points. Coordinates mix only with those that their first predictor has.
        self.basis, self._blocks = np.zeros((size, size)), np.full(size, -1)
        flat = [(part, each) for part, own in zip(likelihood.parts, raw, strict=True) for each in own]
        for block, (_, each) in enumerate(flat):
            if (columns := each.columns[self._blocks[each.columns] < 0]).size:
                self._blocks[columns] = block
                self.basis[np.ix_(columns, columns)] = self._triangle(flat, columns)
        if (idle := np.flatnonzero(self._blocks < 0)).size:
            raise unidentified(likelihood.named(idle))
        self.inverse = np.linalg.inv(self.basis)
        self.observed = [[self._in_basis(each) for each in own] for own in raw]

    def of(self, data: DataSets) -> list[list[Predictor]]:
        """For each outcome. They differ from those of the observed data only if they use an outcome."""
        return [
            [self._in_basis(each) for each in self._raw(part, data)] if part.has_varying_design else observed
            for part, observed in zip(self._likelihood.parts, self.observed, strict=True)
        ]

    def _raw(self, part: Part, data: DataSets) -> list[Predictor]:
        size, found = self._likelihood.size, []
        for term, by_record in part.cut.predictors.values():
            program, n_rows = Program([term]), part.n_rows if by_record else 1
            origin = program.run({**data, COORDINATES: np.zeros((1, size))})[0]
            origin = origin.reshape(len(origin), n_rows, -1)
            slopes: list[dict[int, Floats]] = [{} for _ in range(origin.shape[2])]
            for j, point in enumerate(_FAR * np.eye(size)):
                change = program.run({**data, COORDINATES: point[None]})[0].reshape(origin.shape) - origin
                change = np.where(np.isfinite(change), change / _FAR, 0)
                for k in np.flatnonzero(change.any(axis=(0, 1))).tolist():
                    slopes[k][j] = change[..., k].copy()
                if n_rows * sum(map(len, slopes)) > MAX_ENTRIES:
                    problem = f"records times coefficients are more than {MAX_ENTRIES}, the limit of `mle`"
                    raise YrepError(problem, _OWN_STEP)
            for k, own in enumerate(slopes):
                matrix = np.stack(list(own.values()), axis=-1) if own else np.zeros((1, n_rows, 0))
                found.append(Predictor(origin[..., k], matrix, np.array(list(own), np.intp)))
        if len(found) > MAX_PREDICTORS:
            problem = (
                f"the model has {len(found)} predictors and nonlinear values; the limit is {MAX_PREDICTORS}"
            )
            raise YrepError(problem, _OWN_STEP)
        return found

    def _triangle(self, predictors: Sequence[tuple[Part, Predictor]], columns: Ints) -> Floats:
        """R of the QR decomposition of these columns over the records that count, a slab at a time."""
        triangle = np.zeros((len(columns), len(columns)))
        for part, each in predictors:
            rows, weights = each.matrix[0], part.weights(self._likelihood.observed)
            used = np.arange(len(rows)) if weights is None or len(rows) == 1 else np.flatnonzero(weights)
            own, wanted = np.isin(each.columns, columns), np.isin(columns, each.columns)
            for start in range(0, len(used) if own.any() else 0, 4096):
                slab = np.zeros((len(used[start : start + 4096]), len(columns)))
                slab[:, wanted] = rows[used[start : start + 4096]][:, own] / np.sqrt(len(used))
                triangle = np.asarray(np.linalg.qr(np.vstack([triangle, slab]), mode="r"))
        lengths = np.linalg.norm(triangle, axis=0)
        _, singular, directions = np.linalg.svd(triangle / np.where(lengths > 0, lengths, 1))
        if (flat := directions[singular < _COLLINEAR]).size:
            raise unidentified(self._likelihood.named(columns[np.abs(flat).max(axis=0) > 1e-4]))
        return triangle

    def _in_basis(self, raw: Predictor) -> Predictor:
        columns = np.flatnonzero(np.isin(self._blocks, self._blocks[raw.columns]))
        return Predictor(raw.offset, raw.matrix @ self.inverse[np.ix_(raw.columns, columns)], columns)
