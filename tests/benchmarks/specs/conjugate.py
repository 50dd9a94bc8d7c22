"""The exact posterior of a normal regression on x under the reference prior, for yrep and for its peer."""

import numpy as np

N_DRAWS = 4000


def fit(data, rng):
    y, design = data["y"], np.column_stack([np.ones(len(data["x"])), data["x"]])
    covariance = np.linalg.inv(design.T @ design)
    estimate = covariance @ design.T @ y
    sigma = np.sqrt(np.sum((y - design @ estimate) ** 2) / rng.chisquare(len(y) - 2, N_DRAWS))
    mu, b = estimate[:, None] + sigma * (np.linalg.cholesky(covariance) @ rng.standard_normal((2, N_DRAWS)))
    return {"mu": mu, "b": b, "sigma": sigma}
