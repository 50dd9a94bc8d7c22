"""heldout."""

import click

COMMANDS: list[click.Command] = []
