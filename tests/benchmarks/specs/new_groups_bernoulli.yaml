model: |
  a[g] ~ normal(0, tau)
  y ~ bernoulli(logit_p=mu + a + b * x)
heldout: {unit: group, by: g, joint: g, scores: [log, crps]}
