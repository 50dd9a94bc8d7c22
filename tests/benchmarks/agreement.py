"""Whether yrep's answers are the peer's: agreement.py CHECK[=TOLERANCE]..., in the input's folder.

Each check yields what disagrees.
"""

import csv
import math
import re
import sys
from itertools import islice
from pathlib import Path

import h5py
import numpy as np

STANDARD_ERRORS = 5
MOST_PAGE_BYTES = 5e6
KEYS = ("fit", "statistic", "group", "score", "scope")


def table(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def paired():
    """Each row's key, yrep's row and the peer's."""
    theirs = table("peer/stdout")
    names = [name for name in KEYS if name in theirs[0]]
    sides = (table("yrep/stdout"), theirs)
    rows, expected = ({" ".join(row[name] for name in names): row for row in side} for side in sides)
    if rows.keys() != expected.keys() or len(sides[0]) != len(theirs):
        sys.exit(f"the rows differ: yrep has {list(rows)[:8]}, the peer {list(expected)[:8]}")
    return [(key, rows[key], expected[key]) for key in expected]


def within(key, column, ours, theirs, slack):
    if not abs(float(ours[column]) - float(theirs[column])) <= slack:
        yield f"{key} {column}: yrep has {ours[column]}, the peer {theirs[column]}"


def observed(key, ours, theirs):
    return within(key, "observed", ours, theirs, max(1e-5 * abs(float(theirs["observed"])), 1e-6))


def pvalues(tolerance=1e-9):
    for key, ours, theirs in paired():
        yield from observed(key, ours, theirs)
        # yrep counts values that differ by rounding alone as ties, so the peer may fall among those.
        lowest, highest = 1 - float(ours["p_lower"]), float(ours["p_value"])
        if not lowest - tolerance <= float(theirs["p_value"]) <= highest + tolerance:
            yield f"{key} p_value: yrep has {ours['p_value']}, the peer {theirs['p_value']}"


def enumerated():
    n_outcomes = 10 ** len(table("data.csv"))
    for key, ours, theirs in paired():
        yield from within(key, "n_rep", ours, {"n_rep": n_outcomes}, 0)
        yield from within(key, "p_value", ours, theirs, 1e-12)


def simulated_pvalues():
    rows = paired()
    for key, ours, theirs in rows:
        n, mcse, our_sd = (float(ours[name]) for name in ("n_rep", "mcse", "rep_sd"))
        p, sd, kurtosis = (float(theirs[name]) for name in ("p_value", "rep_sd", "kurtosis"))
        mean_error = math.hypot(sd, our_sd) / math.sqrt(n)
        errors = {
            # The made-up draws are independent, so the peer's error is binomial.
            "p_value": math.hypot(mcse, math.sqrt(p * (1 - p) / n)),
            "rep_mean": mean_error,
            # Extremes are far from normal, so the error of an sd needs the kurtosis. A constant has none,
            # and then only the means can be compared.
            "rep_sd": mean_error * math.sqrt(max(kurtosis - 1, 2)) / 2 if sd else math.inf,
        }
        yield from observed(key, ours, theirs)
        for column, error in errors.items():
            yield from within(key, column, ours, theirs, STANDARD_ERRORS * error)
    if not any(0 < float(theirs["p_value"]) < 1 for *_, theirs in rows):
        yield "every p-value is 0 or 1, so they show nothing"


def calibrated():
    """The peer's Monte Carlo errors are taken to be as large as yrep's, which gives one of them in `note`."""
    for key, ours, theirs in paired():
        of_share = re.search(r"p_calibrated has a Monte Carlo error of ([\d.e-]+)", ours["note"])[1]
        yield from observed(key, ours, theirs)
        for column, error in {"p_value": ours["mcse"], "p_calibrated": of_share}.items():
            yield from within(key, column, ours, theirs, STANDARD_ERRORS * math.sqrt(2) * float(error))


def scores(tolerance=1e-9):
    for key, ours, theirs in paired():
        yield from within(key, "total", ours, theirs, tolerance * abs(float(theirs["total"])))


def simulated_scores():
    """The peer's Monte Carlo error is taken to be as large as yrep's."""
    for key, ours, theirs in paired():
        yield from within(key, "total", ours, theirs, STANDARD_ERRORS * math.sqrt(2) * float(ours["mcse"]))


def tenfold():
    """In the peer's place is yrep's answer for the records that this input has ten times over."""
    for key, ours, base in paired():
        total = 10 * float(base["total"])
        yield from within(key, "total", ours, {"total": total}, 1e-9 * abs(total))


def columns(pit_tolerance=1 / 4001):
    """Of pointwise.csv. A PIT is randomised within one of 4001 ranks."""
    rows = zip(table("yrep/out/pointwise.csv"), table("peer/pointwise.csv"), strict=True)
    for ours, theirs in rows:
        for column in theirs:
            yield from within(ours["id"], column, ours, theirs, pit_tolerance if column == "pit" else 1e-9)


def page():
    """Pictures cannot be compared, but the peer must not be made to draw more of them."""
    html = Path("yrep/report.html").read_bytes()
    ours, theirs = html.count(b"<figure"), len(list(Path("peer").glob("*.svg")))
    if not 0 < theirs <= ours:
        yield f"yrep drew {ours} figures, the peer {theirs}"
    if len(html) > MOST_PAGE_BYTES:
        yield f"the page has {len(html) / 1e6:.1f} MB"


def fits():
    with h5py.File("yrep/fit.nc") as ours, h5py.File("peer/fit.nc") as theirs:
        for group, variables in theirs.items():
            for name, values in variables.items():
                if values.is_scale:
                    continue
                # yrep names replicates after their outcome.
                found = ours.get(f"{group}/{name.removesuffix('_rep')}")
                if found is None or not np.array_equal(found[...], values[...]):
                    yield f"{group}/{name} differs"


def disagreements(checks):
    for check in checks:
        name, *tolerance = check.split("=")
        yield from globals()[name](*map(float, tolerance))


if __name__ == "__main__":
    sys.exit("\n".join(islice(disagreements(sys.argv[1:]), 10)) or None)
