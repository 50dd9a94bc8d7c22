import numpy as np
import pytest
from scipy import stats

import yrep
from fits import check, close, fit_of, refused, sides
from models import bare_fit, near, simulate

NORMAL, MODEL = stats.norm(1, 2), "y ~ normal(m, 2)"
EVENT = {"censor": {"event": "seen"}}
# Every replicate is at its limit.
ENDLESS = "y ~ normal(100 * m, 1)"


def fit_to(y, **options):
    return bare_fit(np.array(y, float), {"m": 1}, **options)


def assert_reproduced(data, steps, model="y ~ exponential(rate)"):
    spec = {"model": model, "recording": steps, "parameters": {"rate": 1}}
    result = yrep.fixed(spec=spec, data=data, statistics=["share=mean(censored)", "mean"], n_rep=20)
    for name in ("share", "mean"):
        assert result["replicated"][name].mean() == pytest.approx(result["observed"][name], abs=0.015)


def with_ties(meaning):
    return {"censor": {"event": "seen", "ties": meaning}}


def test_limits_come_from_the_reverse_kaplan_meier_estimate():
    # At 2, the event leaves first, so one of three is censored; then one of two; the rest goes to 5.
    times, seen = [1, 2, 2, 3, 5, 7, 8], [1, 1, 0, 0, 1, 0, 0]
    fit = fit_to(times, data={"seen": seen, "arm": [0] * 5 + [1] * 2})
    steps = [{"censor": {"event": "seen", "by": "arm"}}]
    limits = simulate(fit, "y ~ normal(100 * m, 1)", recording=steps)
    near(limits[:, [0]] == [2, 3, 5], [1 / 3, 1 / 3, 1 / 3])
    near(limits[:, [6]] == [7, 8], [0.5, 0.5])
    assert sides(fit, "km(y, 4)", model=MODEL, recording=steps)[0] == pytest.approx(5 / 7)
    close(
        sides(fit, "sum(logpdf(y), where=arm == 1)", model=MODEL, recording=steps)[0],
        NORMAL.logsf([7, 8]).sum(),
    )


@pytest.mark.parametrize("end", [np.inf, 1.5])
@pytest.mark.parametrize("mode", ["round", "floor", "ceil"])
def test_times_that_were_censored_and_then_coarsely_rounded(rng, mode, end):
    life, limit = rng.exponential(size=20_000), rng.exponential(size=20_000).clip(max=end)
    data = {"y": getattr(np, mode)(2 * np.minimum(life, limit)) / 2, "seen": life <= limit}
    steps = [{"censor": {"event": "seen", "ties": "either"}}, {mode: 0.5}]
    spec = {"model": "y ~ exponential(rate)", "recording": steps}
    options = {"data": data, "statistics": ["share=mean(censored)", "mean"], "n_rep": 40}
    result = yrep.fixed(spec={**spec, "parameters": {"rate": 1}}, **options, pointwise=True)
    for name in ("share", "mean"):
        assert result["replicated"][name].mean() == pytest.approx(result["observed"][name], abs=0.012)
    assert np.mean(result.pointwise.column("pit")) == pytest.approx(0.5, abs=0.012)
    fitted = yrep.bootstrap(
        spec={**spec, "fit": "mle"}, data=data, statistics=["r=mean(rate + 0 * y)"], n_rep=1
    )
    assert fitted["observed"]["r"] == pytest.approx(1, abs=0.04)


def test_a_record_at_a_known_limit_is_not_censored_again_by_event():
    fit = fit_to([0.5, 1, 2, 4], data={"seen": [1, 0, 0, 1], "top": [9, 9, 2, 9]})
    steps = [{"censor": {"upper": "top"}}, {"censor": {"event": "seen"}}]
    close(sides(fit, "sum(logpdf(y))", model="y ~ exponential(1)", recording=steps)[0], -7.5)
    limits = simulate(fit, "y ~ normal(100 * m, 1)", recording=steps)
    near(limits[:, [0]] == [1, 2, 4], [1 / 3, 0, 2 / 3])


