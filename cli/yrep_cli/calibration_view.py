"""The calibration of the records on a terminal."""

import numpy as np

from yrep.checks.tabular import numbers, sections
from yrep.errors import counted
from yrep.language.arrays import Floats
from yrep.results.result import Result
from yrep_cli.grid import draw_grid
from yrep_cli.screen import Screen

_BINS = 20
_BARS = " ▁▂▃▄▅▆▇█"


def render(result: Result) -> str:
    screen = Screen()
    for fit in (each for each in result.fits if each.tables.get("calibration")):
        pointwise = fit.tables["pointwise"]
        pits = numbers(pointwise, "pit")
        for variable, _, section in sections(pointwise):
            if not (pit := pits[section & ~np.isnan(pits)]).size:
                continue
            rows = [row for row in fit.tables["calibration"] if row["variable"] == variable]
            of_fit = f" in {fit.fit}" if len(result.fits) > 1 else ""
            screen.paragraph(f"Calibration of {variable}{of_fit} ({counted(len(pit), 'record')})")
            screen.paragraph(f"0 │{_histogram(pit)}│ 1", lead="PITs: ")
            lines = [
                [f"coverage of {row['level']:.0%}", f"{row['observed']:.1%}", _p_value(row["p_value"])]
                if row["level"]
                else ["uniformity", f"gap {row['observed']:.3f}", _p_value(row["p_value"])]
                for row in rows
            ]
            draw_grid(screen, ("check", "observed", "p-value"), lines, left=["check"])
            for note in filter(None, (rows[0]["note"] or "").split("; ")):
                screen.paragraph(note, "yellow", "Note: ")
            screen.line()
    screen.paragraph(
        "Calibrated PITs are flat. A U means that the predictions are too narrow, a hump that they are too "
        "wide, and a slope that they are biased. A moderate p-value does not show that the model is right.",
        "dim",
    )
    return screen.text()


def _histogram(pit: Floats) -> str:
    """Flat PITs reach half way up. Few records get few, wide bars."""
    bins = next((each for each in (_BINS, 10) if len(pit) >= 5 * each), 5)
    counts = np.bincount((pit * bins).astype(np.intp), minlength=bins)
    heights = np.ceil(counts * (len(_BARS) - 1) / max(counts.max(), 2 * counts.mean())).astype(np.intp)
    return "".join(_BARS[height] * (_BINS // bins) for height in heights)


def _p_value(p: float | None) -> str:
    return "-" if p is None else "< 0.0001" if p < 1e-4 else f"{p:.2g}"
