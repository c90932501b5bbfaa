# h5py and cyvcf2 have no build for Python 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo docs test tutorials

demo: .venv/installed
	$(BIN)/python examples/tutorial_data.py demo
	$(BIN)/widefit compare demo/mice.csv --target glucose --out demo/glucose

docs: .venv/installed-test
	$(BIN)/mkdocs build --strict

test: .venv/installed-test docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

# Runs the tutorials, and renews the output and the figures that they show.
tutorials: .venv/installed
	$(BIN)/python docs/renew_tutorials.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/installed-test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[test]"
	touch $@ .venv/installed
