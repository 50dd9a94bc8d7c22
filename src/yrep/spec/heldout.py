"""The spec's `heldout` section."""

from dataclasses import dataclass

from yrep.errors import YrepError
from yrep.spec.forms import FLAG, NAME, NAMES, PROBABILITY, TEXT, Keys, Section, choice, section, whole


@dataclass(frozen=True)
class Heldout(Section):
    unit: str | None = None
    by: str | None = None
    time: str | None = None
    horizon: int | None = None
    known_ahead: tuple[str, ...] = ()
    forecast: str | None = None
    log_likelihood: str | None = None
    scores: tuple[str, ...] = ()
    level: float = 0.9
    joint: str | None = None
    folds: int | None = None
    stratify: tuple[str, ...] = ()
    window: int | None = None
    conditional_effects: bool = False
    rationale: str | None = None

    def check_unit(self) -> None:
        """Which unit is withheld decides which question is answered, so it has no default."""
        if self.unit is None:
            raise YrepError(
                "the spec does not say what is withheld",
                "Under `heldout:`, set `unit: observation` for new records of known groups, "
                "`unit: group` for whole new groups, or `unit: future` for later times.",
                where=self.where(),
            )
        for key in {"group": ("by",), "future": ("time", "horizon")}.get(self.unit, ()):
            if getattr(self, key) is None:
                remedy = f"Under `heldout:`, add `{key}:`. {HELDOUT_KEYS[key][1]}"
                raise YrepError(f"`unit: {self.unit}` needs `{key}`", remedy, where=self.where("unit"))
        for key in ("horizon", "known_ahead", "window") if self.unit != "future" else ():
            if getattr(self, key):
                problem = f"`{key}` is for `unit: future`, and the unit is {self.unit}"
                raise YrepError(problem, "Change the unit, or remove the key.", where=self.where(key))


HELDOUT_KEYS: Keys = {
    "unit": (choice("observation", "group", "future"), "What is withheld. Required."),
    "by": (NAME, "The column of the groups."),
    "time": (NAME, "The column of the times: numbers or dates."),
    "horizon": (whole(1), "How many time steps ahead the forecast reaches."),
    "known_ahead": (
        NAMES,
        "The predictors, besides time and series, that a forecast of the future may read.",
    ),
    "forecast": (NAME, "The stored variable to score, in place of simulating from the model."),
    "log_likelihood": (NAME, "The stored log density of the withheld records."),
    "scores": (NAMES, "The scores. Default: `log` and `crps`, as far as they exist."),
    "level": (PROBABILITY, "The coverage of the interval that `interval` scores. Default: 0.9."),
    "joint": (NAME, "The blocks that are scored jointly: a column, or `all`. Default: no joint scores."),
    "folds": (whole(1), "The number of folds that `split` writes."),
    "stratify": (NAMES, "The columns whose levels `split` spreads evenly over the folds."),
    "window": (whole(1), "How many times each fold of the future trains on. Default: all the earlier ones."),
    "conditional_effects": (FLAG, "The same as the spec's own `conditional_effects`."),
    "rationale": (TEXT, "Why this split answers the question. Reports show it."),
}
HELDOUT = section(Heldout, HELDOUT_KEYS)
