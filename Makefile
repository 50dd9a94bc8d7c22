PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test bench validity docs clean

demo: $(VENV)/.installed
	$(BIN)/yrep posterior sample_fits/newcomb.nc --spec sample_fits/newcomb.yaml --format table

test: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

# Pass workloads and options in BENCH, as in: make bench BENCH="stored --repeats 3"
bench:
	$(PYTHON) tests/benchmarks/run.py $(BENCH)

# Name rows in ROWS to run only those and leave the docs alone, as in: make validity ROWS="prior heldout"
validity: $(VENV)/.installed-test
	PYTHONPATH=tests OPENBLAS_NUM_THREADS=1 $(BIN)/python -m validity.study $(ROWS)

docs: $(VENV)/.installed
	$(BIN)/python tests/manual.py

clean:
	rm -rf $(VENV) .bench

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-test: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@
