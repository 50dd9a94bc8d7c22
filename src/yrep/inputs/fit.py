"""An open fit: its groups, from a NetCDF file of any generation or from an object."""

import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from yrep.errors import YrepError, located, suggestion, unreadable
from yrep.inputs.variables import Group, Variable
from yrep.language.reductions import REDUCTIONS
from yrep.spec.spec import Spec

HDF5_SIGNATURE, CLASSIC_SIGNATURE = b"\x89HDF\r\n\x1a\n", b"CDF"
NETCDF_SIGNATURES = (HDF5_SIGNATURE, b"CDF\1", b"CDF\2", b"CDF\5")
_SAVE = "Give a fit that ArviZ saved with to_netcdf()."
_CONVERT = "Run `yrep convert FILE... --data DATA --out fit.nc`, and check fit.nc."
_SPEC = "Give a spec with --spec; in Python, as `spec=`."
_DATA = f"Give data with --data; in Python, as `data=`. If it holds draws: {_CONVERT}"
_REMEDIES = dict.fromkeys((".csv", ".tsv", ".json"), _DATA) | dict.fromkeys((".yaml", ".yml"), _SPEC)
R_FILE = (
    "a saved R object",
    'In R, run write.csv(posterior::as_draws_df(fit), "draws.csv"); then `yrep convert draws.csv`.',
)
# The column names that mark a table of draws; a wide table has them only at the end of a long header.
_DRAWS_HEADER = re.compile(rb"[^\n]*?(\.chain|\.draw|lp__|\w\[\d+[],])")


class Fit:
    def __init__(
        self,
        name: str,
        groups: Mapping[str, Callable[[], Group]],
        spec: Spec | None,
        single: Callable[[str, str], Variable | None] | None = None,
    ) -> None:
        self.name = name
        self._single = single
        self._loaders = groups
        self._groups: dict[str, dict[str, Variable]] = {}
        self._renames = spec.dims if spec else {}
        self.flat = set(groups) == {""}
        self.group_names = [name for name in groups if name or self.flat]
        if spec and spec.dims:
            known = [name for group in self.group_names for name in self.group(group)]
            for name in sorted(spec.dims.keys() - known):
                remedy = suggestion(name, known, "Variables")
                raise YrepError(f"the fit has no variable `{name}`", remedy, where=spec.where("dims"))

    def group(self, name: str) -> dict[str, Variable]:
        """Every variable of a group, coordinates too. The only group of a flat file is ""."""
        if name not in self._groups:
            variables = self._loaders[name]() if name in self._loaders else Group(name)
            self._groups[name] = {
                key: variable.renamed(self._renames[key]) if key in self._renames else variable
                for key, variable in variables.items()
            }
        return self._groups[name]

    def variable(self, group: str, name: str) -> Variable | None:
        """For its values alone, which a file may give without reading the rest of the group."""
        if self._single and group in self._loaders and group not in self._groups:
            return self._single(group, name)
        return self.group(group).get(name)

    def draws(self, group: str) -> dict[str, Variable]:
        """The variables of a group that have draws."""
        return {k: v for k, v in self.group(group).items() if v.draw_dims and not v.is_coordinate}

    def data(self, group: str) -> dict[str, Variable]:
        """The variables of a group that have none, coordinates too."""
        return {k: v for k, v in self.group(group).items() if not v.draw_dims and "chain" not in v.dims}

    def observed(self) -> dict[str, Variable]:
        """The variables of observed_data, without their coordinates."""
        return {k: v for k, v in self.data("observed_data").items() if not v.is_coordinate}


def fit_name(source: Any) -> str:
    if source is None:
        return ""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "<in memory>"


def refuse_misplaced(source: Any) -> None:
    """What was meant for an option must stop a whole batch, since the other fits would be checked without it."""
    name = fit_name(source)
    if not isinstance(source, str | os.PathLike | None):
        from yrep.inputs.objects import groups_of

        groups_of(source)
    elif _REMEDIES.get(Path(name).suffix.lower()) == _SPEC:
        raise YrepError("this is a spec, not a fit", _SPEC, where=name)
    elif name.partition("(")[0].rpartition("=")[2] in REDUCTIONS and not os.path.lexists(name):
        remedy = f"If it is a statistic, give each its own option: --stat '{name}'."
        raise YrepError("there is no such fit", remedy, where=name)


