"""What the figures draw, read back from their artists."""

import io
import re
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import yrep
from fits import SAMPLES, close, fit_of, refused
from yrep import figures
from yrep.figures.chart import DATA_LINE, FLAGGED, INK
from yrep.figures.subjects import subject_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def checked(tmp_path):
    def check(fit, statistics=("mean",), data=None, pointwise=False, **spec):
        out = tmp_path / "out"
        yrep.posterior(fit, statistics=statistics, data=data, spec=spec, pointwise=pointwise, out=out)
        return out

    return check


def data_line(chart, panel=0):
    lines = chart.axes[panel].lines
    (line,) = [
        each for each in lines if each.get_color() == DATA_LINE["color"] and each.get_marker() == "None"
    ]
    return line.get_xydata()[:-1].T


def points(chart, *colours):
    lines = [each for each in chart.axes[0].lines if each.get_marker() != "None"]
    xy = np.vstack(
        [each.get_xydata() for each in lines if each.get_color() in (colours or (INK, FLAGGED["color"]))]
    )
    return xy[np.lexsort(xy.T[::-1])].T


def bar_heights(chart):
    return chart.axes[0].patches[0].get_path().vertices[2::5, 1]


def test_a_histogram_weights_enumerated_data_sets():
    result = yrep.conditional(spec=SAMPLES / "tea.yaml")
    chart = figures.histogram(result)
    assert isinstance(chart, Figure)
    close(bar_heights(chart), stats.hypergeom(8, 4, 4).pmf(range(5)))
    close(data_line(chart)[0], result["observed"]["hits"])


def test_a_discrepancy_has_its_p_value_above_the_diagonal():
    result = yrep.posterior(SAMPLES / "eight_schools.nc", spec=SAMPLES / "eight_schools.yaml")
    observed, replicated = figures.discrepancy(result, "chi2").axes[0].lines[0].get_xydata().T
    close((replicated >= observed).mean(), result["p_value"]["chi2"])
    with refused("uses no parameters"):
        figures.discrepancy(result, "mean")
    with refused("Did you mean `mean`"):
        figures.histogram(result, "maen")


def test_a_forest_flags_the_extreme_groups(rng, checked):
    y = np.array([0.1, 9, -0.2, 0.3])
    out = checked(fit_of(y, rng.normal(size=(400, 4)), data={"g": list("abcd")}), {"m": "mean(y, by=g)"})
    chart = figures.forest(out)
    close(points(chart, FLAGGED["color"]), [[9], [1]])
    assert chart.axes[0].get_yticklabels()[1].get_text() == "b"


def test_an_ecdf_masks_missing_outcomes_and_counts_weights(rng, checked):
    y, n = np.array([1.5, np.nan, 0.5, 2.5]), np.array([1, 50, 2, 5])
    replicates = rng.normal(size=(50, 4)) + np.array([0, 1000, 0, 0])
    x, share = data_line(figures.ecdf(checked(fit_of(y, replicates, data={"n": n}), weights="n")))
    close(share[::2], stats.ecdf(np.repeat([1.5, 0.5, 2.5], [1, 2, 5])).cdf.evaluate(x[::2]))
    assert x.max() < 10


def test_a_rootogram_loses_no_record(rng, checked):
    y = np.r_[rng.poisson(2, 999), 5000]
    chart = figures.rootogram(checked(fit_of(y, rng.poisson(2, (60, 1000)))))
    at, counts = points(chart)
    close(counts, np.bincount(np.minimum(y, int(at[-1]))))
    assert chart.axes[0].get_xlabel() == f"y (last bar: {at[-1]:.0f} or more)"


def test_bars_name_categories_and_keep_an_empty_one(rng, checked):
    fit = fit_of(np.array(["low", "high", "low"]), rng.integers(0, 3, (50, 3)))
    chart = figures.bars(checked(fit, categories=["low", "middle", "high"]))
    assert [each.get_text() for each in chart.axes[0].get_xticklabels()] == ["low", "middle", "high"]
    close(points(chart)[1], [2, 0, 1])


def test_the_survival_curve_allows_for_censoring(tmp_path):
    out = tmp_path / "out"
    yrep.posterior(SAMPLES / "melanoma.nc", spec=SAMPLES / "melanoma.yaml", out=out, pointwise=True)
    table = np.genfromtxt(SAMPLES / "melanoma.csv", delimiter=",", names=True)
    data = stats.CensoredData.right_censored(table["days"], table["died"] == 0)
    x, share = data_line(figures.survival(out))[:, ::2]
    followed = x <= table["days"].max()
    close(share[followed], stats.ecdf(data).sf.evaluate(x[followed]))
    assert np.isnan(share[~followed]).all()
    # Recorded times are held against recorded times, which end with the follow-up.
    assert figures.intervals(out).axes[0].get_ylim()[1] < 1.1 * table["days"].max()


