"""convert."""

import textwrap
from typing import TYPE_CHECKING, Any

import click

import yrep
from yrep.errors import counted, listing
from yrep_cli import options
from yrep_cli.streams import say

if TYPE_CHECKING:
    from yrep.commands.conversion import Conversion


@click.command(
    epilog=options.examples(
        "yrep convert sample_fits/cmdstan/chain_1.csv sample_fits/cmdstan/chain_2.csv "
        "--data sample_fits/cmdstan/data.json --out fit.nc"
    )
)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--out", "-o", metavar="FILE", required=True, help="The NetCDF file to write.")
@click.option("--data", metavar="FILE", help="The data that were fitted: Stan JSON, CSV, TSV or Parquet.")
@click.option(
    "--observed",
    metavar="NAME",
    multiple=True,
    help="An outcome among the data. Repeat for more. Default: each NAME that has a NAME_rep, or y.",
)
@click.option(
    "--replicates",
    metavar="[OUTCOME=]NAME",
    multiple=True,
    help="The variable that holds the replicates. Default: OUTCOME_rep, y_rep or yrep.",
)
@click.option(
    "--log-likelihood",
    metavar="[OUTCOME=]NAME",
    multiple=True,
    help="The pointwise log-likelihood. Default: log_lik_OUTCOME or log_lik.",
)
@click.option("--keep", type=int, metavar="N", help="Keep the first N draws of each chain.")
@click.option("--prior", is_flag=True, help="The draws come from the prior.")
@click.option("--force", is_flag=True, help="Replace a file that yrep convert did not write.")
@click.option("--quiet", "-q", is_flag=True, help="No messages but errors.")
def convert(quiet: bool, **given: Any) -> None:
    """Turn CmdStan's CSV, R's tables of draws or Zarr into a fit."""
    done = yrep.convert(**given)
    for line in () if quiet else _summary(done):
        say(line)


def _summary(done: "Conversion") -> list[str]:
    def described(group: str, name: str, shape: tuple[int, ...]) -> str:
        was = done.renamed.get(f"{group}/{name}")
        return name + (f"[{','.join(map(str, shape))}]" if shape else "") + (f" from {was}" if was else "")

    lines = [f"Wrote {done.path}: {counted(done.n_chains, 'chain')} of {counted(done.n_draws, 'draw')}."]
    width = max(map(len, done.groups)) + 4
    for group, variables in done.groups.items():
        names = listing((described(group, *each) for each in variables.items()), 12)
        lines += textwrap.wrap(
            names, 79, initial_indent=f"  {group}".ljust(width), subsequent_indent=" " * width
        )
    for note in done.notes:
        lines.append(f"Note: {note}.")
    return lines
