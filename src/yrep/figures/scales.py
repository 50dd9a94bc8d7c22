"""The range, spacing and ticks of an axis, chosen so that a few wild values do not flatten the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, Formatter, MaxNLocator, NullLocator

from yrep.figures.estimates import quantiles
from yrep.figures.fonts import families
from yrep.figures.words import number, told_apart
from yrep.language import labels
from yrep.language.arrays import Array, Floats
from yrep.language.terms import as_floats

# Matplotlib's own arithmetic overflows well before the largest float.
LARGEST = 1e100
_MOST_LABELS = 25
_SAMPLED = 50_000
_STEPS = [1, 2, 5, 10]


class _InView(MaxNLocator):
    """Ticks are most of the cost of a figure, and Matplotlib builds those beyond the ends too."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks, slack = np.asarray(super().tick_values(vmin, vmax)), 1e-9 * abs(vmax - vmin)
        return ticks[(ticks >= min(vmin, vmax) - slack) & (ticks <= max(vmin, vmax) + slack)]


class Numbers(Formatter):
    """Whole tick labels, with no offset to add and no mathematical text to typeset."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return number(x, 6)

    def format_ticks(self, values: Any) -> list[str]:
        if len(values) < 2:
            return [number(value, 12) for value in values]
        step = values[1] - values[0]
        digits = min(15, int(np.log10(np.abs(values).max() / step)) + 3)
        # A tick at zero can be off by rounding.
        return [number(value if abs(value) > 1e-9 * step else 0, digits) for value in values]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    kind: Literal["linear", "whole", "log", "asinh", "date", "labels"] = "linear"
    # For asinh: about where linear spacing gives way to logarithmic.
    knee: float = 1.0
    names: Sequence[str] = ()

    def forward(self, values: Any) -> Floats:
        """To even spacing on the page."""
        with np.errstate(all="ignore"):
            if self.kind == "log":
                return np.asarray(np.log10(np.maximum(values, 0)))
            return np.asarray(
                np.arcsinh(np.divide(values, self.knee)) if self.kind == "asinh" else values, float
            )

    def inverse(self, spaced: Any) -> Floats:
        if self.kind == "log":
            return np.asarray(np.power(10.0, spaced))
        return np.asarray(np.sinh(spaced) * self.knee if self.kind == "asinh" else spaced, float)

    @property
    def span(self) -> float:
        """In the units of `forward`."""
        return float(np.diff(self.forward([self.low, self.high]))[0])

    def grid(self, n: int, margin: float = 0) -> Floats:
        low, high = self.forward([self.low, self.high])
        return self.inverse(np.linspace(low - margin * (high - low), high + margin * (high - low), n))

    def clip(self, values: Any) -> Floats:
        """What lies beyond the range is drawn at its edge."""
        return np.asarray(np.clip(values, *self.grid(2, 0.025)))

    def label(self, name: str) -> str:
        return name + {"log": " (log scale)", "asinh": " (asinh scale)"}.get(self.kind, "")

    def apply(self, panel: Axes, which: Literal["x", "y"], margin: float = 0.04) -> None:
        axis = getattr(panel, f"{which}axis")
        if self.kind in ("log", "asinh"):
            options = {"linear_width": self.knee} if self.kind == "asinh" else {}
            getattr(panel, f"set_{which}scale")(self.kind, **options)
            axis.set_minor_locator(NullLocator())
            ticks = self._powers()
            axis.set_ticks(ticks, [number(tick) for tick in ticks])
        elif self.kind == "date":
            axis.set_ticks(*self._dates())
        elif self.kind == "labels":
            at = range(0, len(self.names), -(-len(self.names) // _MOST_LABELS))
            names = told_apart([self.names[i] for i in at], 22)
            axis.set_tick_params(labelfontfamily=families("".join(names)))
            axis.set_ticks(at, names)
        else:
            axis.set_major_locator(_InView(7, steps=_STEPS, integer=self.kind == "whole", min_n_ticks=2))
            axis.set_major_formatter(Numbers())
        getattr(panel, f"set_{which}lim")(*self.grid(2, margin * (self.kind != "labels")))

    def _powers(self) -> list[float]:
        powers = 10.0 ** np.arange(-300, 101)
        ticks = powers if self.kind == "log" else np.r_[-powers[::-1], 0, powers]
        ticks = ticks[(ticks >= self.low) & (ticks <= self.high)]
        if self.kind == "asinh":
            ticks = ticks[(ticks == 0) | (np.abs(ticks) >= self.knee)]
        stride = max(1, -(-len(ticks) // 6))
        nearest_zero = int(np.abs(ticks).argmin()) if ticks.size else 0
        return list(ticks[nearest_zero % stride :: stride])

    def _dates(self) -> tuple[Floats, list[str]]:
        ends = (np.array([self.low, self.high]) * 86_400e6).astype("M8[us]")
        for unit in ("Y", "M", "D", "h", "m", "s", "us"):
            origin = 1970 * (unit == "Y")
            first, last = ends.astype(f"M8[{unit}]").astype(np.int64) + origin
            if last - first >= 3:
                break
        counts = MaxNLocator(4, steps=[1, 3, 6] if unit in "Mh" else _STEPS, integer=True).tick_values(
            float(first), float(last)
        )
        dates = (np.asarray(counts).astype(np.int64) - origin).astype(f"M8[{unit}]")
        shown = np.datetime_as_string(dates.astype("M8[m]") if unit == "h" else dates)
        return as_floats(dates.astype("M8[us]")), [each.replace("T", " ") for each in shown]


def scale_of(bulk: Any, shown: Any = (), *, linear: bool = False) -> Scale:
    """It has room for all of `shown`, and for all but the far tails of `bulk`."""
    bulk, shown = (np.asarray(each, float).ravel() for each in (bulk, shown))
    bulk, shown = (each[np.abs(each) <= LARGEST] for each in (bulk, shown))
    bulk = bulk if bulk.size else shown if shown.size else np.zeros(1)
    # A prime stride does not keep step with the records.
    sample = bulk[:: 1 if bulk.size < 2 * _SAMPLED else 7 if bulk.size < 20 * _SAMPLED else 23]
    far_low, q01, q25, q75, q99, far_high = quantiles(sample[None], [0.001, 0.01, 0.25, 0.75, 0.99, 0.999])[0]
    reach = (far_high - far_low) / 3
    near = bulk[(bulk >= far_low - reach) & (bulk <= far_high + reach)]
    low, high = float(shown.min(initial=near.min())), float(shown.max(initial=near.max()))
    tails = (q99 - q01) / (q75 - q25) if q75 > q25 and not linear else 0
    # The replicates of a vague prior can dwarf the data, which must still be seen.
    dwarfed = not linear and shown.size > 1 and 0 < 200 * np.ptp(shown) < q99 - q01
    if low > 0 and (tails > 5 or dwarfed) and q99 > 100 * q01:
        return Scale(low, high, "log")
    typical = min((abs(each) for each in (q25, q75) if each), default=0)
    if dwarfed or (tails > 30 and q99 - q01 > 30 * typical):
        knee = np.abs(shown).mean() if dwarfed else max(typical, (q75 - q25) / 1000)
        return Scale(low, high, "asinh", 10 ** np.floor(np.log10(max(knee, 1e-100))))
    if high - low <= max(1e-12 * abs(high), 1e-200):
        low, high = low - max(0.5, abs(low) / 10), high + max(0.5, abs(low) / 10)
    return Scale(low, high, "whole" if (sample == np.round(sample)).all() and high - low >= 1 else "linear")


def labelled(names: Sequence[str]) -> Scale:
    return Scale(-0.6, len(names) - 0.4, "labels", names=names)


def placed(column: Array) -> tuple[Floats, Scale]:
    """The position of each value of a predictor, NaN where it is missing, and the axis for them."""
    if column.dtype.kind == "U":
        names, codes = labels.factorize(column)
        return codes.astype(float), labelled(labels.as_text(names).tolist())
    x = as_floats(column)
    x = np.where(np.abs(x) <= LARGEST, x, np.nan)
    if column.dtype.kind != "M":
        return x, scale_of(x, x)
    known = x[~np.isnan(x)]
    low, high = (known.min(), known.max()) if known.size else (0, 0)
    return x, Scale(low - (low == high), high + (low == high), "date")


def square_root(panel: Axes, top: float) -> None:
    """A vertical axis of counts, on which their sampling errors are all about the same."""
    panel.set_yscale(
        "function", functions=(lambda v: np.sign(v) * np.sqrt(np.abs(v)), lambda v: v * np.abs(v))
    )
    ticks = [0.0]
    for tick in np.outer(10.0 ** np.arange(12), _STEPS[:3]).ravel():
        if tick <= 1.1 * top and np.sqrt(tick) - np.sqrt(ticks[-1]) > 0.12 * np.sqrt(top):
            ticks.append(tick)
    panel.yaxis.set_major_locator(FixedLocator(ticks))
    panel.yaxis.set_major_formatter(lambda value, _: number(value))
    panel.set_ylim(-top / 1500, 1.1 * top)
