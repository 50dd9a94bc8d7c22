"""The spec's `conditional` section."""

from dataclasses import dataclass

from yrep.spec.forms import NAMES, Keys, Section, choice, section


@dataclass(frozen=True)
class Conditional(Section):
    given: str | None = None
    within: tuple[str, ...] = ()
    predictors: tuple[str, ...] = ()


CONDITIONAL_KEYS: Keys = {
    "given": (choice("total", "values", "regression"), "The sufficient statistic that is held fixed."),
    "within": (NAMES, "The strata, in each of which it is held fixed."),
    "predictors": (NAMES, "With `given: regression`, the columns of the linear model."),
}
CONDITIONAL = section(Conditional, CONDITIONAL_KEYS)
