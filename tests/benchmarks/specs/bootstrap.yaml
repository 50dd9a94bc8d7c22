model: |
  mu = exp(a + b1 * x1 + b2 * x2 + b3 * x3)
  y ~ poisson(mu)
fit: mle
statistics:
  chi2: sum((y - mu)^2 / mu)
