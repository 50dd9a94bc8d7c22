"""The passes over an outcome's replicates that give its summaries, its scores and their Monte Carlo error."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from yrep.checks.ensemble import Ensemble, row_dot
from yrep.checks.pointwise import Summaries
from yrep.checks.predictions import Predictions
from yrep.checks.shared_uncertainty import SharedUncertainty
from yrep.engine.blocks import default_jobs, run_length
from yrep.engine.threads import map_blocks
from yrep.errors import YrepError
from yrep.inputs.by_record import ByRecord, RandomAccess, map_records, span
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.scoring.choice import kind_of, uneven_codes
from yrep.scoring.joint import piece_height
from yrep.scoring.scale import Scale
from yrep.scoring.scores import Score
from yrep.scoring.totals import Key
from yrep.spec.spec import Spec

# The Monte Carlo error is by batch means: the draws are cut into runs, and each run scores every record.
_BATCHES, _SHORTEST_BATCH = 20, 5


@dataclass(frozen=True)
class Weighting:
    """`weigh(records, *values)` gives the importance weights of a range of records as (records, draws),
    from their values in each of `sources`. The records of a block must share their weights."""

    weigh: Callable[..., Floats]
    sources: Sequence[ByRecord] = ()

    def of_record(self, at: int) -> Floats:
        records = range(at, at + 1)
        return np.asarray(self.weigh(records, *(source.read(records) for source in self.sources))[0])


class Scorer:
    def __init__(
        self,
        predictions: Predictions,
        units: Array,
        spec: Spec,
        jobs: int | None,
        weighting: Weighting | None,
        fold: str,
    ) -> None:
        self._predictions, self._spec, self._jobs, self._weighting = predictions, spec, jobs, weighting
        self._present = predictions.present
        if predictions.observed is None or not self._present.any():
            raise YrepError(
                f"no value of `{predictions.variable}` is there to score", "Give the observed data."
            )
        self._scale = Scale(spec.scale, predictions) if spec.scale else None
        self._observed = self._scale.observed if self._scale else predictions.observed
        self._summaries = Summaries(predictions, spec.seed, fold)
        n_draws = predictions.replicates.n_draws if predictions.replicates else 0
        self._n_batches = min(_BATCHES, n_draws // _SHORTEST_BATCH)
        # Weighted draws stand for another fit for each unit.
        self._shared = SharedUncertainty(units, self._present, n_draws) if n_draws and not weighting else None
        self.kind = kind_of(predictions, self._observed, self._scale)
        self.codes = uneven_codes(predictions)
        self.mcse: dict[Key, float | None] = {}

    def columns(self) -> dict[str, Any]:
        columns = self._summaries.columns()
        if self._shared:
            columns["unit_correlation"] = np.full(len(self._present), self._shared.correlation())
        if self._scale:
            flipped = np.minimum(1 - columns["pit"], np.nextafter(1, 0))
            columns |= {
                "observed": self._observed,
                "pit": np.where(self._scale.falling, flipped, columns["pit"]),
            }
        return columns

    def convention(self, has_density: Mask | bool | None) -> tuple[str, Floats]:
        """What the log scores are of, and the log Jacobian of each record."""
        if has_density is None and self._scale:
            assert self._predictions.observed is not None
            has_density = kind_of(self._predictions, self._predictions.observed, None) == "continuous values"
            if not has_density and not self._predictions.replicates:
                raise YrepError(
                    f"`{self._predictions.variable}` is whole numbers, so its log-likelihood may be a density, "
                    "which `scale` changes, or a probability, which it does not",
                    "Give the `model:`.",
                    where=self._spec.where("scale"),
                )
        if has_density is None:
            return "unknown", np.zeros(len(self._present))
        dense = np.broadcast_to(has_density, self._present.shape)[self._present]
        jacobian = self._scale.log_jacobian(has_density) if self._scale else np.zeros(len(self._present))
        return "density" if dense.all() else "mixed" if dense.any() else "mass", jacobian

    def records(self, scores: Sequence[Score]) -> dict[str, Floats]:
        """Fills the summaries too."""
        predictions, weighting = self._predictions, self._weighting
        if not predictions.replicates:
            return {}
        values = {score.name: np.empty(len(self._present)) for score in scores}
        jumps = {score.name: np.zeros(len(self._present)) for score in scores}
        own = [source for source in (predictions.uncensored, predictions.replicates) if source]

        def task(records: range, *read: Floats) -> list[Floats]:
            weights = weighting.weigh(records, *read[len(own) :]) if weighting else None
            with np.errstate(all="ignore"):
                ensemble = self._summarised(records, read[: len(own)], weights)
                observed = self._observed[span(records)]
                for score in scores:
                    found = self._score(score, ensemble, observed)
                    unbounded = np.isnan(found) & ~(ensemble.finite & np.isfinite(observed))
                    values[score.name][span(records)] = np.where(unbounded, np.inf, found)
                    if score.of_quantiles:
                        # A quantile of counts may be at a jump, where its error does not shrink with the draws.
                        wide, narrow = (self._score(score, ensemble.widened(n), observed) for n in (1, -1))
                        jumps[score.name][span(records)] = (wide - narrow) / 2
                return self._deviations(scores, ensemble, span(records))

        deviations = map_records(task, [*own, *(weighting.sources if weighting else ())], self._jobs)
        if scores:
            self._refuse_undefined()
        for i, score in enumerate(scores):
            if (bad := np.isnan(values[score.name]) & self._present).any():
                raise YrepError(
                    f"`{score.name}` is undefined for {predictions.named(bad)}, whose replicates do not vary",
                    "Use `crps`, or more replicates.",
                )
            values[score.name][~self._present] = np.nan
            least = float(np.sqrt(np.square(jumps[score.name][self._present]).sum()))
            self._set_error(score, "pointwise", [each[i] for each in deviations if each], least)
        return values

    def _summarised(self, records: range, read: Sequence[Floats], weights: Floats | None) -> Ensemble:
        """The ensemble to score, which is the last of those that were read."""
        ensembles = [self._predictions.ensemble(draws, weights) for draws in read]
        self._summaries.add_pit(records, ensembles[0])
        if self._shared:
            self._shared.add(span(records), ensembles[0])
        if scale := self._scale:
            positions = np.arange(records.start, records.stop)
            scale.check(positions, ensembles[0])
            ensembles = [Ensemble(scale(positions, each.draws), each.weights) for each in ensembles]
        self._summaries.add_moments(records, ensembles[0])
        return ensembles[-1]

    def _score(self, score: Score, ensemble: Ensemble, observed: Floats) -> Floats:
        assert score.of_records
        if score.name == "ranked_probability" and (codes := self.codes) is not None:
            ranks = np.arange(len(codes))
            ensemble = Ensemble(np.interp(ensemble.draws, codes, ranks), ensemble.weights, ensemble.exact)
            observed = np.interp(observed, codes, ranks)
        values = score.of_records(ensemble, observed, self._spec.heldout.level)
        return values / 2 if score.name == "brier" and self.kind == "two categories" else values

    def _deviations(self, scores: Sequence[Score], ensemble: Ensemble, at: slice) -> list[Floats]:
        """For each score, how far each batch of draws pulls the total of these records."""
        if self._n_batches < 2 or not scores:
            return []
        batches, shares = ensemble.batches(self._n_batches)
        observed, present, result = self._observed[at], self._present[at], []
        for score in scores:
            values = self._score(score, batches, observed.repeat(self._n_batches)).reshape(shares.shape)
            values[shares == 0] = 0
            result.append((shares * (values - row_dot(values, shares)[:, None]))[present].sum(axis=0))
        return result

    def _set_error(self, score: Score, scope: str, deviations: Sequence[Floats], least: float = 0) -> None:
        error = np.nan
        if self._n_batches >= 2:
            with np.errstate(all="ignore"):
                error = np.maximum(least, np.sqrt(self._n_batches * np.sum(deviations, axis=0).var(ddof=1)))
        self.mcse[self._predictions.variable, score.name, scope] = (
            float(error) if np.isfinite(error) else None
        )

    def _refuse_undefined(self) -> None:
        if (bad := self._summaries.undefined & self._present).any():
            why = "are never selected" if self._predictions.selective else "are NaN in some draws"
            raise YrepError(
                f"the replicates of {self._predictions.named(bad)} {why}",
                "Mend the forecast there: a total without them would not be comparable.",
            )

    def blocks(self, scores: Sequence[Score], members: Sequence[Ints]) -> dict[str, Floats]:
        """`members` has the records of each block that are not missing."""
        source = self._predictions.replicates
        if not scores or not source:
            return {}
        self._refuse_undefined()
        ordered = sorted((i for i, each in enumerate(members) if len(each)), key=lambda i: members[i][0])
        access = RandomAccess(source, np.concatenate([members[i] for i in ordered]), self._jobs)
        height = piece_height(source.n_draws)
        values = {score.name: np.full(len(members), np.nan) for score in scores}
        count = max(1, self._n_batches)
        deviations = np.zeros((len(scores), len(members), count))

        def pieces(records: Ints, weights: Floats) -> Iterator[Floats]:
            for at in (records[start : start + height] for start in range(0, len(records), height)):
                draws = access.read(at)
                draws = self._scale(at, draws) if self._scale else draws
                yield draws if weights.all() else np.where(weights > 0, draws, 0)

        def task(block: int) -> None:
            records = members[block]
            weights = (
                self._weighting.of_record(int(records[0])) if self._weighting else np.ones(source.n_draws)
            )
            weights = weights / weights.sum()
            for i, score in enumerate(scores):
                assert score.of_blocks
                with np.errstate(all="ignore"):
                    value, influence = score.of_blocks(
                        pieces(records, weights), self._observed[records], weights
                    )
                    pulls = weights * (influence - row_dot(influence, weights))
                    deviations[i, block] = pulls[: len(pulls) // count * count].reshape(count, -1).sum(axis=1)
                # With NaN refused, only infinities leave it undefined.
                values[score.name][block] = np.inf if np.isnan(value) else value

        largest = source.n_draws * max(map(len, members)) if "variogram" in values else 0
        jobs = self._jobs or default_jobs(0, source.band_bytes + 16 * largest)
        # A worker goes through a band of the source before it takes another.
        run = run_length(
            [range(len(members[i])) for i in ordered], source.band if source.band_bytes else 0, jobs
        )
        map_blocks(task, ordered, lambda block, nothing: None, jobs, run)
        for score, each in zip(scores, deviations, strict=True):
            self._set_error(score, "joint", list(each))
        return values
