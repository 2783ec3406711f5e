PYTHON ?= python$(shell cat .python-version)
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)

.PHONY: repro test bench publish

# With PROFILE=name, runs profiles/name.txt and any ARGS="-S key=value" as an experiment.
repro: .venv/installed
ifdef PROFILE
	python -m profiles.run $(PROFILE) $(ARGS)
else
	dvc repro
endif

# Writes the tables in docs/results.md, and the shipped models, from results/.
publish: .venv/installed
	python -m profiles.publish

# Two workers share the cores, so idle threads must not spin.
test: .venv/installed
	ruff check .
	ruff format --check .
	mypy
	OMP_WAIT_POLICY=passive python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

bench: .venv/installed
	python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	python -m benchmarks.release $(ARGS)
	python -m benchmarks.cpu $(ARGS)
	python -m benchmarks.commands $(ARGS)
	python -m benchmarks.stages $(ARGS)
	python -m benchmarks.map
	python -m benchmarks.tiles $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
