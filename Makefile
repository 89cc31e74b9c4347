PYTHON ?= python3
SEEDS ?= 10
READING ?= default
DEEP_SEEDS ?= 3
BIN := .venv/bin

.PHONY: run figures test pin docs test-slurm test-package test-torch lint bench bench-deep

run: .venv/.installed
	$(BIN)/adaptrl env=maze3 agent=xcsf_rtc seeds=10

figures: .venv/.installed
	$(BIN)/adaptrl figures --seeds $(SEEDS) --reading $(READING)

# Without bytecode, each of the tests' many processes would parse the package again.
test: .venv/.installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n auto --dist worksteal

pin: .venv/.installed-dev
	$(BIN)/python tests/pins.py

docs: .venv/.installed
	$(BIN)/python tests/reference.py

test-slurm: .venv/.installed-dev
	$(BIN)/pytest -q -m slurm

test-package: .venv/.installed-dev
	$(BIN)/pytest -q -m package

test-torch: .venv/.installed-dev .venv/.installed-sb3
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -m torch -n auto

lint: .venv/.installed-dev
	$(BIN)/ruff check adaptrl examples tests
	$(BIN)/ruff format --check adaptrl examples tests
	$(BIN)/python tests/closed_box.py
	$(BIN)/mypy
	$(BIN)/lint-imports

# The latest release, which one comparison runs, needs threadpoolctl.
bench: .venv/.installed .venv-peers/.installed
	$(BIN)/pip install -q threadpoolctl
	$(BIN)/python tests/bench/compare.py .venv-peers/bin/python

bench-deep: .venv/.installed-sb3
	$(BIN)/pip install -q -e '.[robots]'
	$(BIN)/python tests/bench/deep.py $(DEEP_SEEDS)
	$(BIN)/python tests/bench/robots.py $(DEEP_SEEDS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info[:2] <= (3, 15) or sys.exit(\
		"adaptrl needs Python 3.11 to 3.15, and $(PYTHON) is %d.%d; " % sys.version_info[:2] \
		+ "name another, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@ .venv/.installed

.venv/.installed-sb3: pyproject.toml | $(BIN)/pip
	$(BIN)/python -c 'import torch' 2>/dev/null || $(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e '.[sb3]'
	@touch $@ .venv/.installed

.venv-peers/.installed: tests/bench/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q -r $<
	@touch $@
