PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal
# pip would compile on one core. Some packages ship files that do not compile, which it ignores too.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --editable
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' $(VENV) mlagents_tf || true

.PHONY: train test test-slow test-all lint export bench compare memory corrections soak scaling kernels buffers latency

train: $(VENV)/.installed ## Train recurrent SAC on a built-in memory task, and print where the model is
	$(BIN)/mlagents-tf train configs/recall-sac.yaml --env task:recall --run-id quickstart --seed 1 --force

test: $(VENV)/.installed-dev ## Run the tests
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.installed-dev ## Those marked slow, such as every recorded case on the compiled engine
	$(PYTEST) -m slow

test-all: test test-slow

lint: $(VENV)/.installed-dev ## Check style, types and the import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

export: $(VENV)/.installed ## Rewrite export/signatures
	$(BIN)/python export/write_signatures.py

bench: $(VENV)/.installed ## Time this trainer beside the official ones
	$(BIN)/python -m benchmarks.speed $(ARGS)

compare: $(VENV)/.installed ## Compare learning with the official trainers
	$(BIN)/python -m benchmarks.comparison $(ARGS)

memory corrections soak scaling kernels buffers latency: $(VENV)/.installed ## The benchmarks of those names
	$(BIN)/python -m benchmarks.$@ $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.py | $(BIN)/python
	$(INSTALL) .
	$(COMPILE)
	touch $@

$(VENV)/.installed-dev: setup.py | $(BIN)/python
	$(INSTALL) '.[dev]'
	$(COMPILE)
	touch $@ $(VENV)/.installed
