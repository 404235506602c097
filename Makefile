PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# The tests start many processes, which would each compile the package again if bytecode were not kept.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: demo test test-ui test-full bench chaos screenshots lint risk fits buoys passages replay reach docs pins
.PHONY: real real-global real-ndbc real-taiwan real-era5

$(INSTALLED): pyproject.toml deploy/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint deploy/constraints.txt --editable ".[dev,dask,s3]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/cyclane demo

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

MARKS ?= not slow and not ui
test: lint
	$(PYTEST) -m "$(MARKS)"

# Needs Chromium on the path, or in CHROMIUM.
test-ui: $(INSTALLED)
	$(BIN)/pytest -m ui

test-full: lint
	$(PYTEST)

bench: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks

chaos: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.chaos

screenshots: $(INSTALLED)
	SCREENSHOTS=docs/images $(BIN)/pytest -m ui

# docs/evaluation.md says what DATA holds. Homes of their own keep this out of yours.
REAL_HOME ?= cyclane-real
IN_VENV := PATH="$(CURDIR)/$(BIN):$$PATH"
real: real-global real-ndbc real-taiwan real-era5

real-global real-ndbc real-taiwan real-era5: real-%: $(INSTALLED)
	$(IN_VENV) CYCLANE_HOME="$(REAL_HOME)-$*" sh deploy/real/$*.sh "$(DATA)"

# docs/chances.md has the results of the first, and docs/scenarios.md those of the others.
risk fits buoys: $(INSTALLED)
	$(IN_VENV) CYCLANE_HOME="$(REAL_HOME)-$@" sh deploy/real/$@.sh "$(DATA)"

# It needs a home such as `make fits` leaves. docs/advice.md has the results.
passages: $(INSTALLED)
	CYCLANE_HOME="$(REAL_HOME)-fits" $(BIN)/python -m tests.benchmarks.passages

# These two read the real files in REAL_DATA: see docs/storms.md.
replay: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.replay.seasons

reach: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.reach

docs: $(INSTALLED)
	$(BIN)/python -m schemas.dictionary > docs/data-dictionary.md

# Pins what .venv holds now, without build tags such as +cpu.
pins:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' > deploy/constraints.txt
