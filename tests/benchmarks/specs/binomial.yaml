model: |
  y ~ binomial(9, p)
statistics:
  weighted: sum(x * y)
