"""Effects whose levels are jointly normal, as sites are in space: new levels are drawn given the saved ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from yrep.errors import YrepError
from yrep.language import labels
from yrep.language.arrays import Floats, Ints
from yrep.language.matrices import cholesky
from yrep.language.once import once
from yrep.model.drawing import Stream


@dataclass(frozen=True)
class Conditioning:
    """Positions are along the axis of the joint distribution."""

    name: str
    saved: Ints
    # For each new level: its position, its place among all the levels, and the block that it is a copy for.
    new: Ints
    places: Ints
    blocks: Ints
    n_levels: int

    @once
    def table(self) -> Ints:
        """(blocks, most levels in a block): the new levels of each block, filled out with -1."""
        members = labels.members(self.blocks)
        table = np.full((len(members), max(map(len, members))), -1)
        for row, each in zip(table, members, strict=True):
            row[: len(each)] = each
        return table

    def moments(self, joint: Any, effects: Floats) -> tuple[Floats, Floats]:
        """For each draw and block, the conditional mean and the Cholesky factor of the covariance."""
        mean, covariance = self._prior(joint)
        sites, site = labels.factorize(self.new)
        across = covariance[:, self.saved[:, None], sites]
        weights = np.linalg.solve(covariance[:, self.saved[:, None], self.saved], across)
        centre = mean[:, sites] + ((effects - mean[:, self.saved])[:, None] @ weights)[:, 0]
        spread = covariance[:, sites[:, None], sites] - across.mT @ weights
        at = site[self.table]
        return centre[:, at], cholesky(self._within(spread, at))

    def _prior(self, joint: Any) -> tuple[Floats, Floats]:
        size = joint.event_shape[0]
        factor = joint.sd[..., None] * joint.factor
        covariance = (factor @ factor.mT).reshape(-1, size, size)
        if not np.isfinite(covariance).all():
            raise YrepError(f"the covariance of `{self.name}` is not positive definite", "Check its matrix.")
        return joint.mu.reshape(-1, joint.mu.shape[-1]) + np.zeros(size), covariance

    def _within(self, matrix: Floats, at: Ints) -> Floats:
        """Each block's part of a matrix, filled out with the identity."""
        real = self.table >= 0
        return np.where(
            real[:, :, None] & real[:, None], matrix[:, at[:, :, None], at[:, None]], np.eye(at.shape[1])
        )

    def from_noise(self, moments: tuple[Floats, Floats], z: Floats) -> Floats:
        table = self.table
        values = moments[0] + np.einsum("...ij,...j->...i", moments[1], z[:, self.places[table]])
        result = np.zeros((len(values), self.n_levels))
        result[:, self.places[table[table >= 0]]] = values[:, table >= 0]
        return result

    def draw(self, moments: tuple[Floats, Floats], source: Stream) -> Floats:
        return self.from_noise(moments, source.rng.standard_normal((source.height, self.n_levels)))

    def elements(self, codes: Ints) -> Ints:
        """The noise that each record depends on, given its level: that of all its block's new levels."""
        row = np.full(self.n_levels, -1)
        row[self.places] = labels.factorize(self.blocks)[1]
        table = self.table
        places = np.where(table < 0, -1, self.places[table])
        return np.asarray(np.where(row[codes] < 0, -1, places[row[codes]].T))


class GivenTheOthers(Conditioning):
    """Every level is saved, and each block's are new in turn, given the saved ones of the other blocks."""

    def moments(self, joint: Any, effects: Floats) -> tuple[Floats, Floats]:
        mean, covariance = self._prior(joint)
        table = self.table
        precision = np.asarray(np.linalg.inv(covariance[:, self.new[:, None], self.new]), np.float64)
        pull = (precision @ (effects - mean[:, self.new])[..., None])[:, table]
        spread = np.asarray(np.linalg.inv(self._within(precision, table)))
        return effects[:, table] - (spread @ pull)[..., 0], cholesky(spread)
