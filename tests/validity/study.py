"""Runs the simulation study. With every row and the full number of data sets, it rewrites docs/validity.md."""

import argparse
import math
import re
import sys
from concurrent.futures import ProcessPoolExecutor

from fits import ROOT
from validity import errors, p_values, uniformity

PAGE = ROOT / "docs" / "validity.md"
# By the name of each table in the page.
TABLES = {
    "true models": p_values.TRUE_MODELS,
    "recorded data": p_values.RECORDED,
    "uniformity": uniformity.UNIFORMITY,
    "coverage": errors.COVERAGE,
    "wrong models": p_values.WRONG_MODELS,
}
ROWS = {row.name: row for rows in TABLES.values() for row in rows}
HEADER = "| Row | Check, data and statistic | Data sets | Rate | Criterion | Met |\n|---|---|--:|--:|---|---|"
_AT_ONCE = 100


def _hits(name, data_sets):
    return ROWS[name].hits(data_sets)


def line(row, hits, n):
    rate, met = hits / n, "yes" if row.criterion.met(hits, n) else "**no**"
    error = math.sqrt(rate * (1 - rate) / n)
    return (
        f"| {row.name} | {row.text} | {n} | {rate:.1%} ± {100 * error:.1f} | {row.criterion.text} | {met} |"
    )


def with_tables(page, lines):
    def table(match):
        return "\n".join([match[1], HEADER, *(lines[row.name] for row in TABLES[match[2]]), "<!-- end -->"])

    return re.sub(r"(<!-- study: (.*?) -->).*?<!-- end -->", table, page, flags=re.DOTALL)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="the names of rows; default: all")
    parser.add_argument("--data-sets", type=int, help="for each row")
    parser.add_argument("--jobs", type=int, help="the number of processes")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row is named {unknown[0]}. Rows: {' '.join(ROWS)}")
    if options.data_sets is not None and options.data_sets < 1:
        parser.error("--data-sets must be at least 1")

    sizes = {name: options.data_sets or ROWS[name].n_data_sets for name in options.rows or ROWS}
    lines, failed = {}, []
    print(HEADER)
    with ProcessPoolExecutor(options.jobs) as pool:
        pending = {
            name: [pool.submit(_hits, name, range(n)[i : i + _AT_ONCE]) for i in range(0, n, _AT_ONCE)]
            for name, n in sizes.items()
        }
        for name, parts in pending.items():
            hits = sum(part.result() for part in parts)
            lines[name] = line(ROWS[name], hits, sizes[name])
            print(lines[name], flush=True)
            if not ROWS[name].criterion.met(hits, sizes[name]):
                failed.append(name)
    if not options.rows and not options.data_sets:
        PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8"), lines), encoding="utf-8")
    return f"Not met: {' '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
