"""The spec's `fit` and `parameters`."""

from typing import Literal

from yrep.spec.document import Entry
from yrep.spec.forms import Form
from yrep.spec.user_code import CODE_SCHEMA, UserCode, read_code

FittingStep = UserCode | Literal["mle"]


def _fit(entry: Entry) -> FittingStep:
    if not isinstance(entry.content, str):
        return read_code("fit.py:fit", '[Rscript, fit.R, "{data}", "{out}"]', entry)
    if entry.content.lower() != "mle":
        entry.refuse(
            "`mle`, `python` or `command`", "Write `fit: mle`, or under `fit:`, `python: fit.py:fit`."
        )
    return "mle"


def _parameters(entry: Entry) -> dict[str, Entry]:
    if not isinstance(entry.content, dict):
        entry.refuse("a mapping", "Under `parameters:`, write `name: value` on each line.")
    return entry.content


FIT = Form("`mle`, `python` or `command`", {"anyOf": [{"const": "mle"}, CODE_SCHEMA]}, _fit)
PARAMETERS = Form("mapping", {"type": "object"}, _parameters)
