"""Time every reduction, family, recording step and score beside the plain script for the same numbers.

    python tests/benchmarks/sweep.py [--all] [--agree] [PATTERN]

Times are CPU seconds on one thread, through the Python API, on fits in memory. Each is net of the case's fixed
cost, which is its time on a tiny fit; a reduction is also net of its p-values, which are a case of their own.
Only what is slower than its peer, or grows faster than its job, is listed.
"""

import argparse
import os
import re
import sys
import time
import warnings
from statistics import geometric_mean, median

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

from sweeps import families, recording, reductions, scores
from sweeps.case import TINY, TRIES, Size, least_time, timed

SMALL = Size(records=100, draws=400, groups=5)
# Differences below these are noise.
MARGIN, LEAST_SECONDS = 1.15, 0.002
# Sorting grows as n log n, and a small job fits a cache that a large one does not.
MOST_GROWTH = 14


def sizes_of(case):
    large = case.large
    tenfold = {f"10x {name}": large._replace(**{name: 10 * getattr(large, name)}) for name in case.grows}
    return {"small": SMALL, "large": large, **tenfold}


def fixed_cost(case):
    ours, peer = case.prepare(TINY)
    case.agree(ours(), peer())
    return least_time(ours)


def faults(case, label, ours, peer, large):
    found = ["slower than its peer"] * (ours > MARGIN * peer + LEAST_SECONDS)
    most = MOST_GROWTH ** (case.power if label == "10x records" else 1) * (large + LEAST_SECONDS)
    return found + ["grows too fast"] * (label.startswith("10x") and ours > most)


def measured(case, fixed):
    """For each size: its label, yrep's seconds, the peer's, and the faults. A fault must show in every try."""
    large = 0.0
    for label, size in sizes_of(case).items():
        functions, best = case.prepare(size), [float("inf")] * 2
        for _ in range(TRIES):
            seconds, values = zip(*map(timed, functions), strict=True)
            case.agree(*values)
            best = list(map(min, best, seconds))
            ours = max(best[0] - fixed - case.besides(size), 0)
            if not (found := faults(case, label, ours, best[1], large)):
                break
        large = ours if label == "large" else large
        yield label, ours, best[1], found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the cases' names")
    parser.add_argument("--all", action="store_true", help="list every time")
    parser.add_argument("--agree", action="store_true", help="time nothing, and only compare the numbers")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = [case for part in (reductions, families, recording, scores) for case in part.cases()]
    cases = [case for case in cases if re.search(options.pattern, case.name)]
    if not cases:
        parser.error("no case has such a name")
    kinds, costs, n_faults = {}, {}, 0
    for case in cases:
        try:
            if options.agree:
                case.agree(*(function() for function in case.prepare(TINY)))
                continue
            costs[case.name] = fixed_cost(case)
            for label, ours, peer, found in measured(case, costs[case.name]):
                n_faults += bool(found)
                if label != "small":
                    kinds.setdefault(case.name.split()[0], []).append((ours, peer))
                if found or options.all:
                    times = f"{1e3 * ours:8.1f} ms, peer {1e3 * peer:8.1f} ms"
                    print(f"{case.name:36}{label:12}{times}  {', '.join(found)}", flush=True)
        except Exception as error:
            error.add_note(f"In the case `{case.name}`.")
            raise
    if options.agree:
        print(f"{len(cases)} cases agree with their peers")
        return 0
    print(f"\n{'':12}{'yrep':>8}{'peers':>10}{'speed-up: mean':>17}{'least':>7}")
    for kind, pairs in kinds.items():
        ratios = [max(peer, LEAST_SECONDS) / max(ours, LEAST_SECONDS) for ours, peer in pairs]
        ours, peers = map(sum, zip(*pairs, strict=True))
        print(f"{kind:12}{ours:6.2f} s{peers:8.2f} s{geometric_mean(ratios):17.1f}{min(ratios):7.1f}")
    dearest = max(costs, key=costs.get)
    print(
        f"Fixed cost: median {1e3 * median(costs.values()):.1f} ms, most {1e3 * costs[dearest]:.1f} ms ({dearest})"
    )
    print(f"{len(cases)} cases, {n_faults} faults, {time.process_time():.0f} s of CPU")
    return int(n_faults > 0)


if __name__ == "__main__":
    sys.exit(main())
