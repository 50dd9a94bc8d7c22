import numpy as np
import pytest
from scipy import stats

import yrep
from fits import close, refused
from yrep.results.result import FitResult, Result
from yrep.results.table import Table
from yrep.scoring.totals import SCORE_COLUMNS, score_rows
from yrep_cli.compare_view import render

N = 12
IDS = np.array([f"r{i}" for i in range(N)])
Y = np.linspace(1.1, 40.7, N)
GROUPS = np.repeat(list("abcd"), 3)
A, B = np.random.default_rng(1).normal(-2, 1, (2, N)) - [[0], [1]]


def scored(name, log=A, *, more=(), order=None, scoring=None, reference="forecasts", **columns):
    """A result as `loo` and `heldout` give it. `more` has the rows of blocks, or of another outcome."""
    known = {"fit": name, "variable": "y", "scope": "pointwise"}
    records = Table.of_columns(known | {"id": IDS, "unit": IDS, "observed": Y, "log": log} | columns)
    records = records if order is None else records.take(order)
    pointwise = Table.stacked([records, *(Table.of_columns(known | each) for each in more)])
    scoring = {
        **dict.fromkeys(("by", "time", "horizon", "joint", "scale")),
        **{
            "method": "heldout",
            "unit": "observation",
            "level": 0.9,
            "recording": [],
            "log": {"y": "density"},
        },
        **(scoring or {}),
    }
    scores = Table(list(SCORE_COLUMNS), score_rows(pointwise, scoring["unit"], {}, {}))
    tables = {"pointwise": pointwise, "scores": scores}
    chains = np.zeros(1000, np.intp)
    return Result(
        [FitResult(name, reference, {"scoring": scoring}, True, chains, {}, [], [], None, [], [], tables)]
    )


def test_differences_are_paired_by_id_and_follow_each_scores_direction(rng):
    losses = rng.gamma(2, size=(2, N)) + np.array([[1], [0]])
    result = yrep.compare(
        scored("b", B, crps=losses[1], order=rng.permutation(N)), scored("a", crps=losses[0])
    )
    best, worse, least, more = result.compare
    assert result.compare.column("fit") == ["a", "b", "b", "a"]
    assert (best["diff"], best["se_diff"], best["p_worse"], least["weight"]) == (0, 0, None, None)
    for row, own, other in ((worse, B, A), (more, *losses)):
        t = stats.ttest_rel(own, other).statistic
        close([row["total"], row["diff"]], [own.sum(), (own - other).sum()])
        close([row["diff"] / row["se_diff"], row["p_worse"]], [t, stats.norm.cdf(abs(t))])
    differences = {row["id"]: row["log"] for row in result.pointwise if row["fit"] == "b"}
    close([differences[each] for each in IDS], B - A)


def test_groups_are_the_units_whatever_their_labels():
    def grouped(name, log, labels, joint):
        blocks = {"scope": "joint", "id": labels[::3], "unit": labels[::3], "log": joint}
        return scored(name, log, unit=labels, more=[blocks], scoring={"unit": "group", "joint": name})

    joint = np.array([[-5.0, -6, -7, -4], [-9, -6.5, -7, -3]])
    rows = yrep.compare(grouped("a", A, GROUPS, joint[0]), grouped("b", B, GROUPS[::-1], joint[1])).compare
    assert rows.column("scope") == ["pointwise"] * 2 + ["joint"] * 2
    close(rows[1]["se_diff"], 4 * stats.sem((B - A).reshape(4, 3).sum(axis=1)))
    close(rows[3]["se_diff"], 4 * stats.sem(joint[1] - joint[0]))
    assert "few units (4" in rows[3]["note"] and "under 4" in rows[3]["note"]
    assert "under 4" not in rows[1]["note"]


def test_labels_that_recur_are_paired_in_turn():
    result = yrep.compare(scored("a", id=GROUPS), scored("b", B, id=GROUPS))
    close(result.pointwise.column("log")[N:], B - A)


def test_an_outcome_may_have_another_name_and_single_precision():
    observed = np.exp(np.log(Y).astype(np.float32).astype(float))
    logs = scored(
        "b", B, variable="log_y", observed=observed, scoring={"scale": "exp(y)", "log": {"log_y": "density"}}
    )
    close(yrep.compare(scored("a"), logs).compare[1]["diff"], (B - A).sum())
    yrep.compare(scored("a"), scored("b", observed=Y.astype(np.float32)))


