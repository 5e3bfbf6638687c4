PYTHON ?= python3
BIN := .venv/bin
export DATA

.PHONY: run test lint bench

# Opens the workbench at once: on DATA=folder, else on the workspace, else on the demo.
run: .venv/installed
	@$(BIN)/fauxlens start -- $${DATA:+"$$DATA"}

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA holds the benchmark sets; see docs/figures.md.
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks "$$DATA"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
