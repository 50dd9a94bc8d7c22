# The speed of light in km/s, as it is defined today, against two measurements and their stated errors.
parameters:
  c: 299792.458

bounds:
  foucault_1862:
    predicted:
      value: c
    observed:
      value: 298000
      error: 500
  michelson_1926:
    predicted:
      value: c
    observed:
      value: 299796
      error: 4
