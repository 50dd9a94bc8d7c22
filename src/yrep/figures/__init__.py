"""Figures, drawn from results alone. Each takes a Result or its folder, and returns a Matplotlib figure."""

from yrep.figures.along import intervals, ribbon
from yrep.figures.binned import quantile_bands, residuals
from yrep.figures.calibration import coverage, pareto_k, pit_ecdf, reliability
from yrep.figures.chart import Chart
from yrep.figures.comparisons import record_differences, score_differences
from yrep.figures.distributions import density, ecdf, survival
from yrep.figures.frequencies import bars, rootogram
from yrep.figures.groups import forest, overview
from yrep.figures.ranges import admissible_ranges
from yrep.figures.statistics import discrepancy, histogram, pair

__all__ = [
    "Chart",
    "admissible_ranges",
    "bars",
    "coverage",
    "density",
    "discrepancy",
    "ecdf",
    "forest",
    "histogram",
    "intervals",
    "overview",
    "pair",
    "pareto_k",
    "pit_ecdf",
    "quantile_bands",
    "record_differences",
    "reliability",
    "residuals",
    "ribbon",
    "rootogram",
    "score_differences",
    "survival",
]
