"""The commands. `app.py` names the module of each."""
