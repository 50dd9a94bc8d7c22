"""The one style, and a figure that lays itself out: Matplotlib's layout engines and legends draw twice."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, wraps
from io import BytesIO
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from yrep.figures.fonts import FONT, all_fitted, families, fitted, text_width, wrapped
from yrep.figures.scales import Scale
from yrep.language.spelling import printable

# Blue and vermilion after Okabe and Ito. What is flagged also has a shape of its own, for print.
INK, GREY = "#1a1a1a", "#555555"
PALE, LIGHT, BLUE, VERMILION = "#d6e6f4", "#93bfe0", "#0072b2", "#d55e00"

Mark = Mapping[str, Any]
DATA_LINE: Mark = {"color": INK, "linewidth": 1.6, "zorder": 4}
DATA_POINT: Mark = {"color": INK, "linestyle": "", "marker": "o", "markersize": 3.6, "zorder": 4}
FLAGGED: Mark = {"color": VERMILION, "linestyle": "", "marker": "D", "markersize": 4, "zorder": 5}
REPLICATE_POINT: Mark = {**DATA_POINT, "color": BLUE, "markersize": 3, "zorder": 3}
REPLICATE_LINE: Mark = {"color": LIGHT, "linewidth": 0.6}
MIDDLE: Mark = {"color": BLUE, "linewidth": 1.2}
INTERVAL: Mark = {"color": LIGHT, "linewidth": 2.2}
BAND: Mark = {"color": PALE, "linewidth": 7}
BAR: Mark = {"color": LIGHT, "linewidth": 7}
GUIDE: Mark = {"color": GREY, "linewidth": 0.8, "linestyle": (0, (4, 3)), "zorder": 3}

# In points. At this width the text is still legible on a phone, and in one column of a paper.
WIDTH, PANEL_HEIGHT, FACET_HEIGHT = 316, 150, 78
_TEXT, _SMALL, _TITLE, _EDGE = 9.5, 8.5, 10.5, 6
_STYLE = {
    "font.family": [FONT, "sans-serif"],
    "font.size": _TEXT,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "axes.titlepad": 3,
    "axes.titlesize": _SMALL,
    "axes.titlelocation": "left",
    "lines.markeredgewidth": 0,
    "lines.solid_capstyle": "butt",
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "yrep",
    "pdf.fonttype": 42,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {"color": GREY, "labelsize": _SMALL, "major.size": 2.5, "major.width": 0.6}.items()
    },
}
# It marks the files that a later report may replace.
SIGNATURE = "Written by yrep report"
_METADATA = {
    "svg": {"Creator": SIGNATURE, "Date": None, "Format": None, "Type": None},
    "pdf": {"Creator": SIGNATURE, "CreationDate": None},
    "png": {"Software": SIGNATURE},
}


@cache
def _settings() -> dict[Any, Any]:
    """Over Matplotlib's defaults, so that a user's matplotlibrc does not change the bytes."""
    kept = (
        "backend",
        "interactive",
        "toolbar",
        "webagg",
        "timezone",
        "date.epoch",
        "docstring",
        "savefig.directory",
    )
    defaults = {k: v for k, v in dict.items(matplotlib.rcParamsDefault) if not k.startswith(kept)}
    return defaults | _STYLE


@contextmanager
def _style() -> Iterator[None]:
    changed = {key: value for key, value in _settings().items() if matplotlib.rcParams[key] != value}
    with matplotlib.rc_context(changed), warnings.catch_warnings(), np.errstate(all="ignore"):
        # The glyph stays text in SVG, and the reader's own fonts draw it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class Chart(Figure):
    """A Matplotlib figure with its words: a `title`, how to read it in `reading`, and its `finding`."""

    def __init__(
        self, panels: Sequence[str] = ("",), height: float = PANEL_HEIGHT, own_scales: bool = False
    ) -> None:
        """With `own_scales`, each panel shows its y axis."""
        super().__init__()
        self.title = self.reading = self.remarks = self.finding = ""
        self._names, self._own_scales = panels, own_scales
        self._columns = 1 if len(panels) == 1 else 2
        self._height = height if len(panels) == 1 else FACET_HEIGHT if len(panels) > 2 else 120
        self.panels = [self.add_axes((0, 0, 1, 1)) for _ in panels]

    def scale(self, x: Scale | None = None, y: Scale | None = None) -> None:
        for panel in self.panels:
            if x:
                x.apply(panel, "x")
            if y:
                y.apply(panel, "y")

    def finish(
        self,
        title: str,
        labels: tuple[str, str],
        key: Mapping[str, Mark],
        *,
        reading: str,
        finding: str,
        remarks: str = "",
        subtitle: str = "",
    ) -> "Chart":
        """`labels` are those of the x and y axes, and `finding` says in words what the figure shows.

        `reading` holds for every figure of its kind. `remarks` end it, and say what this one lacks or rests on.
        """
        self.title, self.finding, self.remarks = map(printable, (title, finding, remarks))
        self.reading = printable(reading) + self.remarks
        room, columns = WIDTH - 2 * _EDGE, self._columns
        heading = [(line, _TITLE, "bold", INK) for line in wrapped(self.title, room / 1.14, _TITLE)]
        heading += [(line, _SMALL, "normal", GREY) for line in wrapped(subtitle, room, _SMALL)]
        places = _key_places(list(key), room)
        key_top = _EDGE + sum(size + 4 for _, size, _, _ in heading)
        top = key_top + (13 * (places[-1][1] + 1) if places else 0) + 7
        for panel in self.panels:
            if isinstance(locator := panel.yaxis.get_major_locator(), MaxNLocator):
                locator.set_params(nbins=min(7, int(self._height / 19)))
        ticks = max(_widest(panel.yaxis) for panel in self.panels)
        gap = ticks + 14 if self._own_scales else 12
        # Half of a label of the x axis can hang over its end.
        right = max(2 * _EDGE, min(45, _widest(self.panels[-1].xaxis) / 2))
        left = max(right, _EDGE + 14 * bool(labels[1]) + ticks + 7)
        width = (WIDTH - left - right - gap * (columns - 1)) / columns
        below = max(_fit_ticks(panel, width) for panel in self.panels)
        pitch = self._height + (18 if columns > 1 else 0)
        body = pitch * -(-len(self.panels) // columns)
        height = top + body + below + 15 * bool(labels[0]) + _EDGE
        self.set_size_inches(WIDTH / 72, height / 72)

        def at(x: float, from_top: float) -> tuple[float, float]:
            return x / WIDTH, 1 - from_top / height

        y = float(_EDGE)
        for line, size, weight, colour in heading:
            self.text(*at(_EDGE, y + size), line, size=size, weight=weight, color=colour)
            y += size + 4
        for (name, mark), (x, row) in zip(key.items(), places, strict=True):
            y = key_top + 13 * row + 7
            sample = [at(_EDGE + x + each, y) for each in ((6,) if mark.get("marker") else (0, 12))]
            self.add_artist(Line2D(*zip(*sample, strict=True), **mark))
            self.text(*at(_EDGE + x + 15, y + 3), fitted(name, room - 15, _SMALL), size=_SMALL, color=GREY)
        titles = []
        names = all_fitted(self._names, width, _SMALL)
        for i, (panel, name) in enumerate(zip(self.panels, names, strict=True)):
            corner = at(left + (width + gap) * (i % columns), top + pitch * (i // columns + 1))
            panel.set_position((*corner, width / WIDTH, self._height / height))
            if columns > 1:
                titles.append(panel.set_title(name))
                # An axis that is shown costs as much as the rest of its panel.
                panel.xaxis.set_visible(i + columns >= len(self.panels))
                panel.yaxis.set_visible(self._own_scales or i % columns == 0)
        middle = left + (WIDTH - left - right) / 2
        xaxis, yaxis = self.panels[-1].xaxis, self.panels[0].yaxis
        for panel in self.panels:
            # A label whose place is given is not measured against the ticks.
            panel.xaxis.set_label_coords(*at(middle, top + body + below + 3), self.transFigure)
            panel.yaxis.set_label_coords(*at(_EDGE + 11, top + body / 2), self.transFigure)
        xaxis.set_label_text(fitted(labels[0], 2 * (WIDTH - middle), _TEXT))
        yaxis.set_label_text(fitted(labels[1], body + 2 * below, _TEXT))
        for text in (*self.texts, xaxis.label, yaxis.label, *titles):
            if not text.get_text().isascii():
                text.set_fontfamily(families(text.get_text()))
        return self

    def draw(self, renderer: Any) -> None:
        with _style():
            super().draw(renderer)

    def savefig(self, fname: Any, **options: Any) -> None:
        with _style():
            super().savefig(fname, **options)

    def image(self, kind: str, dpi: int = 200) -> bytes:
        """The file, as `svg`, `pdf` or `png`, with no date in it."""
        file = BytesIO()
        self.savefig(file, format=kind, dpi=dpi, metadata=_METADATA.get(kind))
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        """Without pyplot, a notebook would not show the figure."""
        return self.image("png", 130)


P = ParamSpec("P")


def styled(function: Callable[P, Chart]) -> Callable[P, Chart]:
    @wraps(function)
    def drawn(*arguments: P.args, **options: P.kwargs) -> Chart:
        with _style():
            return function(*arguments, **options)

    return drawn


def _key_places(names: Sequence[str], room: float) -> list[tuple[float, int]]:
    """The distance from the left, and the row, of each entry."""
    places, x, row = [], 0.0, 0
    for name in names:
        width = 15 + text_width(name, _SMALL)
        if x and x + width > room:
            x, row = 0, row + 1
        places.append((x, row))
        x += width + 9
    return places


def _tick_labels(axis: Any) -> list[str]:
    low, high = sorted(axis.get_view_interval())
    ticks = axis.get_majorticklocs()
    texts = axis.get_major_formatter().format_ticks(ticks)
    return [text for tick, text in zip(ticks, texts, strict=True) if low <= tick <= high]


def _widest(axis: Any) -> float:
    return max((text_width(text, _SMALL) for text in _tick_labels(axis)), default=0)


def _fit_ticks(panel: Axes, width: float) -> float:
    """Keeps the labels of the x axis apart, by having fewer or by turning them. Returns their height."""
    axis, locator = panel.xaxis, panel.xaxis.get_major_locator()
    for n_bins in (6, 5, 4, 3, 2, 1, 0):
        if (_widest(axis) + 6) * len(_tick_labels(axis)) <= width:
            return 17
        if n_bins and isinstance(locator, MaxNLocator):
            locator.set_params(nbins=n_bins)
    axis.set_tick_params(labelrotation=90)
    return _widest(axis) + 9
