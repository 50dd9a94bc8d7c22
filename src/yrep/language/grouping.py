"""by=: the groups that one or more keys make."""

import unicodedata
from collections.abc import Sequence
from functools import partial

import numpy as np

from yrep.errors import YrepError
from yrep.language import labels
from yrep.language.arrays import Array
from yrep.language.axes import Axis, Groups
from yrep.language.terms import Term, computed

MAX_GROUPS = 1_000_000


def groups_of(keys: Sequence[Term], name: str, members: Axis) -> tuple[Groups, Term]:
    """The axis of groups and each member's code. Fixed keys make only the groups that have members."""
    levels, codes = zip(*(_levels(key) for key in keys), strict=True)
    sizes = [len(each) for each in levels]
    fixed = all(key.constant for key in keys)
    if not fixed and np.prod(sizes, dtype=float) > MAX_GROUPS:
        raise YrepError(f"by= makes more than {MAX_GROUPS} groups", "Use fewer keys or bins.")
    if fixed:
        members_codes = labels.row_codes([code.value[0] for code in codes])
        member = np.empty(members_codes.max(initial=-1) + 1, np.intp)
        member[members_codes] = np.arange(members.size)
        chosen = [code.value[0][member] for code in codes]
        combined = computed(lambda *_: members_codes[None], codes, (members,), "internal")
    else:
        chosen = list(np.unravel_index(np.arange(np.prod(sizes)), sizes))
        combined = computed(partial(_combine, sizes), codes, (members,), "internal", smooth=False)
    parts = [each[at] for each, at in zip(levels, chosen, strict=True)]
    names = labels.joined(parts) if len(parts) > 1 else parts[0]
    return Groups(name, len(names), names, members, members_codes if fixed else None, len(keys)), combined


def _combine(sizes: list[int], combined: Array, *codes: Array) -> Array:
    for size, code in zip(sizes[1:], codes, strict=True):
        combined = combined * size + code
    return combined


def _levels(key: Term) -> tuple[Array, Term]:
    if not key.constant:
        if key.levels is None and key.kind != "condition":
            raise YrepError(
                "by= is given values that change from draw to draw",
                "Group by a column or a condition, or bin the values with cut(x, bins).",
            )
        return np.array(key.levels or ("False", "True")), key
    values = key.value[0]
    levels, codes = labels.factorize(values, sort=key.dimension is None)
    names = key.levels or (("False", "True") if key.kind == "condition" else None)
    if names:
        levels = np.array([labels.MISSING_LABEL if np.isnan(at) else names[int(at)] for at in levels])
    coded = computed(lambda _: codes[None], [key], key.axes, "internal")
    if key.kind == "text" and (twins := _spelt_alike(levels.tolist())):
        coded = coded.noting(f"the labels {twins[0]!r} and {twins[1]!r} are separate groups")
    return levels, coded


def _spelt_alike(texts: list[str]) -> tuple[str, str] | None:
    """Two labels that may be one, mistyped. They are not merged, since Aa and aa can be two genotypes."""
    seen: dict[str, str] = {}
    for text in texts:
        folded = " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split())
        if seen.setdefault(folded, text) != text:
            return seen[folded], text
    return None
