"""merge."""

import click

COMMANDS: list[click.Command] = []
