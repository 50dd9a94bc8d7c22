"""What `inspect` found, on a terminal."""

from typing import Any

from yrep.errors import counted, listing
from yrep_cli.screen import Screen

_MOST_VARIABLES = 30


def render(report: dict[str, Any]) -> str:
    screen = Screen()
    screen.paragraph(report["fit"], "bold")
    _heading(screen, "Contents")
    for name, variables in report["groups"].items():
        draws: dict[str, int] = next((each["draws"] for each in variables if each["draws"]), {})
        sizes = " of ".join(counted(size, dim) for dim, size in draws.items())
        screen.paragraph(f"{name} ({sizes})" if sizes else name, lead="  ")
        if not name.startswith(("sample_stats", "warmup")):
            screen.paragraph(listing(map(_variable, variables), _MOST_VARIABLES), "cyan", "    ")
    _heading(screen, "Convergence")
    _convergence(screen, report["convergence"])
    _heading(screen, "Checks")
    for name, check in report["checks"].items():
        _check(screen, name, check)
    return screen.text()


def _heading(screen: Screen, title: str) -> None:
    screen.line()
    screen.paragraph(title, "bold")


def _variable(variable: dict[str, Any]) -> str:
    dims = ",".join(f"{dim}={size}" for dim, size in variable["dims"].items())
    return f"{variable['name']}[{dims}]" if dims else str(variable["name"])


def _convergence(screen: Screen, found: dict[str, Any]) -> None:
    if found["r_hat"] is None:
        screen.paragraph("R-hat: no parameter with enough draws", lead="  ")
    else:
        among = counted(found["n_examined"], "parameter")
        screen.paragraph(
            f"Largest R-hat: {float(found['r_hat']):.3f}, for {found['worst']}, among {among}", lead="  "
        )
    if found["not_examined"] and found["r_hat"] is not None:
        screen.paragraph(f"Too large to examine: {listing(found['not_examined'])}", lead="  ")
    divergences = found["divergences"]
    screen.paragraph(f"Divergences: {'not recorded' if divergences is None else divergences}", lead="  ")
    for note in found["notes"]:
        screen.paragraph(note, "yellow", "  Note: ")


def _check(screen: Screen, name: str, check: dict[str, Any]) -> None:
    if not check["ready"]:
        screen.paragraph(f"yrep {name} cannot run: {check['problem']}", "yellow", "  ")
        screen.paragraph(check["remedy"], lead="    ")
        return
    if name == "heldout":
        source = (
            f"the stored {listing(check['forecasts'])}" if check["forecasts"] else "the model's forecasts"
        )
        screen.paragraph(f"yrep {name} can run, on {source}", "green", "  ")
        screen.paragraph(f"It needs {'; and '.join(check['needs'])}.", lead="    ")
        return
    size = counted(check["n_draws"], "draw") if name == "loo" else counted(check["n_rep"], "replicate")
    screen.paragraph(f"yrep {name} can run, on {size}", "green", "  ")
    for outcome in check["outcomes"]:
        if name == "loo":
            source = "log-likelihood " + (
                f"in {path}" if (path := outcome["log_likelihood"]) else "from the model"
            )
        else:
            source = f"replicates in {outcome['replicates']}" if outcome["replicates"] else "simulated"
        screen.paragraph(f"{outcome['name']}: {counted(outcome['records'], 'record')}, {source}", lead="    ")
    for note in (*(note for outcome in check["outcomes"] for note in outcome["notes"]), *check["notes"]):
        screen.paragraph(note, "yellow", "    Note: ")
