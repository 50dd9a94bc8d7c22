"""How some results were made, and how to make them again."""

import io
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from yrep.errors import counted, listing
from yrep.figures.folds import wholes
from yrep.figures.words import prose, shortened
from yrep.pages.blocks import Block, Code, Item, Items, Paragraph
from yrep.results.result import FitResult, Result

_FACTS = {
    "training": "Training",
    "withheld": "Withheld",
    "allowed": "Allowed",
    "rationale": "Rationale",
    "kept": "Kept",
    "redrawn": "Redrawn",
    "refitted": "Refitted",
    "assumed": "Assumed",
    "recording": "Recording",
    "verified": "Verified",
    "not_verified": "Not verified",
}
_MOST_VARIANTS, _MOST_INPUTS = 3, 8


def _words(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "; ".join(str(each).rstrip(".") for each in value) + "."
    return str(value)


def _facts(fit: FitResult) -> dict[str, str]:
    facts = {"Reference": fit.reference}
    lines = (f"{each['line']} ({each['reason']})" for each in fit.account.get("unverified", ()))
    account = {**fit.account, "not_verified": [*fit.account.get("not_verified", ()), *lines]}
    facts |= {title: _words(account[key]) for key, title in _FACTS.items() if account.get(key)}
    # The rationale is the user's own text.
    facts = {title: text if title == "Rationale" else prose(text) for title, text in facts.items()}
    if found := fit.convergence:
        parts = [f"the largest R-hat is {found.r_hat:.3f}, for {found.worst}"] if found.r_hat else []
        parts += [counted(found.divergences, "divergence")] if found.divergences is not None else []
        parts += [f"not examined: {listing(found.not_examined)}"] if found.not_examined else []
        facts["Sampling"] = "; ".join(parts)
    return {
        title: text[0].upper() + text[1:] if title in ("Reference", "Sampling") else text
        for title, text in facts.items()
        if text
    }


def _account(fits: Sequence[FitResult]) -> Iterator[Item]:
    """What all the fits share is said once."""
    owners: dict[str, dict[str, list[str]]] = {
        title: {} for title in ("Reference", *_FACTS.values(), "Sampling")
    }
    for fit in fits:
        for title, text in _facts(fit).items():
            owners[title].setdefault(shortened(text, 2000), []).append(fit.fit)
    for title, variants in owners.items():
        texts = [
            text if len(variants) == 1 else f"{listing(names, 3)}: {text}" for text, names in variants.items()
        ]
        if len(texts) > _MOST_VARIANTS:
            texts[_MOST_VARIANTS:] = [f"run.json has {len(texts) - _MOST_VARIANTS} more."]
        if texts:
            yield Item(title, " | ".join(texts))


def quoted(argument: str) -> str:
    """For a shell. What cannot be shown is spelt out in the $'...' of bash and zsh."""
    if argument.isprintable():
        return shlex.quote(argument)
    codes = os.fsencode(argument)
    return "$'" + "".join(chr(c) if 32 <= c < 127 and c not in b"'\\" else f"\\x{c:02x}" for c in codes) + "'"


def _yaml(spec: Mapping[str, Any]) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.scalarstring import LiteralScalarString

    writer, text = YAML(), io.StringIO()
    writer.width = 1000
    writer.dump(
        {k: LiteralScalarString(v) if isinstance(v, str) and "\n" in v else v for k, v in spec.items()}, text
    )
    return text.getvalue().rstrip()


def method(result: Result) -> Iterator[Block]:
    record = result.record
    facts = list(_account(wholes(result)))
    if inputs := record.get("inputs"):
        hashed = (
            f"{each['path']}" + (f" (SHA-256 {each['sha256'][:12]}…)" if "sha256" in each else "")
            for each in inputs
        )
        facts.append(Item("Inputs", listing(hashed, _MOST_INPUTS)))
    if versions := record.get("versions"):
        shown = (
            f"{name} {versions[name]}" for name in ("yrep", "python", "numpy", "scipy") if name in versions
        )
        seed = f"; seed {record['seed']}" if result.check not in ("bounds", "compare") else ""
        facts.append(Item("Software", ", ".join(shown) + seed))
    if facts:
        yield Items(facts, "facts")
    if command := record.get("command"):
        yield Paragraph("This command, run in the same folder, makes the results again:")
        yield Code(" ".join(map(quoted, command)), "sh")
    else:
        yield Paragraph(f"The results were made from Python, by yrep.{result.check}().")
    if result.check != "compare" and (spec := record.get("spec")):
        yield Code(_yaml(spec), "yaml", "The spec, as it was resolved")
