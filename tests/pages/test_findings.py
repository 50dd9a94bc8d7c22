"""The sentences at the top of a report, against the numbers that they stand for."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import yrep
from fits import SAMPLES, fit_of
from yrep.figures.subjects import Subject
from yrep.figures.words import numbers, prose, told_apart
from yrep.language.spelling import as_markdown
from yrep.pages import predictors, summary
from yrep.pages.blocks import Items
from yrep.pages.tables import listings
from yrep.results.extremes import is_extreme, rank


def items(result, kind):
    results = {"out": result}
    blocks = [*summary.standing_out(results, summary.findings_by_fit(results)), *summary.cautions(results)]
    return [item for each in blocks if isinstance(each, Items) and each.kind == kind for item in each.items]


def leads(result, kind="findings"):
    return [item.lead for item in items(result, kind)]


def checked(rng, y, n_rep=300, statistics=("median",)):
    return yrep.posterior(fit_of(y, rng.normal(size=(n_rep, len(y)))), statistics=statistics, pointwise=True)


def test_wide_intervals_are_a_finding_only_where_the_data_were_not_fitted():
    posterior = yrep.posterior(SAMPLES / "newcomb.nc", statistics=["max"], pointwise=True)
    assert [each.split(" is ")[0] for each in leads(posterior)] == ["The statistic max"]
    (expected,) = items(posterior, "cautions")
    assert "need not be a misfit" in expected.detail
    assert "are too wide" in " ".join(leads(yrep.loo(SAMPLES / "newcomb.nc")))


def test_narrow_posterior_intervals_are_a_finding_even_beside_wide_ones(rng):
    y = np.r_[rng.normal(0, 0.1, 340), np.tile([-6, 6], 30)]
    assert any("miss too often: they hold 85%" in each for each in leads(checked(rng, y)))


@pytest.mark.parametrize(("shift", "side"), [(0.4, "upper"), (-0.4, "lower")])
def test_a_bias_is_named_with_its_side(rng, shift, side):
    result = checked(rng, rng.normal(shift, 0.5, 200))
    share = np.mean(np.sign(np.array(result.pointwise.column("pit")) - 0.5) == np.sign(shift))
    assert any(f"{share:.0%} of the records of y fall in the {side} half" in each for each in leads(result))


def test_one_record_is_one_finding(rng):
    result = yrep.posterior(fit_of([9.5], rng.normal(size=(300, 1))))
    assert leads(result) == ["The statistic mean is above that of all 300 replicates."]


def test_cautions_are_few_and_say_when_replicates_are(rng):
    replicates = rng.normal(size=(9, 3))
    replicates[0] = np.inf, -np.inf, 0
    result = yrep.posterior(fit_of([0.5, 1, 2], replicates), statistics=["mean", "sum"])
    said = leads(result, "cautions")
    assert "Caution: mean, sum are undefined in 1 replicate." in said and "only 9 replicates" in " ".join(
        said
    )


def test_notes_have_no_backticks_and_labels_keep_theirs(rng):
    notes = " ".join(n for each in listings(checked(rng, rng.normal(size=9)), 60) for n in each.notes)
    assert "“loo”" in notes and "`" not in notes
    assert prose("a`b`c has no `x: y`.") == "a`b`c has no “x: y”."


def test_numbers_resolve_the_range_that_they_span():
    assert numbers(581.86, 580.93, 583.71) == ["581.9", "580.9", "583.7"]
    assert numbers(0.1 + 0.2, 0.3, 0.3) == ["0.3"] * 3
    assert numbers(1e308, -1e308, np.inf) == ["1e308", "−1e308", "infinity"]


def test_rounding_marks_no_row_and_a_centre_of_zero_is_a_centre():
    assert not is_extreme({"p_two_sided": 0.15 - 0.1})
    near, far = ({"p_two_sided": 0, "observed": x, "rep_mean": 0, "rep_sd": 1} for x in (5, 9))
    assert rank(far) < rank(near)


@pytest.mark.skipif(not shutil.which("pandoc"), reason="needs pandoc")
@pytest.mark.parametrize("dialect", ["markdown", "gfm"])
def test_pandoc_leaves_labels_as_they_are(dialect):
    labels = ["it's 'q' a...b -- c", "$x^2$ ~s~ @k :smile:", "1) <b>*a*</b> [l](u)", "(i) `c` www.a.org 東京"]
    command = ["pandoc", "--from", dialect, "--to", "plain"]
    text = "\n\n".join(map(as_markdown, labels))
    shown = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    assert shown.strip().split("\n\n") == labels


def test_labels_without_an_order_have_no_intervals_or_sides():
    spec = {"model": "y ~ categorical(p)", "parameters": {"p": [0.4, 0.4, 0.2]}}
    data = {"y": ["red"] * 50 + ["blue", "green"] * 5}
    result = yrep.fixed(data=data, spec=spec, statistics=["n_unique"], pointwise=True)
    assert leads(result) == ["The records of y do not fall evenly through their predictive distributions."]


def along(y, replicates, **columns):
    result = yrep.posterior(fit_of(y, replicates, data=columns), statistics=["mean"])
    return [lead for lead in leads(result) if lead.startswith("Where")]


def test_a_misfit_along_a_predictor_is_a_finding(rng):
    x, noise = np.arange(400), rng.normal(size=(201, 400))
    other, group = rng.normal(size=400), np.array(list("abcd"))[x % 4]
    bump = ((x >= 120) & (x < 200)) * 1.5
    assert along(noise[0] + bump, noise[1:], x=x, z=other) == [
        "Where x is 120 to 199, y lies above its predictions."
    ]
    assert along(noise[0] * np.where(group == "c", 3, 1), noise[1:], g=group, z=other) == [
        "Where g is c, y varies more than its predictions."
    ]
    events = rng.random((201, 400)) < 0.7
    assert along(events[0] & (x >= 80), events[1:], x=x) == [
        "Where x is 0 to 79, y lies below its predictions."
    ]


def shrunk(rng, x):
    """An effect for each record, fitted closely where x is low and hardly at all where it is high."""
    sd = np.exp(x / 100 - 2)
    y, weight = rng.normal(0, np.hypot(1, sd)), 1 / (1 + sd**2)
    return np.vstack([y, rng.normal(weight * y, np.sqrt(1 - weight + sd**2), (60, len(x)))])


def rounded(rng, x):
    tenths = np.round(rng.normal(np.where(x < 200, 3, 5), 0.2, (61, len(x))))
    return np.vstack([tenths[0] / 10, tenths[1:] * 0.1])


NOT_ALONG = {
    "independent": lambda rng, x: rng.normal(x, size=(61, len(x))),
    "random walks": lambda rng, x: rng.normal(size=(61, len(x))).cumsum(axis=1),
    "new groups": lambda rng, x: rng.normal(size=(21, 4)).repeat(100, 1) + rng.normal(size=(21, len(x))),
    "rare events": lambda rng, x: rng.poisson(x / 4000, (61, len(x))),
    "shrunk": shrunk,
    "rounded": rounded,
    "wrong everywhere": lambda rng, x: np.vstack([rng.normal(1, 3, len(x)), rng.normal(size=(60, len(x)))]),
}


@pytest.mark.parametrize("name", NOT_ALONG)
def test_chance_is_no_misfit_along_a_predictor(rng, name):
    x = np.arange(400)
    result = yrep.posterior(fit_of(x, np.zeros((2, 400)), data={"x": x / 2, "z": rng.normal(size=400)}))
    (fit,), alarms = result.fits, 0
    for _ in range(100):
        sides = NOT_ALONG[name](rng, x).astype(float)
        examples = replace(fit.examples[0], observed=sides[0], replicates=sides[1:])
        alarms += any(predictors.findings(Subject(result, replace(fit, examples=[examples]), "y"), 1))
    assert alarms <= 2


def test_skewed_effects_of_new_groups_are_no_misfit_among_few_examples(rng):
    g = np.arange(1000) // 200
    result = yrep.posterior(fit_of(g, np.zeros((2, 1000)), data={"g": np.array(list("abcde"))[g]}))
    (fit,), alarms = result.fits, 0
    for _ in range(300):
        sides = rng.normal(rng.gamma(0.1, 1.5, (21, 5))[:, g])
        examples = replace(fit.examples[0], observed=sides[0], replicates=sides[1:])
        alarms += any(predictors.findings(Subject(result, replace(fit, examples=[examples]), "y"), 1))
    assert alarms <= 5


def test_the_error_of_a_plug_in_forecast_is_not_blamed_on_the_model(tmp_path):
    """A true line, whose slope is estimated from 40 records and carried 200 steps on."""
    table = pd.DataFrame({"t": np.arange(240), "y": np.random.default_rng(5).normal(size=240)})
    (tmp_path / "1").mkdir()
    table[:40].to_csv(tmp_path / "1/train.csv", index=False)
    table[40:].to_csv(tmp_path / "1/test.csv", index=False)
    heldout = {"unit": "future", "time": "t", "horizon": 200}
    spec = {"model": "y ~ normal(a + b * t, 1)", "fit": "mle", "heldout": heldout}
    result = yrep.heldout(folds=tmp_path, spec=spec)
    (found,) = predictors.findings(Subject(result, result.fits[-1], "y"), 1)
    assert found.expected and "plug-in" in found.detail
    # The estimated slope is negative, and the late records are all in the upper tail.
    assert np.polyfit(table.t[:40], table.y[:40], 1)[0] < 0 and "lies above" in found.lead


def test_a_column_that_is_made_from_the_outcome_is_no_predictor(rng):
    sides = rng.normal(size=(101, 300))
    assert along(sides[0], sides[1:], raw=np.exp(sides[0]), high=(sides[0] > 1) * 1) == []


def test_the_tail_of_t_errs_on_the_high_side():
    for n in (19, 200):
        for t in (3, 5, 9):
            assert 1 <= predictors._tail(t, n) / stats.t.sf(t, n) < 1.2


def test_cautions_name_high_pareto_k_and_overflow(rng):
    result = yrep.loo(SAMPLES / "newcomb.nc")
    (high,) = [row["id"] for row in result.pointwise if row["pareto_k"] > 0.7]
    assert f"Pareto k is above 0.7 for record {high}" in leads(result, "cautions")[-1]
    replicates = rng.normal(size=(50, 3))
    replicates[:7, 0] = np.inf
    result = yrep.posterior(fit_of([0.5, 1, 2], replicates), statistics=["max", "min"])
    assert "Caution: max is infinite in 7 replicates." in leads(result, "cautions")


def test_long_labels_are_told_apart():
    labels = [
        f"{town} University Hospital, ward {i}, intensive care" for town in ("Ayr", "Ely") for i in (1, 12)
    ]
    shown = told_apart([*labels, "short", labels[0]], 22)
    assert len(set(shown)) == 5 and max(map(len, shown)) == 22 and shown[4:] == ["short", shown[0]]
