PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test tests lint test-browser test-nixtla test-oldest test-spark test-sktime coverage bench arena docs

# pip leaves bytecode for Python to write, as few of the installed modules are ever imported.
INSTALL := install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

demo: .venv/installed-excel
	$(BIN)/hedgerow demo

test: .venv/installed-test
	$(MAKE) --no-print-directory -j 2 lint tests

# A worker that has finished takes tests from the others, so none is left alone with a slow file.
PARALLEL := -n auto --maxprocesses 4 --dist worksteal
tests: .venv/installed-test
	$(BIN)/pytest $(PARALLEL)

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Coverage cannot see compiled code, so the core runs as plain Python, on the tests with short runs.
CORE_TESTS := tests/engine tests/test_arrays.py \
	$(foreach name,conformance losses practitioners twins,tests/rules/test_$(name).py)
coverage: .venv/installed-test
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest -n auto $(CORE_TESTS) --cov-report=term-missing:skip-covered \
		--cov=hedgerow.engine --cov=hedgerow.losses --cov=hedgerow.rules

# For some sections only: make bench ONLY="command leaving"
bench: .venv/installed-test
	$(BIN)/python -m benchmarks.speed $(ONLY)

arena: .venv/installed-arena
	$(BIN)/python -m benchmarks.arena

docs: .venv/installed-docs
	$(BIN)/mkdocs build --strict

test-browser: .venv/installed-test
	$(BIN)/pytest -m browser tests/report

# Needs Java 17 or later.
test-spark: .venv/installed-test .venv/installed-spark
	$(BIN)/pip $(INSTALL) "pyspark[connect]"
	$(BIN)/pytest -m spark tests/integrations

test-sktime: .venv/installed-test
	$(BIN)/pytest -m sktime tests/integrations

# statsforecast needs an older pandas than the other tests use, so it has an environment of its own.
test-nixtla:
	$(PYTHON) -m venv .venv-nixtla
	.venv-nixtla/bin/pip $(INSTALL) -e . statsforecast utilsforecast hierarchicalforecast pyarrow pytest hypothesis
	.venv-nixtla/bin/pytest tests/tables/test_statsforecast.py
	.venv-nixtla/bin/pytest tests/test_docs.py -k "retailer or totals"

# The oldest Numba and NumPy that pyproject.toml accepts.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip $(INSTALL) -e ".[compare,pandas]" numba==0.62.0 numpy==2.2.5 pytest pytest-xdist hypothesis
	.venv-oldest/bin/pytest $(PARALLEL) tests/compiler tests/engine tests/test_arrays.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Installs the package with the extra that the name ends in.
.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip $(INSTALL) -e ".[$*]"
	touch $@
