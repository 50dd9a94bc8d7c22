"""A user's file imports its neighbours, and an edit of one is a change of the code."""

from pathlib import Path

import pytest

import yrep
from fits import refused, run
from yrep.results.reading import read_result

SPEC = "statistics:\n  s:\n    python: own.py:s\n"
# The body of the statistic, and the other files. The last of them gives the number.
IMPORTS = {
    "module": ("import near; return near.N", {"near.py": ""}),
    "from a package": ("from lib import near; return near.N", {"lib/__init__.py": "", "lib/near.py": ""}),
    "namespace": ("import lib.deep.near as n; return n.N", {"lib/deep/near.py": ""}),
    "relative": (
        "from lib.deep import get; return get()",
        {"lib/deep/__init__.py": "def get():\n    from ..near import N\n    return N", "lib/near.py": ""},
    ),
    "circle": ("import a; return a.near.N", {"a.py": "import near", "near.py": "import a\n"}),
}


def write(folder, body, files, number):
    texts = {"own.yaml": SPEC, "own.py": f"def s(y):\n    {body}\n", **files}
    texts[list(files)[-1]] += f"N = {number}\n"
    for name, text in texts.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


def observed(result):
    return [row["observed"] for row in result.pvalues]


@pytest.mark.parametrize("kind", IMPORTS)
def test_resuming_sees_a_module_that_a_function_imports(fits, kind):
    for number in (1, 22):
        write("code", *IMPORTS[kind], number)
        done = run("posterior", *fits[:2], "-s", "code/own.yaml", "--allow-code", "--resume", "-o", "out")
        assert done.returncode == 0, done.stderr
        assert observed(read_result("out")) == [number, number]


@pytest.mark.parametrize(("edited", "merges"), [("near.py", False), ("unused.py", True)])
def test_shards_share_their_modules(fits, edited, merges):
    write("code", *IMPORTS["module"], 1)
    for shard in "12":
        Path("code", edited).write_text(f"N = {shard * int(shard)}\n")
        run("posterior", *fits, "-s", "code/own.yaml", "--allow-code", "--shard", f"{shard}/2", "-o", shard)
    if merges:
        assert observed(yrep.merge("1", "2", out="all")) == [1] * len(fits)
    else:
        with refused("near.py"):
            yrep.merge("1", "2", out="all")


def test_each_spec_gets_its_own_module_of_a_name(fits):
    for number in (1, 2):
        write(str(number), "import namesake; return namesake.N", {"namesake.py": ""}, number)
    for number in (1, 2, 1):
        assert observed(yrep.posterior(fits[0], spec=f"{number}/own.yaml", allow_code=True)) == [number]
