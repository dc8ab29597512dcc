PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo quick test lint bench truth docs

demo: $(VENV)/.product
	$(BIN)/relbranch demo

quick: $(VENV)/.test
	$(BIN)/pytest -q -n auto -m 'quick and not bazel and not kills and not runners'

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto $(PYTEST_ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.product
	$(BIN)/python benchmarks/assembling.py $(BENCH_ARGS)
	$(BIN)/python benchmarks/long_histories.py $(HISTORY_ARGS)
	$(BIN)/python benchmarks/patches.py
	$(BIN)/python benchmarks/logs.py

truth: $(VENV)/.product
	$(BIN)/python benchmarks/truth.py $(CLONES)

docs: $(VENV)/.product
	$(BIN)/python docs/generate.py --picture
	$(BIN)/python docs/conflict_picture.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
