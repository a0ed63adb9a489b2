PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint install

# Collect and summarize the packaged examples.
demo: install
	$(BIN)/marl-stats collect --run 3 --mixed
	$(BIN)/marl-stats summarize

test: install
	$(BIN)/pytest -n 2 -m "not slow"

# Installs the wheel afresh, and runs whole studies and simulations.
test-slow: install
	$(BIN)/pytest -n 2 -m slow

# The report's scripts are checked by Biome, which needs Node.js.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.12 check --error-on-warnings .

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/python -m compileall -q marl_stats
	touch $@
