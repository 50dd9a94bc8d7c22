"""merge."""

import click

import yrep
from yrep_cli import options
from yrep_cli.running import command_line, exit_status, show


@click.command(
    epilog=options.examples(
        "yrep posterior sample_fits/newcomb.nc sample_fits/grunfeld.nc --shard 1/2 -o s1",
        "yrep posterior sample_fits/newcomb.nc sample_fits/grunfeld.nc --shard 2/2 -o s2",
        "yrep merge s1 s2 -o all",
    )
)
@click.argument("shards", nargs=-1, required=True, metavar="RESULT...")
@options.output
def merge(shards: tuple[str, ...], out: str | None, output_format: str | None, quiet: bool) -> int:
    """Join the shards of a batch into the results of one run.

    The exit status is the one that such a run would have had.
    """
    result = yrep.merge(*shards, out=out, command=command_line())
    show(result, output_format, out, quiet)
    return exit_status(result, result.record["batch"]["options"].get("fail_below"), quiet)
