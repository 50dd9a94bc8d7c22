"""bootstrap."""

import click

COMMANDS: list[click.Command] = []
