"""Writes an input: python -m inputs FOLDER BUILDER SIZE [OPTION...]."""

import sys
from importlib import import_module
from pathlib import Path

folder, builder, size, *options = sys.argv[1:]
module, function = builder.split(".")
getattr(import_module(f"inputs.{module}"), function)(Path(folder), int(size), *options)
