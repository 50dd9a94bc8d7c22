# The rival of grunfeld_firms.yaml: a cubic surface in the same two predictors, scored on the same folds.
data: grunfeld.csv
id: record

model: |
  v = standardize(log(value))
  c = standardize(log(capital))
  squares = b3 * v^2 + b4 * v * c + b5 * c^2
  cubes = b6 * v^3 + b7 * v^2 * c + b8 * v * c^2 + b9 * c^3
  invest ~ lognormal(a + b1 * v + b2 * c + squares + cubes, sigma)
fit: mle

heldout:
  unit: group
  by: firm
  folds: 11
  rationale: The model is meant for firms outside the panel, so each firm is withheld whole.