def test_a_ribbon_follows_time_in_each_series(rng, checked):
    day, site, y = np.tile([3, 1, 2], 2), np.repeat(["b", "a"], 3), np.arange(6) + 0.5
    fit = fit_of(y, rng.normal(3, 3, (50, 6)), data={"day": day, "site": site})
    chart = figures.ribbon(checked(fit, order="day", series="site"))
    assert chart.axes[0].get_title("left") == "site: a"
    close(data_line(chart), [[1, 2, 3], [4.5, 5.5, 3.5]])
    with refused("one record at each time"):
        figures.ribbon(checked(fit), "day")


def test_binned_quantiles_and_residuals_are_those_of_each_bin(rng, checked):
    x, y = np.arange(120) % 2, rng.normal(size=120)
    out = checked(fit_of(y, rng.normal(size=(200, 120)), data={"x": x}), pointwise=True)
    expected = [np.quantile(y[x == each], [0.1, 0.5, 0.9], method="inverted_cdf") for each in (0, 1)]
    close(points(figures.quantile_bands(out))[1], np.ravel(expected))
    z = stats.norm.ppf(yrep.read_result(out).pointwise.column("pit"))
    close(
        points(figures.residuals(out, "x"))[1],
        np.ravel([np.quantile(z[x == k], [0.25, 0.5, 0.75]) for k in (0, 1)]),
    )


def test_calibration_figures_agree_with_the_tables(rng):
    result = yrep.posterior(fit_of(rng.normal(0, 2, 300), rng.normal(size=(400, 300))), pointwise=True)
    chart = figures.pit_ecdf(result)
    grid, difference = data_line(chart)
    close(difference + grid, stats.ecdf(result.pointwise.column("pit")).cdf.evaluate(grid))
    assert "leaves the band" in chart.finding
    close(points(figures.coverage(result))[1] / 100, result.calibration.column("observed")[1:])


def test_noise_in_the_probabilities_raises_no_alarm(rng, checked):
    """With one probability for all, the records' predictions differ only by Monte Carlo error."""
    sides = (rng.random((41, 6000)) < 0.5) * 1
    chart = figures.reliability(checked(fit_of(sides[0], sides[1:])))
    band = chart.axes[0].collections[0].get_paths()[0].vertices
    assert band[:, 0].min() < 0.35 and band[:, 0].max() > 0.65
    middle = band[np.abs(band[:, 0] - 0.6) < 0.02, 1]
    assert middle.min() < 0.52 and middle.max() < 0.57


def test_reliability_shows_overconfidence_at_each_threshold(rng, checked):
    x = np.linspace(-3, 3, 1500)
    y = np.digitize(rng.logistic(size=1500), [-1, 1]) + 1
    chart = figures.reliability(
        checked(fit_of(y, np.digitize(x + rng.logistic(size=(300, 1500)), [-1, 1]) + 1))
    )
    assert [each.get_title("left") for each in chart.axes] == ["y > 1", "y > 2"]
    for panel, chance in enumerate(stats.logistic.sf([-1, 1])):
        assert np.median(data_line(chart, panel)[1]) == pytest.approx(chance, abs=0.04)


def test_pareto_k_and_differences_follow_their_tables():
    first = yrep.loo(SAMPLES / "newcomb.nc")
    second = yrep.loo(SAMPLES / "newcomb.nc", spec={"model": "y ~ normal(mu, 1.05 * sigma)", "verify": False})
    close(points(figures.pareto_k(first))[1], first.pointwise.column("pareto_k"))
    compared = yrep.compare(first, second, names=["a", "b"])
    worse = compared.compare[1]
    close(points(figures.score_differences(compared))[0], [worse["diff"], 0])
    close(points(figures.record_differences(compared))[1].sum(), worse["diff"])


def test_a_gap_is_marked_only_where_ranges_are_apart():
    folder = yrep.bounds(SAMPLES / "light_bounds.yaml")
    close(points(figures.admissible_ranges(folder, "foucault_1862"))[0], (298_500 + 299_792.458) / 2)
    assert all(
        each.get_marker() == "None"
        for each in figures.admissible_ranges(folder, "michelson_1926").axes[0].lines
    )


@pytest.mark.parametrize(
    ("expected", "draw"),
    [
        ("continuous", lambda rng, shape: rng.normal(size=shape)),
        ("count", lambda rng, shape: rng.poisson(0.4, shape)),
        ("binary", lambda rng, shape: rng.random(shape) < 0.2),
        ("ordinal", lambda rng, shape: rng.integers(1, 6, shape)),
    ],
)
def test_the_values_tell_the_type(rng, checked, expected, draw):
    assert subject_of(checked(fit_of(draw(rng, 60), draw(rng, (200, 60)))), None, None).type == expected


def test_what_is_lacking_is_named(rng, checked):
    out = checked(fit_of(rng.normal(size=9), rng.normal(size=(50, 9))))
    lacking = {
        "pit_ecdf": "--pointwise",
        "survival": "`censor` step",
        "ribbon": "`plots:`",
        "pareto_k": "loo",
    }
    for name, remedy in (lacking | {"score_differences": "compare", "rootogram": "whole numbers"}).items():
        with refused(remedy):
            getattr(figures, name)(out)


