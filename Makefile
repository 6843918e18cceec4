PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint docs pins

run: .venv/installed
	$(BIN)/python -m pipeline build data/raw

test: lint
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/sqruff lint sql

docs: .venv/installed
	$(BIN)/python -m pipeline.database.column_reference > docs/columns.md

pins: .venv/installed
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
