"""Tables with one row for each draw, as R's posterior package writes them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain as chained
from pathlib import Path

import numpy as np

from yrep.commands.converters.chains import Chain, Part, as_contents
from yrep.commands.converters.contents import BLOCK_VALUES, Contents
from yrep.commands.converters.layout import r_element
from yrep.commands.converters.rows import Line, Scratch, block_height, fields, parsed, text_lines
from yrep.errors import YrepError, listing, located
from yrep.inputs.by_record import Spool
from yrep.inputs.tables import PARQUET_SIGNATURE, parquet_file
from yrep.language import labels
from yrep.language.arrays import Floats, Ints
from yrep.language.spelling import normal

_CHAIN, _ITERATION, _DRAW, _WEIGHT = _RESERVED = (".chain", ".iteration", ".draw", ".log_weight")
_UNDOTTED = {"chain": _CHAIN, "iteration": _ITERATION, "iter": _ITERATION, "draw": _DRAW}
# What write.csv, readr and pandas call a first column of row names.
_ROW_NAMES = ("", "...1", "Unnamed: 0", "__index_level_0__")
# A comment, but not a spreadsheet's #N/A or #DIV/0! in the first cell; or a row of bare separators.
_NO_ROW = re.compile(r"#(?![A-Z][A-Z/0]+[!?]?[,;\t\n])|[,;\s]*$")
_WRITE = 'In R: write.csv(posterior::as_draws_df(fit), "draws.csv").'

_Opened = tuple[list[str], Iterator[Floats]]


@dataclass(frozen=True)
class _Sheet:
    path: Path
    offsets: Ints
    # The reserved columns that it has.
    keys: dict[str, Floats]

    @property
    def chain(self) -> Floats:
        return self.keys.get(_CHAIN, np.ones(len(self.offsets)))

    @property
    def order(self) -> Floats:
        return self.keys.get(_ITERATION, self.keys.get(_DRAW, np.arange(len(self.offsets), dtype=float)))


def read_draws_tables(paths: Sequence[Path], scratch: Scratch, keep: int | None) -> Contents:
    """Files with the same variables are stacked, and files with others are joined by draw."""
    stacks: dict[frozenset[str], tuple[list[str], list[_Sheet]]] = {}
    for path in paths:
        with located(str(path)), _opened(path) as (names, blocks):
            names = _checked(_of_a_matrix(names, path))
            variables = [name for name in names if name not in _RESERVED]
            columns, sheets = stacks.setdefault(frozenset(variables), (variables, []))
            for other, (_, others) in stacks.items():
                if others and others is not sheets and not other.isdisjoint(variables):
                    odd = listing(sorted(other.symmetric_difference(variables)), 4)
                    remedy = "Give files with the same variables, for other chains, or with none in common."
                    raise YrepError(f"its columns differ from those of {others[0].path}, in {odd}", remedy)
            sheets.append(_spooled(path, names, blocks, columns, scratch))
    parts = _side_by_side([(Part(columns, _chains(sheets)), sheets) for columns, sheets in stacks.values()])
    contents = as_contents(parts, r_element, scratch, keep)
    if len(parts[0].chains) == 1 and not any(
        _CHAIN in s.keys for _, sheets in stacks.values() for s in sheets
    ):
        contents.notes.append("there is no column `.chain`, so the draws are taken as one chain")
    return contents


@contextmanager
def _opened(path: Path) -> Iterator[_Opened]:
    with path.open("rb") as file:
        is_parquet = file.read(4) == PARQUET_SIGNATURE
    if is_parquet:
        yield _parquet(path)
    else:
        with text_lines(path) as lines:
            yield _text(line for line in lines if not _NO_ROW.match(line[1]))


def _parquet(path: Path) -> _Opened:
    file = parquet_file(path)
    names = file.schema_arrow.names
    names = [name for name in names if not _is_row_name(name, names)]

    def blocks() -> Iterator[Floats]:
        # pyarrow holds a row group of all the columns that it is reading, so they are read a few at a time.
        n_rows = file.metadata.num_rows
        turned, step = Spool(len(names), n_rows), max(1, BLOCK_VALUES // max(n_rows, 1))
        for start in range(0, len(names), step):
            some = names[start : start + step]
            table, values = file.read(some, use_threads=False), np.empty((len(some), n_rows))
            for row, name in zip(values, some, strict=True):
                try:
                    row[:] = table[name].to_numpy()
                except (ValueError, TypeError):
                    raise YrepError(f"column `{name}` does not hold numbers", _WRITE) from None
            turned.write(start, values)
        height = block_height(len(names))
        for start in range(0, n_rows, height):
            yield turned.read(range(start, min(start + height, n_rows)))

    return names, blocks()


def _text(lines: Iterator[Line]) -> _Opened:
    header, first = next(lines, None), next(lines, None)
    if header is None or first is None:
        raise YrepError("the file has no rows of draws", _WRITE)
    row = first[1].strip(" \n")
    # What stands between the names separates. Only the row shows it for one column beside unnamed row names.
    between = [re.sub(r'"[^"]*"|\[[^][]*\]|\([^()]*\)', "", text) for text in (header[1].strip(" \n"), row)]
    separator = next((mark for text in between for mark in ";\t,| " if mark in text), ",")
    names = _rejoined(fields(header[1].strip(" \n"), separator), separator)
    # write.table names no column for its row names, and read.csv takes those of write.csv for a column X.
    cells = fields(row, separator)
    names = [""] * (len(cells) == len(names) + 1) + names
    is_label = [
        _is_row_name(name, names) or (name in ("X", "X.1") and c.isdecimal())
        for name, c in zip(names, cells[:4], strict=False)
    ]
    skipped = [*is_label, False].index(False)

    def rows() -> Iterator[Line]:
        for number, text in chained([first], lines):
            text = text.split(separator, skipped)[-1]
            # A row is all numbers, so a comma that does not separate is a decimal mark.
            yield number, text if separator == "," else text.replace(",", ".")

    return names[skipped:], parsed(rows(), names[skipped:], separator)


def _is_row_name(name: str, names: list[str]) -> bool:
    """A tibble numbers all the columns of a bare matrix as it does an unnamed first one."""
    return name in _ROW_NAMES and not (name == "...1" and "...2" in names)


def _rejoined(cells: list[str], separator: str) -> list[str]:
    """Without quotes, r[A,1] is split in two."""
    names: list[str] = []
    for cell in cells:
        if names and names[-1].count("[") > names[-1].count("]"):
            names[-1] += separator + cell
        else:
            names.append(cell)
    return names


def _of_a_matrix(names: list[str], path: Path) -> list[str]:
    """write.csv numbers the columns of a bare matrix, such as posterior_predict()'s. The file's name is its name."""
    numbers = [
        int(found[1]) for name in names if (found := re.fullmatch(r"(?:[VX]|\.{3})?([0-9]{1,9})", name))
    ]
    if not names or len(numbers) < len(names):
        return names
    # rstanarm's columns are the row names of the data, which have gaps where rows were left out.
    if numbers != sorted(set(numbers)):
        raise YrepError(
            "the columns are numbered, but not in order", "Name them y_rep[1], y_rep[2] and so on."
        )
    stem = Path(path.name.removesuffix(".gz")).stem
    return [f"{stem}[{i}]" for i in range(1, len(names) + 1)]


def _checked(names: list[str]) -> list[str]:
    names = list(map(normal, names))
    if not set(names) & set(_RESERVED):
        names = [_UNDOTTED.get(name.lower(), name) for name in names]
    if all(re.match(r"X?\d+\..", name) for name in names):
        raise YrepError("this is a draws_array, with a column for each chain and variable", _WRITE)
    if {"value", ".value"} & set(names) and {"parameter", "variable", ".variable"} & {
        n.lower() for n in names
    }:
        raise YrepError("this table is long, with a row for each draw and variable", _WRITE)
    has_elements = any(r_element(name)[1] for name in names)
    if set(names) <= set(_RESERVED) or not (has_elements or {*_RESERVED, "lp__"} & set(names)):
        problem = f"this is not a table of draws: its columns are {listing(names, 6)}"
        raise YrepError(problem, f"{_WRITE} Give a table of data with --data.")
    if repeated := [name for name, count in Counter(names).items() if count > 1 or not name]:
        raise YrepError(f"a column is named `{repeated[0]}` twice, or has no name", _WRITE)
    return names


def _spooled(
    path: Path, names: list[str], blocks: Iterator[Floats], columns: list[str], scratch: Scratch
) -> _Sheet:
    place = {name: at for at, name in enumerate(names)}
    wanted, reserved = np.array([place[name] for name in columns]), [n for n in _RESERVED if n in place]
    found = [(scratch.append(b.take(wanted, axis=1)), b[:, [place[n] for n in reserved]]) for b in blocks]
    if not found:
        raise YrepError("the file has no rows of draws", _WRITE)
    offsets, values = map(np.concatenate, zip(*found, strict=True))
    # tidybayes leaves .chain and .iteration empty where it has lost them.
    keys = {name: each for name, each in zip(reserved, values.T, strict=True) if not np.isnan(each).all()}
    for name, each in keys.items():
        if name == _WEIGHT and (each != each[0]).any():
            raise YrepError("the draws have unequal weights", "Use posterior::resample_draws() first.")
        if np.isnan(each).any():
            raise YrepError(f"`{name}` is missing in row {np.isnan(each).argmax() + 1}", _WRITE)
    sheet = _Sheet(path, offsets, keys)
    if _repeats(sheet.chain, sheet.order):
        remedy = "Give one row for each draw, and a column for each element of a variable, such as y_rep[1]."
        raise YrepError("several rows belong to one draw of one chain", remedy)
    return sheet


def _repeats(chain: Floats, order: Floats) -> bool:
    return len(np.unique(chain + 1j * order)) < len(chain)


def _chains(sheets: Sequence[_Sheet]) -> list[Chain]:
    chain, order, offsets = (
        np.concatenate([getattr(sheet, key) for sheet in sheets]) for key in ("chain", "order", "offsets")
    )
    file = np.repeat(np.arange(len(sheets)), [len(sheet.offsets) for sheet in sheets])
    codes = labels.factorize(chain)[1]
    # A chain saved on its own is renumbered as chain 1, or has no number.
    if _repeats(chain, order) or any(_CHAIN not in sheet.keys for sheet in sheets):
        codes = file * len(chain) + codes
    return [
        Chain(f"chain {chain[at[0]]:g} of {sheets[file[at[0]]].path}", offsets[at[np.argsort(order[at])]])
        for at in labels.members(codes)
    ]


def _side_by_side(stacks: list[tuple[Part, list[_Sheet]]]) -> list[Part]:
    """posterior_predict() returns the draws in order but without their chains, so those come from the others."""
    (lead, lead_sheets), *others = sorted(stacks, key=lambda stack: -len(stack[0].chains))
    lengths = [len(chain.offsets) for chain in lead.chains]
    parts = [lead]
    for part, sheets in others:
        offsets = np.concatenate([chain.offsets for chain in part.chains])
        same_chains = len(part.chains) == 1 or [len(chain.offsets) for chain in part.chains] == lengths
        numbers = [
            np.unique([*chained(*(s.keys.get(_DRAW, ()) for s in each))]) for each in (lead_sheets, sheets)
        ]
        renumbered = len(numbers[0]) == len(numbers[1]) and not np.array_equal(numbers[0], numbers[1])
        if len(offsets) != sum(lengths) or not same_chains or renumbered:
            raise YrepError(
                f"its {len(offsets)} draws are not the {sum(lengths)} of {lead_sheets[0].path}",
                "Save every draw in both files, in the same order.",
                where=str(sheets[0].path),
            )
        pieces = np.split(offsets, np.cumsum(lengths)[:-1])
        parts.append(Part(part.columns, [Chain(str(sheets[0].path), piece) for piece in pieces]))
    return parts
