model: |
  a[g] ~ normal(0, tau)
  y ~ normal(mu + a + b * x, sigma)
heldout: {unit: observation, scores: crps}