@contextmanager
def open_fit(source: Any, spec: Spec | None = None) -> Iterator[Fit]:
    """Errors inside name the fit. On leaving, a file that changed meanwhile is refused."""
    name = fit_name(source)
    with located(name), ExitStack() as stack:
        if source is None:
            yield Fit(name, {}, spec)
            return
        if not isinstance(source, str | os.PathLike):
            from yrep.inputs.objects import groups_of

            yield Fit(name, groups_of(source), spec)
            return
        with unreadable(name):
            if is_zarr(Path(source)):
                raise YrepError(
                    "this is not a NetCDF file but a Zarr store", "Run `yrep convert STORE --out fit.nc`."
                )
            if Path(source).is_dir():
                raise YrepError("this is a folder, not a NetCDF file", _SAVE)
            file = stack.enter_context(Path(source).open("rb"))
        stack.callback(_check_unchanged, file, _stamp(file))
        reader = stack.enter_context(closing(_reader(file)))
        yield Fit(name, reader.groups, spec, getattr(reader, "variable", None))


def is_zarr(path: Path) -> bool:
    """Whether it is a Zarr store of version 2 or 3, as a folder or zipped."""
    marks = (".zgroup", "zarr.json")
    if path.is_file() and path.suffix == ".zip":
        import zipfile

        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return not set(archive.namelist()).isdisjoint(marks)
    return any((path / mark).is_file() for mark in marks)


def is_r_file(head: bytes) -> bool:
    """Whether these are the first bytes of an .rds or .RData file."""
    with suppress(zlib.error):
        head = zlib.decompressobj(zlib.MAX_WBITS + 16).decompress(head, 8)
    return head.startswith((b"X\n\0\0", b"RDX2\n", b"RDX3\n"))


def _reader(file: BinaryIO) -> Any:
    if not file.seekable():
        raise YrepError("a fit cannot be read from a pipe", "Save it to a file first.")
    head = file.read(512)
    if head.startswith(HDF5_SIGNATURE):
        from yrep.inputs.hdf5 import Hdf5File

        return Hdf5File(file)
    if head.startswith(CLASSIC_SIGNATURE):
        from yrep.inputs.netcdf import ClassicFile

        return ClassicFile(file)
    if not head:
        raise YrepError("the file is empty", "Save the fit again; an interrupted save leaves such a file.")
    if is_r_file(head):
        raise YrepError(f"this is not a NetCDF file but {R_FILE[0]}", R_FILE[1])
    known = {
        b"version https://git-lfs": ("a Git LFS pointer", "Run `git lfs pull`."),
        b"\x1f\x8b": ("compressed with gzip", f"Unpack it. If it is a table of draws: {_CONVERT}"),
        b"\x80": ("a pickle", _SAVE),
        b"PK": ("a zip archive", _SAVE),
        b"# stan_version": ("CmdStan's CSV", _CONVERT),
        b"# Sample generated by Stan": ("RStan's CSV", _CONVERT),
        b"PAR1": ("a Parquet table", _DATA),
    }
    for signature, (what, remedy) in known.items():
        if head.startswith(signature):
            raise YrepError(f"this is not a NetCDF file but {what}", remedy)
    if _DRAWS_HEADER.match(head + file.readline(1 << 20)):
        raise YrepError("this is not a NetCDF file but a table of draws", _CONVERT)
    remedy = _REMEDIES.get(Path(file.name).suffix.lower(), _SAVE)
    raise YrepError(f"this is not a NetCDF file: it starts with {repr(head[:24])[1:]}", remedy)


def _stamp(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


def _check_unchanged(file: BinaryIO, before: tuple[int, int]) -> None:
    if _stamp(file) != before:
        raise YrepError("the file changed while it was being read", "Run again once it is saved.")
