"""The cases of sweep.py. Each module goes through a registry, and fails on an entry that has no peer."""
