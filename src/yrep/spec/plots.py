"""The spec's `plots` section."""

from dataclasses import dataclass

from yrep.spec.forms import NAMES, Keys, Section, choice, section


@dataclass(frozen=True)
class Plots(Section):
    predictors: tuple[str, ...] = ()
    facets: tuple[str, ...] = ()
    type: str | None = None


PLOT_KEYS: Keys = {
    "predictors": (
        NAMES,
        "The columns to draw the outcome and its residuals along. Default: time or `order`, "
        "then the columns that the model and the statistics use, then the fit's other data; three in all.",
    ),
    "facets": (NAMES, "The columns whose levels each get a panel. Default: `series`, along time."),
    "type": (
        choice("continuous", "count", "ordinal", "categorical"),
        "The type of the outcome, which chooses its figures. Default: from the model, else from the values.",
    ),
}
PLOTS = section(Plots, PLOT_KEYS)
