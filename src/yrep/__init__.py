"""Predictive checks of saved Bayesian fits."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from yrep.errors import YrepError
from yrep.version import __version__

if TYPE_CHECKING:
    from yrep.commands.classical import conditional, fixed
    from yrep.commands.comparing import compare
    from yrep.commands.conversion import convert
    from yrep.commands.forecasting import heldout
    from yrep.commands.inspection import inspect
    from yrep.commands.leave_one_out import loo
    from yrep.commands.merging import merge
    from yrep.commands.predictive import (
        posterior,
        posterior_predictive_check,
        prior,
        prior_predictive,
        prior_predictive_check,
    )
    from yrep.commands.ranges import bounds
    from yrep.commands.refitting import bootstrap
    from yrep.commands.reporting import report
    from yrep.commands.splitting import split
    from yrep.commands.starter import init
    from yrep.results.reading import read_result
    from yrep.results.result import Result
    from yrep.spec.keys import schema

__all__ = [
    "Result",
    "YrepError",
    "__version__",
    "bootstrap",
    "bounds",
    "compare",
    "conditional",
    "convert",
    "fixed",
    "heldout",
    "init",
    "inspect",
    "loo",
    "merge",
    "posterior",
    "posterior_predictive_check",
    "prior",
    "prior_predictive",
    "prior_predictive_check",
    "read_result",
    "report",
    "schema",
    "split",
]

# Start-up is most of a small run, so each name loads its module on first use.
_MODULES = {
    "Result": "results.result",
    "bootstrap": "commands.refitting",
    "bounds": "commands.ranges",
    "compare": "commands.comparing",
    "conditional": "commands.classical",
    "convert": "commands.conversion",
    "fixed": "commands.classical",
    "heldout": "commands.forecasting",
    "init": "commands.starter",
    "inspect": "commands.inspection",
    "loo": "commands.leave_one_out",
    "merge": "commands.merging",
    "posterior": "commands.predictive",
    "posterior_predictive_check": "commands.predictive",
    "prior": "commands.predictive",
    "prior_predictive": "commands.predictive",
    "prior_predictive_check": "commands.predictive",
    "read_result": "results.reading",
    "report": "commands.reporting",
    "schema": "spec.keys",
    "split": "commands.splitting",
}


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("yrep.figures")
    if name not in _MODULES:
        raise AttributeError(f"module 'yrep' has no attribute {name!r}")
    found = getattr(import_module(f"yrep.{_MODULES[name]}"), name)
    if not isinstance(found, type):
        found = import_module("yrep.commands.calling").checked(found)
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return __all__