def test_groups_that_are_censored_differently_must_be_strata(rng):
    arm, life = np.arange(200) % 2, rng.exponential(size=200)
    limit = rng.exponential(np.where(arm, 0.2, 5))
    fit = fit_to(
        np.minimum(life, limit), data={"seen": life < limit, "arm": arm, "other": np.arange(200) // 50}
    )
    model = "y ~ exponential(m)"
    with refused("censoring plainly differs over arm"):
        check(fit, "mean(y, by=arm)", model=model, recording=[{"censor": {"event": "seen"}}])
    assert (
        len(check(fit, "mean(y, by=other)", model=model, recording=[{"censor": {"event": "seen"}}]).pvalues)
        == 4
    )
    rows = check(
        fit, "mean(y, by=arm)", model=model, recording=[{"censor": {"event": "seen", "by": "arm"}}]
    ).pvalues
    assert min(each["p_two_sided"] for each in rows) > 0.01


def test_many_limits_follow_scipys_estimate(rng):
    times, seen = rng.exponential(size=400), rng.random(400) < 0.4
    limits = simulate(fit_to(times, data={"seen": seen}), ENDLESS, 200, recording=[EVENT]).reshape(-1, 1)
    grid = np.sort(times)[20:-1:20]
    near(limits > grid, stats.ecdf(stats.CensoredData.right_censored(times, seen)).sf.evaluate(grid))


def test_coarse_times_must_say_what_a_tie_means(rng):
    life, last = np.ceil(2 * rng.exponential(size=(2, 20_000))) / 2
    data, ceil = {"y": np.minimum(life, last), "seen": life <= last}, {"ceil": 0.5}
    for steps in ([EVENT], [EVENT, ceil], [ceil, EVENT]):
        with refused("(?s)so coarse.*`ties: either`.*`ties: seen`"):
            assert_reproduced(data, steps)
    for steps in ([with_ties("seen"), ceil], [ceil, with_ties("either")], [with_ties("either")]):
        with refused("does not suit the order"):
            assert_reproduced(data, steps)
    with refused("expected `seen` or `either`"):
        assert_reproduced(data, [with_ties("first")])
    assert_reproduced(data, [ceil, with_ties("seen")])


def test_the_event_of_a_discrete_family_is_seen_at_its_limit(rng):
    life, last = rng.geometric(0.5, size=(2, 20_000))
    assert_reproduced({"y": np.minimum(life, last), "seen": life <= last}, [EVENT], "y ~ geometric(rate / 2)")


def test_a_limit_is_drawn_from_those_at_risk_after_the_records_entry():
    # At 2, one of two is censored; at 4 the only one; at 6 one of two, and the rest goes to 7.
    fit = fit_to([2, 4, 6, 7], data={"seen": [0, 0, 0, 1], "entry": [0, 1, 5, 4.5]})
    limits = simulate(fit, ENDLESS, recording=[{"truncate": "y > entry"}, EVENT])
    near(limits[:, [0]] == [2, 4, 6, 7], [0.5, 0.5, 0, 0])
    near(limits[:, [2]] == [2, 4, 6, 7], [0, 0, 0.5, 0.5])


def test_delayed_entry(rng):
    entry, (life, end) = rng.integers(0, 60, 20_000), rng.exponential(size=(2, 20_000))
    data = {"y": entry + np.minimum(life, end), "seen": life < end, "entry": entry}
    entering = {"truncate": "y > entry"}
    assert_reproduced(data, [entering, EVENT])
    assert_reproduced(
        data | {"y": np.floor(4 * data["y"]) / 4}, [entering, with_ties("either"), {"floor": 0.25}]
    )
    with refused("y > entry, with a column"):
        assert_reproduced(data, [{"truncate": "y - entry > 0"}, EVENT])


def test_groups_that_enter_late_are_not_censored_differently(rng):
    entry, (life, end) = rng.uniform(0, 3, 600), rng.exponential(size=(2, 600))
    fit = fit_to(
        entry + np.minimum(life, end), data={"seen": life < end, "entry": entry, "late": entry > 1.5}
    )
    spec = {"model": "y ~ exponential(m)", "recording": [{"truncate": "y > entry"}, EVENT], "n_rep": 200}
    assert min(each["p_two_sided"] for each in check(fit, "mean(y, by=late)", **spec).pvalues) > 0.01


def test_weights_count_in_the_estimate_for_stored_replicates():
    fit = fit_of([1.0, 2], 100 + np.arange(8000.0).reshape(-1, 2), data={"seen": [0, 0], "w": [3, 1]})
    near(sides(fit, "mean(y == 1)", recording=[EVENT], replicates_are="latent", weights="w")[1], 0.75)


@pytest.mark.parametrize("step", [{"report": "12 * y"}, {"truncate": "y > 0"}, {"select": "y > 0"}])
def test_a_step_that_uses_the_value_cannot_follow_the_limits(step):
    population = {"population": 2} if "select" in step else {}
    with refused("cannot follow censoring by `event`"):
        check(
            fit_to([1, 2]),
            "mean",
            model=MODEL,
            recording=[{"censor": {"event": "y < 2"}}, step],
            **population,
        )
