"""Which view shows which result on a terminal."""

from importlib import import_module

from yrep.results.result import Result

# Each module has a function `render`, from a result to text.
_VIEWS = {
    "compare": "compare_view",
    "bounds": "bounds_view",
    "pvalues": "pvalue_view",
    "scores": "score_view",
    "calibration": "calibration_view",
}


def render(result: Result) -> str:
    views = [import_module(f"yrep_cli.{view}") for table, view in _VIEWS.items() if table in result.tables]
    return "\n".join(view.render(result) for view in views)
