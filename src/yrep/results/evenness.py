"""The checks whose PITs crowd towards 0.5 even under the true model."""

_TWICE = "use the data twice, so they lie nearer 0.5 than uniform ones even under the true model"
_REASONS = {
    "posterior": f"posterior PITs {_TWICE}: `loo` and `heldout` do not",
    "prior": "prior PITs share the parameters of each replicate, so under a wide prior they bunch, even if it is true",
    "conditional": "the replicates are conditioned on these data, which makes the PITs more even than uniform ones",
}


def why_too_even(check: str, reference: str) -> str:
    """From the columns of these names. Empty where the true model gives uniform PITs."""
    if check == "bootstrap" or ("plug-in" in reference and check not in ("loo", "heldout")):
        return f"PITs from estimates {_TWICE}"
    return _REASONS.get(check, "")
