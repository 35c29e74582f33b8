PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/.installed
	@echo "A simulated crowd that leans towards 'neutral'. Compare auto with mv (majority vote):"
	@$(BIN)/crowdvote aggregate examples/votes.csv -o .venv/demo-labels.csv
	@$(BIN)/python examples/show_bias.py

# Each worker has a core, so threads of linear algebra would only compete.
test: .venv/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadgroup

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	rm -rf build/docs
	$(BIN)/python docs/build_reference.py build/docs

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/.installed
