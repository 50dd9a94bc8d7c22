"""merge: the shards of a batch, as one run would have written them."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from yrep.errors import YrepError, listing
from yrep.results.checkpoints import duplicate
from yrep.results.folder import RUN_FILE, result_folder
from yrep.results.parts import Batch, result_of
from yrep.results.provenance import CIRCUMSTANCES
from yrep.results.reading import read_batch, read_record
from yrep.results.result import Result
from yrep.results.saving import write_results
from yrep.results.shelf import Shelf

Record = dict[str, Any]
_SAME = "Give the shards of one batch: the same command, fits, spec, data, options and versions."


def merge(
    *shards: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    command: Sequence[str] | None = None,
) -> Result:
    """Join the folders that a check wrote with `shard`, in any order. Every shard must be given, once."""
    if not shards:
        raise YrepError("no shard is given", "Give the folders that were written with --shard and --out.")
    names = [os.fspath(each) for each in shards]
    records = [_record(name) for name in names]
    _check_whole(names, records)
    first = records[0]
    protected = [Path(name, RUN_FILE) for name in names]
    files = sorted({name for record in records for name in record["files"]})
    with nullcontext() if out is None else result_folder(Path(out), protected, files) as folder:
        shelf = Shelf(first["batch"]["n_fits"])
        batches = [read_batch(name, shelf) for name in names]
        if [(each.id, each.shard) for each in batches] != [_identity(record) for record in records]:
            raise YrepError("another run replaced a shard while it was read", "Try again.")
        parts = sorted((part for each in batches for part in each.parts), key=lambda part: part.position)
        batch: Batch = replace(batches[0], shard=None, parts=parts)
        result = result_of(batch, first["check"])
        if folder:
            for path in filter(None, (part.replicates for part in parts)):
                duplicate(path, folder.staging / path.name)
            inputs = [*(part.fingerprint for part in parts if part.fingerprint), *_shared_inputs(records)]
            write_results(folder, result, command, {key: first[key] for key in CIRCUMSTANCES}, inputs, batch)
    return replace(result, record={"batch": batch.record()})


def _record(name: str) -> Record:
    try:
        record = read_record(Path(name))
        whole = _identity(record)[1] is None
    except YrepError as error:
        error.where = name
        raise
    except (LookupError, TypeError, ValueError):
        whole = True
    if whole:
        raise YrepError("these results are not a shard", "Give folders written with --shard I/N.", where=name)
    return record


def _identity(record: Record) -> tuple[str, tuple[int, int] | None]:
    shard = record["batch"]["shard"]
    return record["batch"]["id"], shard and (int(shard[0]), int(shard[1]))


def _shared_inputs(records: Sequence[Record]) -> list[Record]:
    fits = {part["input"] for record in records for part in record["batch"]["parts"]}
    return [each for each in records[0]["inputs"] if each["path"] not in fits]


def _check_whole(names: Sequence[str], records: Sequence[Record]) -> None:
    kinds = [(record["batch"]["id"], record["batch"]["shard"][1]) for record in records]
    # The odd one out is the one to name.
    usual = kinds.index(Counter(kinds).most_common(1)[0][0])
    seen: dict[int, str] = {}
    for name, record, kind in zip(names, records, kinds, strict=True):
        if kind != kinds[usual]:
            problem = (
                f"this shard is of another batch than {names[usual]}: {_difference(record, records[usual])}"
            )
            raise YrepError(problem, _SAME, where=name)
        index, count = record["batch"]["shard"]
        if index in seen:
            problem = f"shard {index}/{count} is repeated: it is also in {seen[index]}"
            raise YrepError(problem, "Give each shard once.", where=name)
        seen[index] = name
    if len(seen) < count:
        first = [f"{i}/{count}" for i in range(1, min(count, len(seen) + 8) + 1) if i not in seen][:8]
        more = f" and {rest} more" if (rest := count - len(seen) - len(first)) else ""
        problem = f"{'shards' if first[1:] else 'shard'} {listing(first)}{more} {'are' if first[1:] else 'is'} missing"
        raise YrepError(problem, "Run what is missing with --shard, and give every shard's folder.")


def _difference(record: Record, usual: Record) -> str:
    def aspects(each: Record) -> dict[str, Any]:
        batch = each["batch"]
        return {
            "the command": each["check"],
            "the number of shards": batch["shard"][1],
            "the number of fits": batch["n_fits"],
            **{f"`{key}`": value for key, value in (each["spec"] | batch["options"]).items()},
            **{f"the file {file['path']}": file for file in _shared_inputs([each])},
            **{f"the version of {name}": version for name, version in each["versions"].items()},
            "the kind of processor": each["machine"],
        }

    own, other = aspects(record), aspects(usual)
    differing = [name for name in own | other if own.get(name) != other.get(name)]
    return f"they differ in {listing(differing or ['the list of fits'])}"
