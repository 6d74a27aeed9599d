# Everything here sets itself up in .venv. It needs Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

# uv installs no bytecode, and every command would otherwise compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-scripted test lint

demo: .venv/has-local
	$(BIN)/agent-eval run experiments/demo.yaml

demo-scripted: .venv/has-core
	$(BIN)/agent-eval run experiments/scripted.yaml

test: .venv/has-dev
	$(BIN)/pytest -n 2 -ra

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.$(if $(filter core,$*),,[$*])'
	@touch $@
