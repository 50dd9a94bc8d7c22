"""What every check shares: the options, the loop over fits, and the folder of results."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from yrep.commands.arguments import Statistics, load_inputs
from yrep.commands.pipeline import Settings
from yrep.errors import YrepError
from yrep.inputs.fit import fit_name
from yrep.inputs.tables import Table
from yrep.results.result import FitResult, Result
from yrep.spec.code import code_files, with_code_loaded
from yrep.spec.spec import Spec, SpecLike


class Options(TypedDict, total=False):
    """The command line's options. Those that are keys of the spec override it."""

    spec: SpecLike
    data: Any
    statistics: Statistics
    n_rep: int | None
    seed: int | None
    out: str | os.PathLike[str] | None
    save_replicates: bool
    pointwise: bool
    jobs: int | None
    fail_below: float | None
    allow_code: bool
    # Called with the share of the work that is done.
    progress: Callable[[float], None] | None
    # The command line to record in run.json.
    command: Sequence[str] | None


@dataclass(frozen=True)
class Command:
    """It can be pickled: `task` is a function of a module, or a partial of one."""

    name: str
    # Checks one fit: a path, an object, or None where the command needs no fit.
    task: Callable[[Any, Spec, Sequence[Table], Settings], FitResult]
    # The keywords that the command takes.
    options: type = Options
    main: str = "pvalues"
    # Whether it runs the spec's fitting step.
    refits: bool = False
    # The files that it reads, besides the fits, the spec and what the spec names.
    inputs: tuple[Any, ...] = ()
    # For fits that are parts of one whole, as folds are: makes its results from those of all the parts.
    combine: Callable[[list[FitResult], Spec], list[FitResult]] | None = None


def _validate(command: Command, fits: Sequence[Any], options: Options) -> None:
    if unknown := options.keys() - command.options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    if not fits:
        raise YrepError("no fit is given", "Give the path of a NetCDF file.")
    if (level := options.get("fail_below")) is not None and not 0 < level <= 1:
        raise YrepError(f"--fail-below is {level:g}", "Give a probability above 0, such as 0.01.")
    if (jobs := options.get("jobs")) is not None and jobs < 1:
        raise YrepError(f"--jobs is {jobs}", "Give a whole number from 1 up.")
    if options.get("save_replicates") and options.get("out") is None:
        raise YrepError("--save-replicates has nowhere to write", "Add --out DIR.")


def run(command: Command, fits: Sequence[Any], options: Options, keep_all: bool = False) -> Result:
    """If some fits can be checked and others cannot, the errors of those others are in `Result.failures`."""
    _validate(command, fits, options)
    overrides = {key: options.get(key) for key in ("statistics", "n_rep", "seed", "size")}
    spec, tables = load_inputs(options.get("spec"), options.get("data"), **overrides)
    spec = with_code_loaded(spec, options.get("allow_code", False), command.refits)
    out, progress = options.get("out"), options.get("progress")
    done = 0.0

    def advance(share: float) -> None:
        nonlocal done
        done += share / len(fits)
        assert progress
        progress(done)

    def check_all(replicates_paths: Sequence[Path | None]) -> Result:
        results: list[FitResult] = []
        failures: list[YrepError] = []
        for source, path in zip(fits, replicates_paths, strict=True):
            settings = Settings(
                options.get("jobs"),
                options.get("fail_below"),
                out is not None,
                path,
                advance if progress else None,
                keep_all,
                options.get("pointwise", False),
            )
            try:
                results.append(command.task(source, spec, tables, settings))
            except YrepError as error:
                if len(fits) > 1 and error.where != fit_name(source):
                    error.where = f"{fit_name(source)}: {error.where}"
                failures.append(error)
                if path:
                    path.unlink(missing_ok=True)
        if not results or (failures and command.combine):
            first, *others = failures
            first.others = others
            raise first
        return Result(
            command.combine(results, spec) if command.combine else results, failures, check=command.name
        )

    if out is None:
        return check_all([None] * len(fits))

    from yrep.results.saving import saved

    sources = [*fits, *command.inputs, spec.path, spec.population_path, *spec.data, *code_files(spec)]
    paths = list(dict.fromkeys(Path(each) for each in sources if isinstance(each, str | os.PathLike)))
    n_files = len(fits) if options.get("save_replicates") else 0
    with saved(Path(out), paths, command.main, n_files) as writer:
        result = check_all(writer.replicates_paths or [None] * len(fits))
        writer.write(result, spec, options.get("command"))
    return result
