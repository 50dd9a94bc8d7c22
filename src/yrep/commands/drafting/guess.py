"""The model of a fit, guessed from its variables and kept only as far as the fit bears it out."""

from collections.abc import Sequence

from yrep.commands.drafting.laws import ETA, laws
from yrep.commands.drafting.predictors import Inventory, Reading
from yrep.commands.drafting.trial import Verdict, tried
from yrep.commands.drafting.writing import Draft, is_writable, total
from yrep.inputs.finding import Finder, log_likelihood_of
from yrep.inputs.outcomes import Outcome

# Fewer candidates are tried for many records. A limit of time would make the draft depend on the machine.
_MOST_TRIALS, _FEWEST_TRIALS, _RECORDS_TRIED = 40, 3, 400_000
_EFFECTS = " No fit can verify the ~ lines of the effects: compare them with your model before regenerating."
_CHECK = "Compare its terms, family and link with the model that you fitted before you enable it."
_NONE = (
    "No `model:` is drafted, since none of the guesses from the fit's variables agrees with the fit. If you "
    "need one, write it yourself, or give a Bambi formula with --formula."
)

Candidate = tuple[list[str], Reading]


def guessed(outcomes: Sequence[Outcome], finder: Finder, has_replicates: bool) -> Draft | None:
    if not all(is_writable(outcome.name) for outcome in outcomes):
        return None
    found = [_best(each, finder, str(i) * (len(outcomes) > 1)) for i, each in enumerate(outcomes, 1)]
    drafts = [each for each in found if each]
    if len(drafts) < len(outcomes):
        return None
    lines = list(dict.fromkeys(line for (own, _), _ in drafts for line in own))
    effects = list(dict.fromkeys(name for (_, reading), _ in drafts for name in reading.effects))
    verdict = drafts[0][1] if len(drafts) == 1 else tried(lines, outcomes, finder)
    if verdict.failure:
        return Draft((), False, _NONE)
    if not all(outcome.name in verdict.verified for outcome in outcomes):
        return Draft(lines, False, f"A guess at the model, unverified for want of a log-likelihood. {_CHECK}")
    remark = "A draft of the model. Verified: it gives the fit's log-likelihood." + _EFFECTS * bool(effects)
    if has_replicates:
        remark += " The stored replicates do without it; enable it to use `regenerate` or `recording`."
        return Draft(lines, False, remark, effects)
    return Draft(lines, True, remark, effects)


def _best(outcome: Outcome, finder: Finder, suffix: str) -> tuple[Candidate, Verdict] | None:
    """The first candidate that the fit bears out; or else the likeliest that runs, or the likeliest."""
    candidates = _candidates(Inventory(outcome, finder), suffix)
    verifiable = log_likelihood_of(outcome.name, outcome.records.parts, finder.fit, finder.spec)
    most = max(_FEWEST_TRIALS, min(_MOST_TRIALS, _RECORDS_TRIED // outcome.records.size))
    results = []
    for candidate in candidates[:most]:
        verdict = tried(candidate[0], [outcome], finder)
        if outcome.name in verdict.verified or not (verifiable or verdict.failure):
            return candidate, verdict
        results.append((candidate, verdict))
    return results[0] if results else None


def _candidates(inventory: Inventory, suffix: str) -> list[Candidate]:
    names, means = inventory.names, inventory.saved_means()
    eta = names.unused(f"eta{suffix}")
    costed: list[tuple[float, Candidate]] = []
    for reading in [*inventory.predictors(), *means]:
        predictor = total(reading.terms)
        inline = " " not in predictor
        lines = [*reading.lines, *([] if inline else [f"{eta} = {predictor}"])]
        for cost, law in laws(inventory, reading.uses, reading in means):
            line = f"{names.outcome} ~ {law.replace(ETA, predictor if inline else eta)}"
            costed.append((reading.cost + cost, ([*lines, line], reading)))
    costed.sort(key=lambda each: each[0])
    # Terms say more than a saved mean does, so they go first, however likely that is.
    terms = [each for each in costed if each[1][1] not in means]
    ordered = [*terms[:2], *[each for each in costed if each[1][1] in means][:4], *costed]
    return list({tuple(candidate[0]): candidate for _, candidate in ordered}.values())
