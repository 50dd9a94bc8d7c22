"""The sentences at the top of a report, against the numbers that they stand for."""

import shutil
import subprocess

import numpy as np
import pytest

import yrep
from fits import SAMPLES, fit_of
from yrep.figures.words import numbers, prose
from yrep.language.spelling import as_markdown
from yrep.pages import calibration, summary
from yrep.pages.blocks import Items
from yrep.pages.tables import listings
from yrep.results.extremes import is_extreme, rank


def leads(result, kind="findings", part=summary.standing_out):
    blocks = [each for each in part({"out": result}) if isinstance(each, Items) and each.kind == kind]
    return [item.lead for block in blocks for item in block.items]


def checked(rng, y, n_rep=300, statistics=("median",)):
    return yrep.posterior(fit_of(y, rng.normal(size=(n_rep, len(y)))), statistics=statistics, pointwise=True)


def test_wide_intervals_are_a_finding_only_where_the_data_were_not_fitted():
    posterior = yrep.posterior(SAMPLES / "newcomb.nc", statistics=["max"], pointwise=True)
    assert [each.split(" is ")[0] for each in leads(posterior)] == ["The statistic max"]
    (expected,) = calibration.expected(posterior.fits[0])
    assert "need not be a misfit" in expected.detail and expected.item().lead in leads(posterior, "cautions")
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
    said = leads(result, "cautions", summary.cautions)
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
