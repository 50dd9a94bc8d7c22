# A parametric bootstrap of Newcomb's passage times: the fit supplies only the data.
model: |
  y ~ normal(mu, sigma)
fit: mle

statistics:
  # Each data set is measured against its own estimates.
  lowest: min((y - mu) / sigma)
  highest: max((y - mu) / sigma)
  kurtosis: kurtosis(y)
