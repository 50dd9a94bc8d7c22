"""docs/limits.md states the limits; past them yrep refuses cheaply, and below them the work stays in proportion."""

import re
import resource
from importlib import import_module

import numpy as np
import pytest
from scipy import stats

import yrep
from fits import ROOT, SAMPLES, refused, run, sides
from models import bare_fit

PAGE = (ROOT / "docs" / "limits.md").read_text()
LIMITS = {name: int(n.replace(",", "")) for n, name in re.findall(r"\| ([\d,]+) \| `([\w.]+)` \|", PAGE)}
# These choose how the work is done, and refuse nothing.
NOT_LIMITS = ("MAX_DEFAULT_JOBS", "MAX_BAND_BYTES", "MAX_STEPS")


def test_the_page_states_every_limit():
    found = {}
    for path in (ROOT / "src" / "yrep").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT / "src" / "yrep").with_suffix("").parts)
        for names in re.findall(r"(?m)^(\w[\w, ]*) = ", path.read_text()):
            for name in set(re.findall(r"\bMAX_\w+", names)).difference(NOT_LIMITS):
                found[f"{module}.{name}"] = getattr(import_module(f"yrep.{module}"), name)
    assert found == LIMITS


def past(name):
    (limit,) = [value for key, value in LIMITS.items() if key.endswith(name)]
    return limit + 1


def model(*lines):
    return "model: |\n" + "".join(f"  {line}\n" for line in lines)


def chain(length, step, first):
    return [f"a0 = {first}", *(f"a{i + 1} = {step.replace('a_', f'a{i}')}" for i in range(length))]


def statistic(text):
    return f"{NORMAL}statistics:\n  t: {text}\n"


def capped(*arguments, spec):
    """With 1.5 GB of address space and 20 s of processor time, past which the system ends it."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1500 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    return run(*arguments, "--spec", "-", input=spec, preexec_fn=cap)


NORMAL = model("y ~ normal(0, 1)")
BOMB = "dims:\n  a0: &a0 [x]\n" + "".join(f"  a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 20}]\n" for i in range(12))
LONG = f"statistics:\n  a: &a {'y' * 90_000}\n" + "".join(f"  s{i}: *a\n" for i in range(100))
PAST = {
    "bytes": ("#" * past("MAX_BYTES"), "at most 1000000 bytes"),
    "nested aliases": (BOMB, "more than 100000 values"),
    "aliases of long text": (LONG, "more than 1000000 characters"),
    "nesting": ("observed: " + "[" * 900_000, "nests more than 20"),
    "length": (model("y ~ normal(0", *["+ 1"] * 30_000), "longer than 100000"),
    "depth": (statistic("(" * 40_000 + "y" + ")" * 40_000), "nests more than 150"),
    "lists": (statistic("sum(" + "[" * 40 + "y" + "]" * 40 + ")"), "lists nest more than 10"),
    "lines": (model(*(f"a{i} = 1" for i in range(past("MAX_LINES")))), "more than 2000 lines"),
    "chain": (model(*chain(1900, "a_ + 1", 0), "y ~ normal(a1900, 1)"), "nests more than 500"),
    "size": (f"{NORMAL}size: {past('MAX_RECORDS')}", "The limit is 20000000"),
    "n_rep": (f"{NORMAL}n_rep: {past('MAX_N_REP')}", "replicates are more than the limit"),
    "size and n_rep": (f"{NORMAL}size: 1000000\nn_rep: 1000001", "limit of 1000000000000"),
    "levels": (
        model("u[record_dim_0, record_dim_0] ~ normal(0, 1)", "y ~ normal(sum(u), 1)") + "size: 100000",
        "combinations of levels",
    ),
    "bins": (statistic("count(y, by=cut(y, 1e15))"), "bins are more than the limit"),
    "groups": (
        statistic(f"count(y, by=[{f'cut(y, {list(range(200))}), ' * 9}])"),
        "more than 1000000 groups",
    ),
    "groups and replicates": (
        statistic(f"count(y, by=cut(y, {list(range(2000))}))") + "n_rep: 1000000",
        "more than the limit of 1000000000 values",
    ),
}


@pytest.mark.parametrize("case", PAST)
def test_past_a_limit(case):
    spec, message = PAST[case]
    done = capped("prior", *(() if "size:" in spec else ("--size", 5)), spec=spec)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize("command", ["posterior", "loo", "fixed"])
def test_the_longest_chain_runs(command):
    spec = model(*chain(98, "a_ + 0", "mu"), "y ~ normal(a98, sigma)")
    spec += f"statistics:\n  deep: mean(a98 + y{' + 1' * 140})\nn_rep: 200\n"
    done = run(command, SAMPLES / "newcomb.nc", "--spec", "-", input=spec)
    assert done.returncode == 0, done.stderr


def test_columns_of_many_levels_make_only_the_groups_that_have_records(tmp_path, rng):
    keys = np.array([rng.permutation(3000) for _ in range(6)]).T
    np.savetxt(tmp_path / "d.csv", keys, "%d", ",", header="a,b,c,d,e,f", comments="")
    spec = statistic("mean(y, by=[a, b, c, d, e, f])")
    done = capped("prior", "--data", tmp_path / "d.csv", "--n-rep", 5, "--jobs", 1, spec=spec)
    assert len(done.stdout.splitlines()) == 3001, done.stderr


def test_a_term_that_lines_share_is_analysed_once():
    """Each line uses the one before twice, so following every use would take 2^30 steps."""
    fit = bare_fit(np.arange(400.0), {"mu": [0.0, 0]})
    lines = [*chain(30, "(a_ + a_) / 2", "lag(y) + 1"), "y ~ normal(a30, 1e-9)"]
    result = yrep.posterior(fit, spec={"model": "\n".join(lines)}, statistics=["max"])
    np.testing.assert_allclose(result["replicated"]["max"], 399)


def test_the_steps_of_a_report_are_not_doubled_without_end():
    def log_density(depth):
        report = "abs(" * depth + "y" + ")" * depth + " > 1"
        fit = bare_fit(np.array([0.0, 1]), {"mu": [0.0, 0]})
        return sides(fit, "sum(logpdf(y))", model="y ~ normal(mu, 1)", recording=[{"report": report}])[0]

    outside = 2 * stats.norm.sf(1)
    assert log_density(3) == pytest.approx(np.log(outside * (1 - outside)))
    with refused("no density"):
        log_density(60)
