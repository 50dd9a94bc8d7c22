"""convert: CmdStan's CSV, tables of draws and Zarr stores, to NetCDF."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from yrep.commands.converters.cmdstan import is_stan_csv, read_cmdstan
from yrep.commands.converters.contents import Contents, write_contents
from yrep.commands.converters.draws_tables import read_draws_tables
from yrep.commands.converters.grouping import arrange, as_prior
from yrep.commands.converters.rows import Scratch
from yrep.commands.converters.zarr_stores import read_zarr
from yrep.errors import YrepError, unreadable
from yrep.inputs.fit import NETCDF_SIGNATURES, R_FILE, is_r_file, is_zarr
from yrep.inputs.tables import PARQUET_SIGNATURE, read_table

PathLike = str | os.PathLike[str]
Names = str | Sequence[str] | None

# The root attribute that marks a file as convert's. It lists the groups, since ArviZ keeps it on saving more.
_MARK = "converted_groups"
_STAN, _TABLE, _ZARR = "Stan's CSV", "a plain table", "a Zarr store"


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote. It serves as a path, so it can be given to a check."""

    path: Path
    n_chains: int
    n_draws: int
    # The shape of one draw of each variable, by group.
    groups: dict[str, dict[str, tuple[int, ...]]]
    # The name that each renamed variable had, by `group/name`.
    renamed: dict[str, str]
    notes: list[str]

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def convert(
    files: PathLike | Sequence[PathLike],
    *,
    out: PathLike,
    data: Any = None,
    observed: Names = None,
    replicates: Names = None,
    log_likelihood: Names = None,
    keep: int | None = None,
    prior: bool = False,
    force: bool = False,
) -> Conversion:
    """Write CmdStan's CSV files, tables of draws or a Zarr store as one fit that yrep and ArviZ open."""
    paths = [Path(each) for each in ([files] if isinstance(files, str | os.PathLike) else files)]
    if not paths:
        raise YrepError("there is nothing to convert", "Give at least one file.")
    if keep is not None and keep < 1:
        raise YrepError(f"--keep is {keep}", "Keep at least 1 draw.")
    inputs = [*paths, *([Path(data)] if isinstance(data, str | os.PathLike) else [])]
    table = None if data is None else read_table(data)
    with _replacing(Path(out), inputs, force) as partial, tempfile.TemporaryFile(dir=partial.parent) as file:
        contents = _read(paths, Scratch(file), keep)
        arrange(contents, table, *(_names(each) for each in (observed, replicates, log_likelihood)))
        if prior:
            as_prior(contents)
        root = {**contents.attrs.get("", {}), _MARK: _listed(item.group for item in contents.items)}
        write_contents(partial, replace(contents, attrs={**contents.attrs, "": root}))
    return _summary(Path(out), contents)


def _names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _listed(groups: Iterable[str]) -> str:
    return " ".join(sorted({group.partition("/")[0] for group in groups} - {""}))


def _read(paths: Sequence[Path], scratch: Scratch, keep: int | None) -> Contents:
    kinds = [_kind(path) for path in paths]
    for path, kind in zip(paths, kinds, strict=True):
        if kind != kinds[0]:
            raise YrepError(
                f"this is {kind}, and {paths[0]} is {kinds[0]}", "Give the files of one fit.", where=str(path)
            )
    if kinds[0] != _ZARR:
        return (read_cmdstan if kinds[0] == _STAN else read_draws_tables)(paths, scratch, keep)
    if len(paths) > 1 or keep:
        raise YrepError("a Zarr store is converted whole and alone", "Give one store, and no --keep.")
    return read_zarr(paths[0])


def _kind(path: Path) -> str:
    where = str(path)
    with unreadable(path):
        if is_zarr(path):
            return _ZARR
        if path.is_dir():
            raise YrepError("this folder is not a Zarr store", f"Name its files: {path}/*.csv.", where=where)
        if path.exists() and not path.is_file():
            raise YrepError("draws cannot be read from a pipe", "Save them to a file first.", where=where)
        with path.open("rb") as file:
            head = file.read(512)
    if head.startswith(NETCDF_SIGNATURES):
        remedy = "Check it as it is; if it lacks the data, give the check --data."
        raise YrepError("this is NetCDF already", remedy, where=where)
    if is_r_file(head):
        raise YrepError(f"this is {R_FILE[0]}", R_FILE[1], where=where)
    if head.lstrip().startswith(b"{"):
        raise YrepError("this is JSON, not draws", "Give Stan's data with --data.", where=where)
    return _STAN if not head.startswith(PARQUET_SIGNATURE) and is_stan_csv(path) else _TABLE


@contextmanager
def _replacing(out: Path, inputs: Sequence[Path], force: bool) -> Iterator[Path]:
    """A path to write to, which takes the place of `out` in one step."""
    target = Path(os.path.realpath(out))
    partial = target.with_name(f".yrep-{os.urandom(6).hex()}.nc")
    try:
        _check_replaceable(out, target, inputs, force)
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        _check_replaceable(out, target, inputs, force)
        partial.replace(target)
    except OSError as error:
        remedy = "Choose a folder that can be written to, with room for twice the draws."
        raise YrepError(f"cannot write the fit: {error.strerror or error}", remedy, where=str(out)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _check_replaceable(out: Path, target: Path, inputs: Sequence[Path], force: bool) -> None:
    for path in filter(Path.exists, inputs):
        places = (target, *target.parents) if is_zarr(path) else (target,)
        if any(each.exists() and each.samefile(path) for each in places):
            raise YrepError(f"--out would change the input {path}", "Choose another --out.", where=str(out))
    if target.exists() and not target.is_file():
        raise YrepError(
            "this is not a regular file", "--out names the file to write, such as fit.nc.", where=str(out)
        )
    # An empty file, as mktemp makes, has nothing to lose.
    if target.exists() and target.stat().st_size and not force and not _is_converted(target):
        remedy = "Choose another --out, or add --force."
        raise YrepError(
            "yrep convert did not write this file, so will not replace it", remedy, where=str(out)
        )


def _is_converted(path: Path) -> bool:
    import h5py

    with suppress(OSError, KeyError, RuntimeError), path.open("rb") as file, h5py.File(file, "r") as root:
        groups = _listed(name for name, member in root.items() if isinstance(member, h5py.Group))
        return root.attrs[_MARK] in (groups, groups.encode())
    return False


def _summary(out: Path, contents: Contents) -> Conversion:
    groups: dict[str, dict[str, tuple[int, ...]]] = {}
    for item in contents.items:
        groups.setdefault(item.group, {})[item.name] = tuple(axis.size for axis in item.value_axes)
    main = sorted(contents.items, key=lambda item: item.group == "posterior")
    sizes = {axis.name: axis.size for item in main for axis in item.axes}
    renamed = {
        f"{i.group}/{i.name}": i.attrs["original_name"] for i in contents.items if "original_name" in i.attrs
    }
    return Conversion(out, sizes.get("chain", 1), sizes["draw"], groups, renamed, contents.notes)
