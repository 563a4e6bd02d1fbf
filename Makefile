PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

# PHOTO and SONG are read by the shell, so that quotes and spaces in them stay text.
demo: .venv/installed
	$(BIN)/make-dance --demo $${PHOTO:+--photo "$$PHOTO"} $${SONG:+--song "$$SONG"}

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python benchmarks/speed.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[preview,metrics,dev]'
	touch $@ .venv/installed