def test_odd_labels_stay_text_in_every_format(rng):
    label = "$x^{ <b>漢\U0001f600$"
    fit = fit_of(
        rng.normal(size=4), rng.normal(size=(50, 4)), data={"g": [label, label, "\x1b[2J", "\x1b[2J"]}
    )
    chart = figures.forest(yrep.posterior(fit, statistics={"m": "mean(y, by=g)"}))
    assert label.replace("<b>", "&lt;b&gt;") in chart.image("svg").decode()
    for kind in ("png", "pdf"):
        chart.savefig(io.BytesIO(), format=kind)


def test_nothing_global_is_used_or_changed(rng):
    result = yrep.posterior(fit_of(rng.normal(size=9), rng.normal(size=(50, 9))), statistics=["mean"])
    plain = figures.histogram(result).image("svg")
    with matplotlib.rc_context({"font.size": 30, "axes.grid": True, "text.usetex": True}):
        assert figures.histogram(result).image("svg") == plain
        assert matplotlib.rcParams["font.size"] == 30
    script = (
        "import sys, yrep.figures; sys.exit('matplotlib.pyplot' in sys.modules or 'scipy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_intervals_from_a_few_replicates_have_the_level_that_they_state(rng, checked):
    sides = rng.normal(size=(5, 2000))
    finding = figures.intervals(checked(fit_of(sides[0], sides[1:]), pointwise=True)).finding
    outside = ((sides[0] < sides[1:].min(axis=0)) | (sides[0] > sides[1:].max(axis=0))).sum()
    assert finding.startswith(f"Outside their 60% intervals: {outside} of 2000")


def test_weighted_rows_keep_their_predictors(rng, checked):
    x, n, y = np.arange(40) % 2, 1 + np.arange(40) % 3, rng.normal(size=40)
    fit = fit_of(y, rng.normal(size=(150, 40)), data={"x": x, "n": n})
    out = checked(fit, pointwise=True, weights="n", plots={"predictors": "x", "facets": "x"})
    z = stats.norm.ppf(yrep.read_result(out).pointwise.column("pit"))
    quartiles = [np.quantile(z[x.repeat(n) == k], [0.25, 0.5, 0.75]) for k in (0, 1)]
    close(points(figures.residuals(out, "x"))[1], np.ravel(quartiles))
    chart = figures.intervals(out, "x")
    assert len(chart.axes) == 1 and "--pointwise" not in chart.reading
    close(np.sort(points(chart)[1]), np.sort(y))


def test_the_pit_band_allows_for_records_that_move_together(rng, checked):
    """True models, in which the records share most of their uncertainty."""
    sides = rng.normal(0, 9, (301, 1)) + rng.normal(size=(301, 80))
    chart = figures.pit_ecdf(checked(fit_of(sides[0] - sides[0].mean(), sides[1:]), pointwise=True))
    assert "does not leave" in chart.finding and "counts them as 1." in chart.reading
    sides = rng.normal(size=(301, 30))
    fit = fit_of(sides[0], sides[1:], data={"n": np.full(30, 50)})
    assert "counts them as 30." in figures.coverage(checked(fit, pointwise=True, weights="n")).reading


def test_the_range_of_replicates_without_data_is_their_own(tmp_path):
    yrep.prior(spec={"model": "y ~ normal(0, 1)"}, size=100, n_rep=100, out=tmp_path / "out")
    for draw in (figures.density, figures.ecdf):
        assert re.search(r"90% .* from −1\.[56]\d* to 1\.[56]", draw(tmp_path / "out").finding)


def test_the_band_of_two_replicates_flags_nothing(rng, checked):
    sides = rng.normal(size=(3, 400))
    chart = figures.quantile_bands(checked(fit_of(sides[0], sides[1:], data={"x": np.arange(400)})))
    assert "up to 67% there" in chart.finding and len(points(chart, INK)[0]) == 30


def test_labels_in_a_sorted_file_are_a_predictor_if_they_are_few(rng, checked):
    columns = {"few": np.repeat(list("abc"), 2000), "many": np.repeat([f"s{i}" for i in range(30)], 200)}
    out = checked(fit_of(rng.normal(size=6000), rng.normal(size=(5, 6000)), data=columns))
    assert list(subject_of(out).design.predictors) == ["few"]


@pytest.mark.parametrize("n", [27, 66])
def test_few_residuals_have_three_bins_to_show_a_curve(rng, checked, n):
    x = np.linspace(-2, 2, n)
    out = checked(fit_of(x**2 - 1, rng.normal(size=(200, n)), data={"x": x}), pointwise=True)
    at, quartiles = points(figures.residuals(out, "x"))
    left, middle, right = (np.median(quartiles[at == each]) for each in np.unique(at))
    assert middle < min(left, right) - 1


def test_the_words_of_a_pair_are_of_the_statistic_and_not_of_its_axis():
    result = yrep.posterior(SAMPLES / "newcomb.nc", statistics={"d": "mean(y - mu)", "s": "sd(y)"})
    finding = figures.pair(result, "d", "s").finding
    assert finding.startswith("d: The central") and finding.count("mean observed value") == 1
