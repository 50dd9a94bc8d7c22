"""Chains of rows, from whichever reader, as the variables of a posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from yrep.commands.converters.contents import Contents, Item, Pieces, numbered
from yrep.commands.converters.layout import Layout, Notation, layouts
from yrep.commands.converters.rows import Scratch, block_height
from yrep.errors import YrepError, counted, listing
from yrep.language.arrays import Ints

# Stan's diagnostics under ArviZ's names. The others only lose their underscores.
_SAMPLER: dict[str, tuple[str, Any]] = {
    "accept_stat__": ("acceptance_rate", float),
    "stepsize__": ("step_size", float),
    "treedepth__": ("tree_depth", np.int64),
    "n_leapfrog__": ("n_steps", np.int64),
    "divergent__": ("diverging", bool),
}


@dataclass(frozen=True)
class Chain:
    title: str
    # Where its rows are in the scratch file.
    offsets: Ints
    # How many draws it should have had, where its file says so.
    planned: int = 0


@dataclass(frozen=True)
class Part:
    """Chains that have the same columns. Parts lie side by side: the same draws, of other variables."""

    columns: Sequence[str]
    chains: Sequence[Chain]


def as_contents(parts: Sequence[Part], notation: Notation, scratch: Scratch, keep: int | None) -> Contents:
    """A variable of a later part replaces one of the same name."""
    notes = []
    n_chains, n_draws = len(parts[0].chains), _length([c for part in parts for c in part.chains], keep)
    if (longest := max(len(chain.offsets) for chain in parts[0].chains)) > n_draws:
        notes.append(f"kept the first {n_draws} draws of each chain, of up to {longest}")
    parts = [replace(p, chains=[replace(c, offsets=c.offsets[:n_draws]) for c in p.chains]) for p in parts]
    _refuse_copies(parts[0], scratch)
    draws = (numbered("chain", n_chains), numbered("draw", n_draws))
    found: dict[str, tuple[Item, Layout, Part]] = {}
    for part in parts:
        for layout in layouts(part.columns, notation):
            if layout.name in found:
                notes.append(f"`{layout.name}` is taken from the generated quantities")
            if layout.n_absent:
                notes.append(
                    f"`{layout.name}` has no column for {counted(layout.n_absent, 'element')}, now NaN"
                )
            is_sampler = layout.name.endswith("__")
            name, dtype = _SAMPLER.get(layout.name, (layout.name.removesuffix("__") or "__", float))
            item = Item(
                "sample_stats" if is_sampler else "posterior", name, draws + layout.axes, np.dtype(dtype)
            )
            found[layout.name] = item, layout, part

    def pieces() -> Pieces:
        for part in parts:
            height = block_height(len(part.columns))
            for index, chain in enumerate(part.chains):
                for start in range(0, n_draws, height):
                    rows = scratch.read(chain.offsets[start : start + height], len(part.columns))
                    box = (slice(index, index + 1), slice(start, start + len(rows)))
                    for item, layout, owner in found.values():
                        if owner is part:
                            values = layout.take(rows)[None]
                            yield item, box, values if item.dtype == float else np.nan_to_num(values)

    return Contents([item for item, _, _ in found.values()], pieces, notes=notes)


def _length(chains: Sequence[Chain], keep: int | None) -> int:
    shortest = min(chains, key=lambda chain: len(chain.offsets))
    least = len(shortest.offsets)
    if not least:
        raise YrepError("there are no draws after warm-up", "Leave this file out.", where=shortest.title)
    remedy = f"To keep the first {least} draws of every chain, add --keep {least}."
    if keep and keep > least:
        raise YrepError(f"--keep is {keep}, but there are only {least} draws", remedy, where=shortest.title)
    if keep:
        return keep
    if short := [chain for chain in chains if len(chain.offsets) < chain.planned]:
        found = listing(f"{chain.title} has {len(chain.offsets)} of {chain.planned}" for chain in short)
        raise YrepError(f"draws are missing, so a run was stopped or is still going: {found}", remedy)
    if any(len(chain.offsets) > least for chain in chains):
        found = listing(f"{chain.title} has {len(chain.offsets)}" for chain in chains)
        raise YrepError(f"the chains differ in their number of draws: {found}", remedy)
    return least


def _refuse_copies(part: Part, scratch: Scratch) -> None:
    """A chain given twice would halve the stated Monte Carlo variance, and hide poor mixing from R-hat."""
    width = len(part.columns)

    def rows(chain: Chain, start: int, height: int) -> bytes:
        return scratch.read(chain.offsets[start : start + height], width).tobytes()

    alike: dict[int, list[Chain]] = {}
    for chain in part.chains:
        alike.setdefault(hash(rows(chain, 0, 8)), []).append(chain)
    height = block_height(width)
    for first, second in (pair for chains in alike.values() for pair in combinations(chains, 2)):
        starts = range(0, len(first.offsets), height)
        if all(rows(first, start, height) == rows(second, start, height) for start in starts):
            raise YrepError(
                f"{first.title} and {second.title} hold the same draws",
                "Give each chain once. Runs with the same seed and chain id repeat each other.",
            )
