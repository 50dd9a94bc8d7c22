"""loo."""

import click

COMMANDS: list[click.Command] = []
