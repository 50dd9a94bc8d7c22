order: t
series: unit
model: |
  y ~ normal(c + phi1 * lag(y, 1) + phi2 * lag(y, 2), sigma)
heldout: {unit: future, time: t, horizon: 20, joint: unit, scores: [log, crps]}
