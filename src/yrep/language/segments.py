"""Values laid out group after group, so that one kernel serves whole data sets, by= and where=."""

import numpy as np

from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.language.axes import is_identity
from yrep.language.once import once
from yrep.language.pairs import Pairs
from yrep.language.rows import by_runs, ranked, reduced
from yrep.language.scope import Ordering

_LONG_ROW = 5000
# Up to so many, a pass for each group is quicker than a sort.
_FEW_GROUPS = 5


def _by_run(codes: Array, keep: Mask, n_groups: int) -> tuple[Ints, Ints]:
    """The flat places that are kept, by draw and then by group; and how many each group of each draw has."""
    n_draws, width = shape = np.broadcast_shapes(codes.shape, keep.shape)
    if n_groups > _FEW_GROUPS:
        runs = np.arange(0, n_draws * n_groups, n_groups, dtype=np.min_scalar_type(n_draws * n_groups))
        run = np.broadcast_to(codes + runs[:, None], shape).ravel()
        kept = None if keep.all() else np.flatnonzero(np.broadcast_to(keep, shape))
        run = run if kept is None else run[kept]
        order = np.argsort(run, kind="stable")
        return order if kept is None else kept[order], np.bincount(run, minlength=n_draws * n_groups)
    members = keep[:, None]
    if n_groups > 1:
        members = members & (codes[:, None] == np.arange(n_groups, dtype=codes.dtype)[:, None])
    index = np.flatnonzero(np.broadcast_to(members, (n_draws, n_groups, width)))
    run = np.arange(n_draws * n_groups + 1)
    sizes = np.diff(np.searchsorted(index, width * run))
    if n_groups > 1:
        index -= np.repeat(width * (run - run // n_groups)[:-1], sizes)
    return index, sizes


class Segments:
    """The runs of elements that a reduction turns into one number each. No run is empty.

    Where membership differs from draw to draw, the draws are laid end to end and each has its own runs.
    """

    def __init__(
        self,
        codes: Array,
        selected: Array,
        *,
        n_groups: int,
        valid: Mask,
        weights: Floats | None,
        ordering: Ordering | None,
    ) -> None:
        """`codes` and `selected` have one row or one for each draw, and are NaN where undecided."""
        self.n_groups, self.width = n_groups, len(valid)
        self.n_draws = max(len(codes), len(selected))
        self.undecided = np.zeros(self.n_draws, bool)
        keep = selected if selected.dtype == bool else selected == 1
        if selected.dtype != bool:
            self.undecided |= (np.isnan(selected) & valid).any(axis=1)
        if codes.dtype.kind == "f" and (unknown := np.isnan(codes)).any():
            self.undecided |= (unknown & keep & valid).any(axis=1)
            keep, codes = keep & ~unknown, np.where(unknown, 0, codes)
        codes = codes.astype(np.min_scalar_type(n_groups))
        if ordering:
            index, sizes = self._in_order(codes, keep, valid, ordering)
        else:
            index, sizes = _by_run(codes, keep & valid, n_groups)

        self.index = index
        self._in_place = self.n_draws == 1 and is_identity(index, self.width)
        self.filled = np.flatnonzero(sizes)
        self.sizes: Ints = sizes[self.filled]
        self.starts: Ints = np.cumsum(self.sizes) - self.sizes
        self.weights = None if weights is None else weights[index % self.width][None]
        self._pairs: dict[int, Pairs] = {}
        self.n: Floats = self.sizes[None].astype(float) if self.weights is None else self.add(self.weights)
        self._fewest = float(self.n.min(initial=np.inf))
        self._complete = len(self.filled) == len(sizes) and not self.undecided.any()

    def _in_order(self, codes: Array, keep: Mask, valid: Mask, ordering: Ordering) -> tuple[Ints, Ints]:
        """An ordered reduction must see the gaps that missing records leave."""
        codes, keep = (np.broadcast_to(a, (len(a), self.width))[:, ordering.order] for a in (codes, keep))
        places, sizes = _by_run(codes, keep, self.n_groups)
        run, rank = np.repeat(np.arange(len(sizes)), sizes), places % self.width
        element = ordering.order[rank]
        series = ordering.series[element]
        stretch = np.cumsum(np.diff(run, prepend=-1).astype(bool) | np.diff(series, prepend=-1).astype(bool))
        present = valid[element]
        self.position = (np.arange(len(places)) + self.width * stretch)[present]
        self.series_starts = np.diff(stretch[present], prepend=-1).astype(bool)
        return (places - rank + element)[present], np.bincount(run[present], minlength=len(sizes))

    def arrange(self, values: Array) -> Array:
        if self._in_place:
            return values
        if self.n_draws > 1:
            values = np.broadcast_to(values, (self.n_draws, self.width)).reshape(1, -1)
        return values.take(self.index, axis=1)

    def by_group(self, results: Array, least: int) -> Floats:
        """One result for each run, as (draws, groups); NaN for a group of fewer than `least` records."""
        if self._complete and self._fewest >= least:
            return results.astype(np.float64, copy=False).reshape(-1, self.n_groups)
        full = np.full((len(results), self.n_draws * self.n_groups), np.nan if least else 0.0)
        full[:, self.filled] = np.where(self.n < least, np.nan, results)
        return np.where(self.undecided[:, None], np.nan, full.reshape(-1, self.n_groups))

    def reduce(self, operation: np.ufunc, values: Array) -> Array:
        return reduced(operation, values) if len(self.sizes) == 1 else by_runs(operation, values, self.starts)

    def add(self, values: Array) -> Floats:
        if values.dtype == bool and len(self.sizes) == 1:
            if self.sizes[0] > _LONG_ROW:
                return np.array([[np.count_nonzero(row)] for row in values], float)
            return np.asarray(values.view(np.uint8).sum(axis=1, dtype=np.uint16, keepdims=True), float)
        return self.reduce(np.add, values.astype(np.float64, copy=False))

    def sum(self, values: Array) -> Floats:
        """The sum over the records that the elements stand for."""
        return self.add(values if self.weights is None else values * self.weights)

    def spread(self, results: Array) -> Array:
        """Each run's result beside each of its elements."""
        return results if len(self.sizes) == 1 else np.repeat(results, self.sizes, axis=1)

    @once
    def follows(self) -> Mask:
        """Whether each element directly follows another in its series."""
        return np.asarray(np.diff(self.position, prepend=-2) == 1)

    def pairs(self, lag: int) -> Pairs:
        """Each element with the one `lag` steps on in its series."""
        if lag not in self._pairs:
            position = self.position
            partner = np.minimum(np.searchsorted(position, position + lag), len(position) - 1)
            first = np.flatnonzero((position[partner] == position + lag) & (lag < self.width))
            self._pairs[lag] = Pairs(first, partner[first], np.ones(len(first)), self.sizes)
        return self._pairs[lag]

    def sorted_rows(self, values: Floats) -> list[Floats]:
        """Each run in order, as a row of one of some arrays of (draws, runs, elements)."""
        if len(self.sizes) == 1:
            return [np.sort(values, axis=1)[:, None]]
        parts = self._padded(values, np.nan)
        for part in parts:
            part.sort(axis=2)
        return parts

    def at_ranks(self, sorted_rows: list[Floats], ranks: Ints) -> Floats:
        """One element of each run, as (draws, runs)."""
        out = np.empty((len(sorted_rows[0]), len(ranks)))
        for part, runs in zip(sorted_rows, self._classes, strict=True):
            out[:, runs] = part[:, np.arange(len(runs)), ranks[runs]]
        return out

    def ranked(self, values: Floats, later: Mask | None = None) -> Ints:
        """The places in the flattened values that put each run in order, as `rows.ranked` gives them.
        A NaN counts as infinite."""
        values = np.fmin(values, np.inf)
        if len(self.sizes) == 1:
            return ranked(values, later)[1]
        rectangles = self._rectangles[0]
        marks = [None] * len(rectangles) if later is None else self._padded(later, True)
        rows, parts = values.shape[1] * np.arange(len(values))[:, None, None], []
        for cells, part, own in zip(rectangles, self._padded(values, np.inf), marks, strict=True):
            places = ranked(part, own)[1]
            places += rows + cells[:, :1] - np.arange(0, part.size, part.shape[2]).reshape(len(part), -1, 1)
            parts.append(places)
        return self.unpadded(parts)

    def _padded(self, values: Array, filler: float) -> list[Array]:
        """The values of each rectangle, as (draws, runs, elements). The filler must sort last."""
        parts = [values.take(cells, axis=1) for cells in self._rectangles[0]]
        for part, cells in zip(parts, self._rectangles[0], strict=True):
            part[:, cells < 0] = filler
        return parts

    def unpadded(self, parts: list[Array]) -> Array:
        if len(self.sizes) == 1:
            return parts[0][:, 0]
        rows = [part.reshape(len(part), -1) for part in parts]
        return (np.hstack(rows) if len(rows) > 1 else rows[0]).take(self._rectangles[1], axis=1)

    @once
    def _classes(self) -> list[Ints]:
        """The runs of like size."""
        size_class = np.ceil(2 * np.log2(self.sizes))
        return [np.flatnonzero(size_class == each) for each in set(size_class.tolist())]

    @once
    def _rectangles(self) -> tuple[list[Ints], Ints]:
        """The runs of a class as rows of one matrix, filled out with -1, so that one call sorts them all;
        and where each element is among all their cells."""
        rectangles = []
        for chosen in self._classes:
            sizes, starts = self.sizes[chosen, None], self.starts[chosen, None]
            columns = np.arange(sizes.max())
            rectangles.append(np.where(columns < sizes, starts + columns, -1))
        cells = np.concatenate(rectangles, axis=None)
        places = np.empty(len(self.index) + 1, np.intp)
        places[cells] = np.arange(len(cells))
        return rectangles, places[:-1]
