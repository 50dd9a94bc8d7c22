"""What a forecast is asked to do: the withheld records, cleared of leaks, with their units and blocks."""

from functools import cached_property
from typing import Any

import numpy as np

from yrep.errors import YrepError, counted, listing
from yrep.forecasts import leaks
from yrep.forecasts.timeline import Timeline, timeline
from yrep.forecasts.training import Training
from yrep.forecasts.withheld import withheld_records
from yrep.inputs.matching import are_first, text_codes
from yrep.inputs.tables import Table
from yrep.language import labels
from yrep.language.arrays import Array
from yrep.scoring.evaluation import Blocks

_ALWAYS_UNVERIFIED = (
    "that the model, its priors and its tuning were chosen without the withheld records",
    "that any preprocessing outside the model used the training records alone",
)


class Task:
    def __init__(
        self, training: Training, test: Table, numbers: Array | None = None, consecutive: bool = False
    ) -> None:
        """`numbers` name the test rows if nothing else does. With `consecutive`, their times are known to be the
        next ones after training."""
        spec = training.spec
        self.heldout = heldout = spec.heldout
        self.modelled = bool(spec.model or spec.simulate) and not heldout.forecast
        if spec.weights and (heldout.log_likelihood or not self.modelled):
            raise YrepError(
                "a stored forecast or density has one value for a row",
                "Give the `model:` in its place, which forecasts each record that a row stands for.",
                where=spec.where("weights"),
            )
        withheld = withheld_records(test, training, numbers)
        self.unverified = leaks.check_groups(withheld, self.modelled)
        self.predictors = leaks.check_predictors(withheld) if self.modelled else []
        self.timeline: Timeline | None = None
        if heldout.unit == "future":
            self.timeline = timeline(withheld, consecutive)
            if self.timeline.trained is None:
                self.unverified.append(
                    f"that the withheld times follow training, whose `{heldout.time}` is unknown"
                )
        doubts = leaks.check_records(withheld)
        # A record of a later time, or of a new group, is a new record.
        self.unverified += doubts if heldout.unit == "observation" or self.unverified else []
        if training.columns and not training.is_confirmed:
            self.unverified.append("that the fit was made from the training data given, since it holds none")
        self.notes = leaks.check_copies(withheld) + leaks.check_levels(withheld, self.predictors)
        for key in ("by", "time", "joint"):
            withheld.check_whole(key)
        if self.timeline:
            withheld = withheld.take(np.argsort(self.timeline.times, kind="stable"))
        if spec.weights:
            withheld = withheld.expanded(spec.weights)
        self.timeline = self.timeline and self.timeline.take(withheld.rows)
        if spec.simulate or not self.modelled:
            source = "the simulator" if self.modelled else "the stored forecast"
            self.unverified.append(f"that {source} {_DUTIES[str(heldout.unit)]}")
        self.unverified += _ALWAYS_UNVERIFIED
        self.withheld = withheld

    @cached_property
    def units(self) -> Array:
        """The label of each record's withheld unit."""
        if self.timeline:
            return labels.as_text(self.timeline.times)
        withheld = self.withheld
        return (
            labels.as_text(withheld.complete(str(self.heldout.by)))
            if self.heldout.unit == "group"
            else withheld.row_ids
        )

    @property
    def columns(self) -> dict[str, Any]:
        """For pointwise.csv."""
        return {"origin": self.timeline.origin, "step": self.timeline.steps} if self.timeline else {}

    @cached_property
    def blocks(self) -> Blocks | None:
        """Blocks that share a withheld unit are not independent, and so make one unit together."""
        joint, withheld = self.heldout.joint, self.withheld
        if joint is None and not withheld.components:
            return None
        if joint is None:
            names, codes = labels.factorize(withheld.row_ids, sort=False)
        elif joint.lower() == "all":
            names, codes = np.array(["all"]), np.zeros(len(withheld.ids), np.intp)
        else:
            names, codes = labels.factorize(withheld.complete(joint, self.heldout.where("joint")), sort=False)
        linked = np.empty(len(names), np.intp)
        linked[codes] = labels.connected(codes, text_codes(self.units))
        first = np.unique(linked, return_index=True)[1]
        return Blocks(
            codes, names, names[first[linked]], {"origin": self.timeline.origin} if self.timeline else {}
        )

    def account(self) -> dict[str, Any]:
        withheld, heldout, training = self.withheld, self.heldout, self.withheld.training
        trained = (
            counted(training.n_records, "record")
            if training.columns
            else "Records that the files do not hold"
        )
        held = counted(len(withheld.ids), "record")
        allowed = f"The training records, and the withheld records' {listing(self.predictors, 30)}"
        allowed = allowed if self.predictors else "The training records"
        if self.timeline:
            trained += f", up to {heldout.time} {self.timeline.origin}" if self.timeline.origin else ""
            held += f", from {heldout.time} {self.units[0]} to {self.units[are_first(self.units)][-1]}"
        elif heldout.unit == "group":
            held += f", of the new {heldout.by} {listing(self.units[are_first(self.units)])}"
        return {
            "training": f"{trained}.",
            "withheld": f"{held}, in {withheld.table.name}.",
            "allowed": f"{allowed}." if self.modelled else "Whatever the stored forecast was made from.",
            "rationale": heldout.rationale,
            "not_verified": self.unverified,
        }


_DUTIES = {
    "observation": "used no withheld outcome",
    "group": "drew new effects for the new groups, and used no withheld outcome",
    "future": "used no withheld outcome, and no predictor that was unknown at the origin",
}
