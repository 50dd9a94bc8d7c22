conditional: {given: values}
statistics:
  difference: mean(y, where=g == 1) - mean(y, where=g == 0)
