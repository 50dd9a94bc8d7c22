# How well does a regression of log investment forecast a firm that it has never seen?
data: grunfeld.csv
id: record

model: |
  invest ~ lognormal(a + b_value * log(value) + b_capital * log(capital), sigma)
fit: mle

heldout:
  unit: group
  by: firm
  folds: 11
  rationale: The model is meant for firms outside the panel, so each firm is withheld whole.
