"""Draws the images of gallery.md from the sample fits: python docs/gallery/draw.py [FOLDER]."""

import io
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import xarray as xr
from PIL import Image

import yrep
from yrep import figures

HERE = Path(__file__).resolve().parent
SAMPLES = HERE.parents[1] / "sample_fits"


def checked(name, pointwise=True):
    yrep.posterior(SAMPLES / f"{name}.nc", spec=SAMPLES / f"{name}.yaml", pointwise=pointwise, out=name)
    return name


def visits_as(name, cuts):
    """The doctor visits, grouped into categories on both sides."""
    fit = xr.load_datatree(SAMPLES / "doctor_visits.nc")
    groups = {"constant_data": fit["constant_data"].to_dataset()}
    for group in ("observed_data", "posterior_predictive"):
        groups[group] = xr.apply_ufunc(np.digitize, fit[group]["visits"], kwargs={"bins": cuts}).to_dataset(
            name=name
        )
    yrep.posterior(groups, out=name)
    return name


def charts():
    newcomb, schools, visits, firms = map(checked, ("newcomb", "eight_schools", "doctor_visits", "grunfeld"))
    yield "histogram", figures.histogram(newcomb, "min")
    yield "discrepancy", figures.discrepancy(firms, "residual_autocorr")
    yield "pair", figures.pair(newcomb, "min", "max")
    yield "forest", figures.forest(visits, "mean_by_health")
    yield "density", figures.density(newcomb)
    yield "ecdf", figures.ecdf(newcomb)
    yield "rootogram", figures.rootogram(visits)
    yield "bars", figures.bars(visits_as("use", [1, 3, 6]))
    yield "survival", figures.survival(checked("melanoma", pointwise=False))
    yield "intervals", figures.intervals(schools)
    yield "ribbon", figures.ribbon(firms)
    yield "quantile_bands", figures.quantile_bands(firms, "log_capital")
    yield "residuals", figures.residuals(visits)
    yield "residuals_by_year", figures.residuals(firms, "year")
    yield "pit_ecdf", figures.pit_ecdf(newcomb)
    yield "coverage", figures.coverage(visits)
    yield "reliability", figures.reliability(visits_as("any_visit", [1]))
    yield "reliability_ordinal", figures.reliability(visits_as("band", [1, 4]))
    yield "pareto_k", figures.pareto_k(yrep.loo(SAMPLES / "newcomb.nc"))

    spec = {"data": str(SAMPLES / "doctor_visits.csv"), "id": "record", "plots": {"facets": "health"}}
    yrep.posterior(SAMPLES / "doctor_visits.nc", spec=spec, out="by_health")
    yield "facets", figures.rootogram("by_health")

    yrep.split(spec=SAMPLES / "grunfeld_firms.yaml", out="folds")
    for name, spec in {"linear": "grunfeld_firms.yaml", "cubic": "grunfeld_cubic.yaml"}.items():
        yrep.heldout(folds="folds", spec=SAMPLES / spec, out=name)
    compared = yrep.compare("linear", "cubic")
    yield "score_differences", figures.score_differences(compared)
    yield "record_differences", figures.record_differences(compared)
    yield "overview", figures.overview("linear")
    ranges = yrep.bounds(SAMPLES / "light_bounds.yaml")
    yield "admissible_ranges", figures.admissible_ranges(ranges, "foucault_1862")


def main(folder):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, chart in charts():
            # A palette takes a third of the room.
            image = Image.open(io.BytesIO(chart.image("png", 160))).convert("RGB")
            image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
                folder / f"{name}.png", optimize=True
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() if sys.argv[1:] else HERE)
