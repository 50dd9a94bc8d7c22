"""The spec's `plots` section."""

from dataclasses import dataclass

from yrep.spec.forms import NAMES, Keys, Section, section


@dataclass(frozen=True)
class Plots(Section):
    predictors: tuple[str, ...] = ()
    facets: tuple[str, ...] = ()


PLOT_KEYS: Keys = {
    "predictors": (NAMES, "The columns to draw the outcome and its residuals along."),
    "facets": (NAMES, "The columns whose levels each get a panel."),
}
PLOTS = section(Plots, PLOT_KEYS)
