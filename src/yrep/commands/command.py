"""A check as a batch sees it, and the options that all checks share."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from yrep.commands.arguments import Statistics
from yrep.commands.pipeline import Settings
from yrep.inputs.tables import Table
from yrep.results.result import FitResult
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
    # Bytes, or text such as "4G".
    max_memory: int | str | None
    # "I/N", or a pair.
    shard: str | tuple[int, int] | None
    resume: bool
    scheduler: str | None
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
    # Refuses, once, a spec that would fail alike for every fit.
    check_spec: Callable[[Spec], None] | None = None
