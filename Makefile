PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-renode lint bench install

demo: install
	$(BIN)/edgetwin demo demo

test: install
	$(BIN)/pytest -n 2 -m "not slow"

# Needs the system tools and the extras that .ci/run installs; a test skips without its own.
test-slow: install
	$(BIN)/pytest -n 2 -m slow

test-renode: install
	renode --version
	$(BIN)/pytest -k renode

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks.trees
	$(BIN)/python -m benchmarks.networks
	$(BIN)/python -m benchmarks.ukf
	$(BIN)/python -m benchmarks.random_models

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
