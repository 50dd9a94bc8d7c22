model: |
  y ~ normal(mu + b * x, sigma)
fit:
  python: conjugate.py:fit
statistics:
  max: max(y)
  spread: sd(sd(y, by=g))
  between: sd(mean(y, by=g))
