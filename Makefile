PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo ui test lint spec constraints

demo: $(INSTALLED)
	$(BIN)/contracts demo demo

ui: $(INSTALLED)
	test -f demo/.contracts-demo || $(BIN)/contracts demo demo
	cd demo && PATH="$(CURDIR)/$(BIN):$$PATH" DAGSTER_HOME="$(CURDIR)/demo/dagster_home" dg dev -f definitions.py

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

spec: $(INSTALLED)
	$(BIN)/python -m contracts_pipeline.contract.json_schema > spec/contract_schema.yaml

# Pins what is in .venv. `pip list` writes versions only, where `pip freeze` may write URLs.
constraints:
	$(BIN)/pip list --format=freeze --exclude contracts-pipeline --exclude pip --exclude setuptools > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
