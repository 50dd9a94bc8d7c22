"""Remedies for what people bring from R, Stan, JAGS and NumPy."""

# The nearest spelling of each of these is another function.
FUNCTIONS = {
    "logistic": "inv_logit(x)",
    "log1m": "log1p(-x)",
    "inv": "1 / x",
    "cov": "cor(x, z) * sd(x) * sd(z)",
    "sem": "sd(x) / sqrt(count(x))",
    "acf": "autocorr(x, lag)",
    "percentile": "quantile(x, q), with q from 0 to 1",
    "scale": "standardize(x)",
    **dict.fromkeys(["len", "length", "size"], "count(x)"),
    **dict.fromkeys(["cumsum", "cumprod", "argmax", "argmin"], "a statistic in Python, under `python:`"),
}

KEYWORDS = {
    "na.rm": "Missing outcomes are left out already.",
    "axis": "For one result along each element of a dimension, write by=.",
    "weights": "For rows that stand for several records, set `weights:` in the spec.",
    "ddof": "sd and var divide by n - 1, and std by n.",
    "differences": "For a second difference, write diff(diff(x)).",
}

# By a pattern for the text at which parsing stopped.
SYNTAX = {
    "$": "Complete the expression.",
    "=(?!=)": "Write == to compare.",
    "[\"']": "Close the quotation.",
    ",": "Give one expression at a time: repeat --stat, or list them in the spec.",
    ":": "There are no ranges: choose records with where=. For an interaction, write x * z.",
    ";": "Give each statement a line of its own. A comment starts with #.",
    r"T *\[": "Write truncated(family(...), lower=0).",
    r"\+/?-|±": "Write + or -. In `bounds`, give the error under `error:`.",
    r"[\d.]+%": "Write a share, as in 0.03 for 3%.",
    r"not\s+in\b": "Write not (g in [1, 2]).",
    "in%": "Write g in [1, 2].",
    r"\*%": "Write @ for a matrix product.",
    "/%": "Write // for a whole quotient.",
    "%": "Write % for a remainder.",
    "~": "Write `not` to negate a condition.",
    r"\$": "Write the column's name alone.",
}
