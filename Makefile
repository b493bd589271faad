PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark kaldi

demo: .venv/installed
	$(BIN)/pyjanus --demo demo

test: .venv/installed-dev
	$(BIN)/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/installed-dev kaldi
	$(BIN)/python -m benchmarks $(ONLY)

# Kaldi is the oracle of some tests and the peer of the benchmark.
kaldi:
	test -n "$$KALDI_BIN" -o -d .kaldi/bin || micromamba create -q -y -p ./.kaldi -c conda-forge 'kaldi=*=cpu*'

.venv/installed: pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