def test_several_outcomes_are_added_within_their_units():
    def two(name, log, second):
        return scored(
            name, log, more=[{"variable": second, "id": IDS, "unit": IDS, "observed": -Y, "log": log / 2}]
        )

    row = yrep.compare(two("a", A, "z"), two("b", B, "w")).compare[1]
    close([row["diff"], row["se_diff"]], [1.5 * (B - A).sum(), 1.5 * N * stats.sem(B - A)])
    with refused("outcomes differ: y, z in a, and y in b"):
        yrep.compare(two("a", A, "z"), scored("b"))


def changed(values, value, at=3):
    values = np.array(values, object)
    values[at] = value
    return values.tolist()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"id": changed(IDS, "new")}, r"only a has record r3, and only b has record new"),
        ({"order": range(N - 1)}, r"only a has record r11"),
        ({"id": list(map(str, range(N)))}, "different records"),
        ({"observed": changed(Y, Y[3] * (1 + 1e-6))}, r"values differ for record r3"),
        ({"observed": Y[::-1]}, "another order"),
        ({"observed": np.log(Y)}, "scale"),
        ({"log": changed(B, None)}, r"b has no log score for record r3"),
        ({"unit": GROUPS}, "group the records differently"),
        ({"fold": GROUPS}, "the fold differs"),
        ({"scoring": {"unit": "group"}}, "observation in a, and group in b"),
        ({"scoring": {"method": "loo"}}, "heldout in a, and loo in b"),
        ({"scoring": {"log": {"y": "mass"}}}, "log densities in a, and log probabilities in b"),
        (
            {"scoring": {"recording": [{"censor": {"upper": "50"}}]}},
            "none in a, and .censor: upper: 50. in b",
        ),
        ({"scoring": {"level": 0.5}, "interval": Y}, "level of the interval"),
        ({"log": None, "crps": Y}, "share no score"),
    ],
)
def test_refusals(other, message):
    with refused(message):
        yrep.compare(scored("a", interval=Y), scored("b", **other))


def test_large_values_are_not_taken_for_one_another():
    with refused("values differ"):
        yrep.compare(scored("a", observed=1e9 + Y), scored("b", observed=1e9 + Y[::-1]))


def test_fits_of_the_same_data_pair_by_position_if_one_has_no_labels():
    loo, positions = {"method": "loo"}, list(map(str, range(N)))
    result = yrep.compare(scored("a", scoring=loo), scored("b", B, id=positions, unit=positions, scoring=loo))
    assert "paired by position" in result.compare[1]["note"]
    with refused("different records"):
        yrep.compare(scored("a", scoring=loo), scored("b", id=positions, observed=Y[::-1], scoring=loo))


def test_a_rounded_model_meets_a_model_of_counts():
    def counts(name, kind, *steps):
        return scored(name, observed=Y.round(), scoring={"log": {"y": kind}, "recording": list(steps)})

    assert (
        "not verified"
        not in yrep.compare(counts("a", "mass"), counts("b", "mass", {"round": "1.0"})).compare[0]["note"]
    )
    assert "not verified" in yrep.compare(counts("a", "unknown"), counts("b", "mass")).compare[0]["note"]
    with refused("recording steps differ"):
        yrep.compare(counts("a", "mass", {"round": "2"}), counts("b", "mass", {"round": "1"}))


def test_cautions_are_carried():
    result = yrep.compare(
        scored("a", pareto_k=changed([0.1] * N, 0.9), crps=Y),
        scored("b", B, observed=None, reference="a fit of one draw, a plug-in"),
    )
    best, worse = result.compare.column("note")
    assert "Pareto k is above 0.7 for record r3" in best and "plug-in" not in best
    assert all(text in worse for text in ("the best, a, has a high Pareto k", "plug-in", "b has no observed"))
    assert "crps" in result.fits[0].notes[0]


def test_impossible_records_ties_and_one_unit():
    result = yrep.compare(scored("c", changed(A, -np.inf)), scored("a"), scored("a"))
    assert [(row["fit"], row["diff"], row["se_diff"], row["p_worse"]) for row in result.compare] == [
        ("a", 0, 0, None),
        ("a (2)", 0, 0, None),
        ("c", -np.inf, None, None),
    ]
    assert result.compare.column("weight") == [0.5, 0.5, 0]
    assert "-inf" in render(result)
    assert yrep.compare(*[scored("c", changed(A, -np.inf))] * 2).compare.column("diff") == [None, None]
    one = yrep.compare(scored("a", unit="all"), scored("b" * 99, B, unit="all"))
    assert one.compare.column("se_diff") == [None, None]
    assert max(map(len, render(one).splitlines())) <= 80
