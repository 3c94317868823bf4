# Shorthands for bootstrap.py, which defines the jobs, and for the scripts that need a POSIX system.
PYTHON ?= python3
export VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: train test test-slow test-all lint install export bench compare memory corrections soak scaling kernels buffers latency pendulum

train test test-slow lint install:
	$(PYTHON) bootstrap.py $@

test-all: test test-slow

export: install ## Rewrite export/signatures
	$(BIN)/python export/write_signatures.py

bench: install ## Time this trainer beside the official ones
	$(BIN)/python -m benchmarks.speed $(ARGS)

compare: install ## Compare learning with the official trainers
	$(BIN)/python -m benchmarks.comparison $(ARGS)

memory corrections soak scaling kernels buffers latency pendulum: install ## The benchmarks of those names
	$(BIN)/python -m benchmarks.$@ $(ARGS)
