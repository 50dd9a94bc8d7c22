"""Saved effects cannot verify their own line, but they can be implausible under it."""

from statistics import NormalDist

import numpy as np

from yrep.language.arrays import Floats
from yrep.language.axes import size
from yrep.model.density import evaluated
from yrep.model.setting import Setting
from yrep.references.verification.probe import Probe
from yrep.spec.notation import Line

_LEVEL = 1e-5
_MOST_ELEMENTS = 500


def implausibility(setting: Setting, line: Line, probe: Probe) -> str:
    """What is wrong with the saved draws, or ""."""
    law, distribution, _ = setting.model.law(line.name)
    saved = setting.model.kept(line.name)

    def of_saved(function: str) -> Floats:
        return probe.values(evaluated(function, distribution, saved), setting)

    if np.isneginf(of_saved("logpdf")).any(axis=1).mean() > 0.25:
        return "fall outside its support"
    if law.event_ndim or not saved.axes or probe.compute(distribution, setting).discrete:
        return ""
    normal, some = NormalDist(), slice(None, None, 1 + size(saved.axes) // _MOST_ELEMENTS)
    with np.errstate(all="ignore"):
        if law.name == "normal":
            # The distribution function would load SciPy, which takes as long as the rest of a small run.
            residuals = probe.values(saved, setting) - of_saved("expected")
            scores = (residuals / np.sqrt(of_saved("variance")))[:, some].clip(-8, 8)
        else:
            scores = np.vectorize(normal.inv_cdf)(of_saved("cdf")[:, some].clip(1e-15, 1 - 1e-15))
    if np.isnan(scores).any():
        return ""
    squares, n = np.square(scores).mean(axis=1), scores.shape[1]
    # The mean square of the normal scores is chi-square, here by Wilson and Hilferty's approximation.
    z = float(np.median((np.cbrt(squares) - 1 + 2 / (9 * n)) / np.sqrt(2 / (9 * n))))
    if normal.cdf(-z) < _LEVEL:
        return "lie too far out"
    # Coefficients rightly vary less than a vague prior does, which matters only if they are redrawn from it.
    is_redrawn = line.name in setting.model.redrawn
    return "vary far less than it says" if is_redrawn and normal.cdf(z) < _LEVEL else ""
