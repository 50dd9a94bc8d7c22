statistics:
  mean: mean(y, by=g)
  sd: sd(y, by=g)
