PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-full lint real docs pins

$(INSTALLED): pyproject.toml deploy/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint deploy/constraints.txt --editable ".[dev,grib]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/cyclane demo

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -m "not slow"

test-full: lint
	$(BIN)/pytest

# DATA holds cma/ and buoys/: see docs/madiff.md. A home of its own keeps this out of yours.
REAL_HOME ?= cyclane-real
real: $(INSTALLED)
	PATH="$(CURDIR)/$(BIN):$$PATH" CYCLANE_HOME="$(REAL_HOME)" sh deploy/real/run.sh "$(DATA)"

docs: $(INSTALLED)
	$(BIN)/python -m schemas.dictionary > docs/data-dictionary.md

# Pins what .venv holds now, without build tags such as +cpu.
pins:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' > deploy/constraints.txt
