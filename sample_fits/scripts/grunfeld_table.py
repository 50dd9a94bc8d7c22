"""The table of Grunfeld's panel, for the checks that split it."""

from pathlib import Path

from statsmodels.datasets import grunfeld

table = grunfeld.load_pandas().data.astype({"year": int})
table.insert(0, "record", range(1, len(table) + 1))
columns = ["record", "firm", "year", "invest", "value", "capital"]
table[columns].to_csv(Path(__file__).parent.parent / "grunfeld.csv", index=False)
