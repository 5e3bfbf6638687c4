PYTHON ?= python3
BIN := .venv/bin
WORKSPACE := $(or $(FAUXLENS_WORKSPACE),.)
export DATA

.PHONY: run test lint bench

# Opens the workbench: on DATA=folder once the flow has run, else on the workspace, else on the demo.
run: .venv/installed
	@if [ -n "$$DATA" ]; then $(BIN)/fauxlens run -- "$$DATA" || [ -f "$(WORKSPACE)/data/manifest.db" ]; \
	elif [ ! -f "$(WORKSPACE)/data/manifest.db" ]; then $(BIN)/fauxlens demo; fi
	$(BIN)/fauxlens ui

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
