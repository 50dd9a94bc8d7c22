"""Refreshes the docs: tables from the registries, and the output of the commands that they show."""

import os
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from yrep.language.binder import FUNCTIONS
from yrep.language.reductions import REDUCTIONS
from yrep.results.result import PVALUE_COLUMNS
from yrep.spec.keys import KEYS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Its scripts need the samplers.
NOT_RUN = {"saving-fits.md", "clusters.md"}
# NumPy's random streams change between versions, so the output of their commands is not compared.
SIMULATED = {"models.md", "recording.md", "examples.md", "heldout.md", "scores.md", "loo.md", "fitting.md"}
SIMULATED |= {"references.md", "exact.md", "calibration.md", "report.md", "comparing.md"}

CHECK = r"yrep (posterior|prior|heldout|loo|fixed|bootstrap|conditional|compare|bounds|merge) [^|>]*$"
TABLES = {
    "keys": [
        ("Key", "Value", "Meaning"),
        *((f"`{k}`", form.title, text) for k, (form, text) in KEYS.items()),
    ],
    "reductions": [
        ("Reduction", "Meaning"),
        *((f"`{r.signature.text}`", r.summary) for r in REDUCTIONS.values()),
    ],
    "functions": [("Function", "Meaning"), *((f"`{f.signature.text}`", f.summary) for f in FUNCTIONS)],
    "columns": [("Column", "Meaning"), *((f"`{name}`", text) for name, text in PVALUE_COLUMNS.items())],
}


def without_output(text):
    return re.sub(r"(?ms)^```console\n.*?^```", "", text)


def registry(name):
    """MODULE.NAME: a section's keys, a table's columns, or entries that have a `summary`."""
    module, _, attribute = name.rpartition(".")
    entries = getattr(import_module(f"yrep.{module}"), attribute)
    first = next(iter(entries.values()))
    if isinstance(first, str):
        return [("Column", "Meaning"), *((f"`{key}`", text) for key, text in entries.items())]
    if hasattr(first, "summary"):
        return [("Name", "Meaning"), *((f"`{key}`", each.summary) for key, each in entries.items())]
    return [
        ("Key", "Value", "Meaning"),
        *((f"`{k}`", form.title, text) for k, (form, text) in entries.items()),
    ]


def table(name):
    header, *rows = TABLES.get(name) or registry(name)
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


def workspace(folder):
    (folder / "sample_fits").symlink_to(ROOT / "sample_fits")
    return folder


def shell(command, folder):
    """What a terminal would show of a command, which must succeed."""
    if (
        re.match(
            CHECK,
            command,
        )
        and "--format" not in command
    ):
        command += " --format table"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {k: v for k, v in os.environ.items() if k != "FORCE_COLOR"} | {
        "PATH": path,
        "LC_ALL": "C.UTF-8",
    }
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return "".join(f"{line.rstrip()}\n" for line in done.stdout.splitlines())


def refreshed(page, folder):
    """A block that starts with `# NAME.yaml` or `# NAME.py` is a file; other Python and console blocks run."""

    def block(match):
        language, body = match.groups()
        if name := re.match(r"# (\w+\.(?:yaml|py|csv))\n", body):
            (folder / name[1]).write_text(body[name.end() :] if language == "csv" else body)
        elif language == "python":
            subprocess.run([sys.executable, "-c", body], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        elif language == "console":
            commands = re.findall(r"^\$ (.*)", body, re.MULTILINE)
            body = "".join(f"$ {command}\n{shell(command, folder)}" for command in commands)
        return f"```{language}\n{body}```"

    text = re.sub(
        r"<!-- (?!end )([\w.]+) -->\n.*?<!-- end -->",
        lambda match: f"<!-- {match[1]} -->\n{table(match[1])}\n<!-- end -->",
        page.read_text(),
        flags=re.DOTALL,
    )
    return text if page.name in NOT_RUN else re.sub(r"```(\w+)\n(.*?)```", block, text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in [Path(each) for each in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder:
            page.write_text(refreshed(page, workspace(Path(folder))))
