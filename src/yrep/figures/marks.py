"""Many points or lines as one artist, since Matplotlib's cost is for each artist."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from yrep.figures.chart import DATA_POINT, FLAGGED, PALE, Mark
from yrep.language.arrays import Array, Floats, Mask

# With more, the marks become a bitmap inside a vector file, whose size then does not grow with them.
_MOST_VECTOR_POINTS, _MOST_VECTOR_VERTICES = 500, 8000


def points(panel: Axes, x: Any, y: Any, mark: Mark, crowd: int | None = None) -> None:
    """They shrink and fade as their number, or that of the `crowd` that they are part of, grows."""
    if not len(x):
        return
    crowd = (crowd or len(x)) * min(6, len(panel.figure.axes))
    size = mark["markersize"] * float(np.clip((80 / crowd) ** 0.22, 0.4, 1))
    alpha = float(np.clip((400 / crowd) ** 0.4, 0.12, 1))
    style = {**mark, "markersize": size, "alpha": alpha, "rasterized": len(x) > _MOST_VECTOR_POINTS}
    panel.plot(x, y, scalex=False, scaley=False, **style)


def flagged_points(panel: Axes, x: Array, y: Array, flagged: Mask) -> None:
    points(panel, x[~flagged], y[~flagged], DATA_POINT, len(x))
    points(panel, x[flagged], y[flagged], FLAGGED, min(len(x), max(200, 5 * int(flagged.sum()))))


def lines(panel: Axes, x: Any, y: Any, mark: Mark) -> None:
    """One for each row of x and y, which broadcast."""
    rows = np.broadcast_arrays(*np.atleast_2d(np.asarray(x, float), np.asarray(y, float)))
    x, y = (np.c_[each, np.full(len(each), np.nan)].ravel() for each in rows)
    panel.plot(x, y, scalex=False, scaley=False, rasterized=len(x) > _MOST_VECTOR_VERTICES, **mark)


def band(panel: Axes, x: Floats, low: Floats, high: Floats) -> None:
    many = 4 * len(x) > _MOST_VECTOR_VERTICES
    panel.fill_between(x, low, high, facecolor=PALE, linewidth=0, rasterized=many)


def boxes(panel: Axes, left: Any, right: Any, bottom: Any, top: Any, colour: str, alpha: float = 1) -> None:
    left, right, bottom, top = (each.ravel() for each in np.broadcast_arrays(left, right, bottom, top))
    corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]], float).transpose(2, 0, 1)
    corners = corners[np.isfinite(corners).all(axis=(1, 2))]
    if len(corners):
        path = Path.make_compound_path_from_polys(corners)
        panel.add_artist(PathPatch(path, facecolor=colour, linewidth=0, alpha=alpha))
