order: t
model: |
  past = day * log1p(lag(y, 1)) + week * log1p(lag(y, 7)) + year * log1p(lag(y, 365))
  y ~ poisson(exp(c + past))
