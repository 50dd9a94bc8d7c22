"""Specs as editors and word processors save them mean what the clean one means."""

import numpy as np
import pytest

import yrep
from fits import fit_of, refused
from yrep.spec.spec import load_spec, spec_from_text

CLEAN = """\
observed: "größe"
series:
  - site
model: |
  größe ~ normal(a - 2 * b, 1)  # Zürich
  a = where(site == "No. #1",
    0, 1)
statistics:
  low: mean(y <= -1, where=site != "São Paulo")
recording:
  - censor:
      upper: 5
"""


def meaning(content):
    spec = spec_from_text(content.encode() if isinstance(content, str) else content, "s.yaml")
    lines = {name: (line.random, line.right.tree) for name, line in spec.model.items()}
    statistics = {each.name: each.expression.tree for each in spec.statistics}
    return spec.observed, spec.series, lines, statistics, spec.written["recording"]


def curled(opening, closing):
    first, *rest = CLEAN.split('"')
    return first + "".join((closing if i % 2 else opening) + part for i, part in enumerate(rest))


SPELLINGS = {
    **{name: CLEAN.encode(name) for name in ("cp1252", "utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace("      upper", "\t\tupper").replace("\n    ", "\n\t\t").replace("\n  ", "\n\t"),
    "tabs after colons": CLEAN.replace(": ", ":\t").replace("site\n", "site\t\n\t\n"),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "marks of no width": CLEAN.replace("model", "\u200bmodel"),
    "curly quotes": curled("“", "”").encode("cp1252"),
    "German quotes": curled("„", "“"),
    "single curly quotes": curled("‘", "’"),
    "dashes": CLEAN.replace("-", "–"),
    "bullets": CLEAN.replace("  - ", "  • "),
    "typeset": CLEAN.translate(str.maketrans("~*", "∼×")).replace("<=", "≤").replace("!=", "≠"),
    "fenced": f"```yaml\n{CLEAN}```\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_spec(spelling):
    assert meaning(SPELLINGS[spelling]) == meaning(CLEAN)


def test_places_are_the_same_in_utf_16():
    with refused("line 5, column 24"):
        meaning(CLEAN.replace("2 * b", "2 b").encode("utf-16"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"{\\rtf1\\ansi seed: 1}", "rich text, not a spec"),
        (b"PK\3\4", "a document"),
        (b"seed: 1\nobserved: \x1b[1my\n", "line 2: this line has a control character"),
        (b"seed: 1\n---\nseed: 2\n", "line 2: .*a single document"),
        (b'data: "C:\\0\\a.csv"\n', "(?s)an escape.*single quotes"),
    ],
)
def test_what_is_refused(content, message):
    with refused(message):
        meaning(content)


def test_arrays_from_python_keep_every_value():
    assert load_spec({"parameters": {"b": np.arange(2000) / 3}}).written["parameters"]["b"][1000] == str(
        1000 / 3
    )


def test_an_outcome_in_another_case_does_not_pass_by_its_model():
    fit = fit_of(None, [[1.0, 2]], name="count")
    with refused("the model calls it `count`"):
        yrep.posterior(fit, data={"count": [1, 2]}, spec={"observed": "COUNT", "model": "count ~ poisson(1)"})
