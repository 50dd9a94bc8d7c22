"""Random models give a table or a message, and never a traceback."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import yrep
from models import bare_fit

G = np.array([2, 0, 0, 1, 2, 2])
ATOMS = st.sampled_from(
    [
        "m",
        "a",
        "z",
        "x",
        "g",
        "u",
        "v",
        "1",
        "a[g]",
        "u[g]",
        "v[0]",
        "lag(y)",
        "lag(x)",
        "[1, 2]",
        "[[2, 1], [1, 2]]",
    ]
)
VALUES = st.recursive(
    ATOMS,
    lambda e: st.builds(
        str.format,
        st.sampled_from(["({} + {})", "({} @ {})", "exp({})", "[{}, {}]", "softmax({})", "mean({})"]),
        e,
        e,
    ),
    max_leaves=3,
)
FAMILIES = [
    "normal({}, {})",
    "poisson({})",
    "categorical({})",
    "multi_normal({}, {})",
    "dirichlet({})",
    "lkj({})",
    "mixture({}, normal({}, 1))",
    "truncated(normal(0, 1), lower={})",
]
RANDOM = st.builds(str.format, st.sampled_from([f"~ {each}" for each in FAMILIES]), VALUES, VALUES)
RIGHT = RANDOM | VALUES.map("= {}".format)
LEFT = st.sampled_from(["{}", "{}[g]", "{}[obs]", "{}[level]", "{}[g, x]"])
STEPS = st.sampled_from(
    [
        {"round": "1"},
        {"censor": {"upper": "x + 1"}},
        {"censor": {"event": "x > 1"}},
        {"truncate": "y > -1"},
        {"truncate": "y != 1"},
        {"select": "0.5"},
        {"report": "2 * y"},
    ]
)


@settings(max_examples=300)
@given(
    RANDOM,
    LEFT,
    RIGHT,
    LEFT,
    RIGHT,
    LEFT,
    RIGHT,
    st.booleans(),
    st.lists(STEPS, max_size=2),
    st.sampled_from(["mean", "sum(logpdf(y))", "sum(u)"]),
)
def test_any_model_gives_a_table_or_a_message(y, left_u, u, left_v, v, left_a, a, prior, steps, statistic):
    parameters = {"m": [1.0, 2], "z": (("level",), np.ones((2, 3))), "a": (("level",), np.ones((2, 3)))}
    fit = bare_fit(np.zeros(6), parameters, data={"g": G, "x": np.arange(6.0)})
    lines = [f"y {y}", f"{left_u.format('u')} {u}", f"{left_v.format('v')} {v}", f"{left_a.format('a')} {a}"]
    spec = {"model": "\n".join(lines + ["m = 1", "z[g] ~ normal(0, 1)"] * prior), "recording": steps or None}
    spec |= {"population": 9} if {"select": "0.5"} in steps else {}
    spec |= {"regenerate": "u"} if "u" in y and "~" in u else {}
    try:
        assert (yrep.prior if prior else yrep.posterior)(
            fit, spec=spec, statistics=[statistic], n_rep=5
        ).pvalues
    except yrep.YrepError as error:
        assert error.remedy
