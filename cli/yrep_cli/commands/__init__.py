"""Each module defines its commands, and lists them in COMMANDS."""
