PYTHON ?= python3
BIN := .venv/bin

NEWEST_PYTHON := 3.15
NEWEST := .venv-$(NEWEST_PYTHON)

.PHONY: demo test lint docs newest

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

# The main job, from an export to the labels and the report, on the newest Python.
newest: $(NEWEST)/.installed
	$(NEWEST)/bin/pytest -q tests/test_jobs.py "tests/test_docs.py::test_page[README.md]" "tests/test_docs.py::test_page[docs/guide.md]"

$(NEWEST)/.installed: pyproject.toml
	micromamba create --yes --quiet --prefix ./$(NEWEST) --channel conda-forge python=$(NEWEST_PYTHON) pip
	$(NEWEST)/bin/python -m pip install --quiet --editable . pytest hypothesis pandas pyarrow openpyxl
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/.installed
