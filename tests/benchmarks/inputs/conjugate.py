"""A fit whose draws are those of the spec's own fitting step, as --calibrate demands."""

import numpy as np
from specs.conjugate import fit

from inputs.fits import CHAINS, DRAWS, generator, write_fit

N_GROUPS = 10


def regression(folder, n):
    """The groups are of one size, and each lies together."""
    rng = generator(n, "conjugate")
    columns = {"g": np.arange(n) * N_GROUPS // n, "x": rng.standard_normal(n)}
    y = rng.normal(1 + 0.3 * columns["x"], 1)
    draws = fit({"y": y, **columns}, rng)
    write_fit(folder, {name: each.reshape(CHAINS, DRAWS) for name, each in draws.items()}, y, columns)
