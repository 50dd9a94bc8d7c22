"""The keys of a spec. Validation, the JSON Schema and the manual all come from this table."""

from typing import Any

from yrep.spec.bounds import BOUNDS
from yrep.spec.conditional import CONDITIONAL
from yrep.spec.document import PYTHON_NAME_SCHEMA, Entry
from yrep.spec.fitting import FIT, PARAMETERS
from yrep.spec.forms import (
    EXPRESSION,
    FLAG,
    NAME,
    NAMES,
    PATHS,
    STRING,
    STRINGS,
    Form,
    Keys,
    choice,
    schema_of,
    whole,
)
from yrep.spec.heldout import HELDOUT
from yrep.spec.notation import read_model
from yrep.spec.plots import PLOTS
from yrep.spec.recording import RECORDING_SCHEMA, read_recording
from yrep.spec.statistics import DEFAULT_NAMES, read_statistics
from yrep.spec.user_code import SIMULATE


def _by_outcome(entry: Entry) -> dict[str, str]:
    """The key "" stands for the only outcome."""
    if isinstance(entry.content, dict):
        return {outcome: NAME.read(value) for outcome, value in entry.content.items()}
    return {"": NAME.read(entry)}


def _dimensions(entry: Entry) -> dict[str, tuple[str, ...]]:
    if not isinstance(entry.content, dict):
        entry.refuse("a mapping", "Under `dims:`, write `variable: [dimension, ...]`.")
    return {name: NAMES.read(value) for name, value in entry.content.items()}


_PYTHON = {
    "type": "object",
    "properties": {"python": PYTHON_NAME_SCHEMA},
    "required": ["python"],
    "additionalProperties": False,
}
_DEFINITIONS = {"type": "object", "additionalProperties": {"anyOf": [STRING, _PYTHON, {"type": "null"}]}}

BY_OUTCOME = Form(
    "name, or a name for each outcome",
    {"anyOf": [STRING, {"type": "object", "additionalProperties": STRING}]},
    _by_outcome,
)
STATISTICS = Form(
    "mapping or list",
    {"anyOf": [STRING, _DEFINITIONS, {"type": "array", "items": {"anyOf": [STRING, _DEFINITIONS]}}]},
    read_statistics,
)

KEYS: Keys = {
    "observed": (NAMES, "The outcomes to check. Default: every observed variable that has replicates."),
    "replicates": (BY_OUTCOME, "The stored variable that holds the replicates, where it is not obvious."),
    "log_likelihood": (BY_OUTCOME, "Likewise for the pointwise log-likelihood, which verifies a model."),
    "data": (PATHS, "Columns that the fit lacks: the records first, then tables of groups."),
    "id": (NAMES, "Joins the first data file to the records by this column, and not by position."),
    "order": (NAMES, "The column that orders the records, for `lag`, `diff`, `autocorr` and runs."),
    "series": (NAMES, "The column that splits the records into series, which those functions never cross."),
    "weights": (NAME, "A column of whole numbers: each row stands for that many records."),
    "index_base": (choice(0, 1, "labels"), "How to read an index column. `1` also moves literal positions."),
    "draw_stride": (whole(1), "Replicate i of a chain comes from its draw i times this, counting from 0."),
    "dims": (
        Form("mapping", {"type": "object", "additionalProperties": STRINGS}, _dimensions),
        "New names for a variable's dimensions, chain and draw aside. A renamed one pairs by position.",
    ),
    "model": (
        Form("text", STRINGS, read_model),
        "The model, one `name ~ family(...)` or `name = ...` on each line.",
    ),
    "regenerate": (
        NAMES,
        "The variables to draw afresh for each replicate. Default: keep every fitted effect.",
    ),
    "categories": (NAMES, "The labels of a categorical outcome, in the order of the model's categories."),
    "verify": (FLAG, "`false` skips comparing the model with the fit, for a deliberately different model."),
    "simulate": (
        SIMULATE,
        "Code that simulates a data set, for a model that the notation cannot state. Needs `--allow-code`.",
    ),
    "recording": (
        Form("list of steps, or a list for each outcome", RECORDING_SCHEMA, read_recording),
        "How values became records: rounding, censoring, truncation, selection and reporting.",
    ),
    "replicates_are": (
        choice("latent", "recorded"),
        "Whether stored replicates have yet to pass the steps.",
    ),
    "population": (
        Form("whole number or path", {"type": ["integer", "string"]}, NAME.read),
        "With a `select` step: the number of records before selection, or their table.",
    ),
    "heldout": (HELDOUT, "What is withheld and how it is scored: see [held-out checks](heldout.md)."),
    "conditional_effects": (
        FLAG,
        "`true` lets `loo --by` keep the fitted effects of the group that it leaves out.",
    ),
    "scale": (EXPRESSION, "The outcome on the scale that models are compared on, such as `exp(y)`."),
    "parameters": (PARAMETERS, "Values for `fixed`, and starting values for `fit: mle`."),
    "fit": (FIT, "The fitting step of `bootstrap`, `heldout --folds`, `loo --refit` and `--calibrate`."),
    "conditional": (CONDITIONAL, "What `conditional` holds fixed."),
    "bounds": (BOUNDS, "The admissible ranges that `bounds` compares."),
    "plots": (PLOTS, "The predictors and facets of the figures."),
    "size": (whole(1), "The number of records of a prior simulation without data."),
    "statistics": (STATISTICS, f"What to compare. Default: `[{', '.join(DEFAULT_NAMES)}]`."),
    "n_rep": (
        whole(1),
        "The number of replicates. Default: one for each saved draw, or 1000. Fewer are spaced evenly over "
        "all chains; more reuse draws with fresh noise, and need a model.",
    ),
    "seed": (
        whole(0),
        "The seed of all that is simulated. Default: 0.",
    ),
}


def schema() -> dict[str, Any]:
    """A JSON Schema of the spec, for editors."""
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "yrep spec", **schema_of(KEYS)}
