model: |
  y ~ discrete_uniform(0, 9)
statistics:
  weighted: sum(x * y)
