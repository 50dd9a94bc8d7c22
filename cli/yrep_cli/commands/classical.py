"""fixed and conditional."""

import click

COMMANDS: list[click.Command] = []
