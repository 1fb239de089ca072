PYTHON ?= python3
BIN = .venv/bin
DATA ?= ../shared/data

.PHONY: demo test lint check-install test-oldest benchmarks

demo: .venv/with-demo
	$(BIN)/topictree demo --out demo-results --force

# The tests of topictree.torch are skipped unless `make .venv/with-torch` has installed PyTorch.
test: .venv/with-dev
	$(BIN)/pytest -q -rs -n 2 --dist worksteal

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install:
	PYTHON=$(PYTHON) bash .ci/check-install

test-oldest: .venv/with-dev
	$(BIN)/uv venv --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --python .venv/oldest --resolution lowest-direct -e ".[dask,demo,exact,spss]"
	$(BIN)/uv pip install --python .venv/oldest -e ".[dev]"
	@# import-linter, which the tests do not use, has just raised rich.
	$(BIN)/uv pip install --python .venv/oldest --resolution lowest-direct --upgrade-package rich -e .
	NUMBA_CACHE_DIR=.venv/oldest/compiled .venv/oldest/bin/pytest -q -rs -n 2 --dist worksteal

benchmarks: .venv/with-benchmarks
	for script in $(filter-out %/common.py,$(wildcard benchmarks/*.py)); do \
		$(BIN)/python $$script $(DATA) || exit; \
	done

$(BIN)/python:
	$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'topictree needs Python 3.11 or later')"
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".[$*]"
	touch $@
