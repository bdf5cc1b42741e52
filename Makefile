PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# Tests start many processes, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE
# The tests fill every core, and BLAS's idle threads would spin beside them.
sampler solver unit installed: export OPENBLAS_NUM_THREADS = 1

.PHONY: demo test lint sampler solver unit installed

demo: $(VENV)/installed
	$(BIN)/tcascade demo --overwrite

# Both cores stay busy: the loops compile once, beside the linters, and then all the tests share the cache.
test: $(VENV)/installed-for-tests
	$(MAKE) -j 2 sampler lint solver
	$(MAKE) -j 2 unit installed

sampler: $(VENV)/installed-for-tests
	$(BIN)/python -c 'import tcascade as tc; tc.fit(tc.simulate(cascades=50).cascades, draws=8)' 2> /dev/null

solver: $(VENV)/installed-for-tests
	$(BIN)/python -c 'import tcascade as tc; tc.fit(tc.simulate(cascades=50).cascades, "netrate", kernel="rayleigh", penalty=1)' 2> /dev/null

lint: $(VENV)/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

unit: $(VENV)/installed-for-tests
	$(BIN)/pytest -q -n auto --dist loadfile

installed: $(VENV)/installed-for-tests
	bash .ci/installed $(BIN)/python

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	touch $@

$(VENV)/installed-for-tests: pyproject.toml | $(BIN)/python
	$(PIP) --no-compile --editable ".[test]"
	touch $@ $(VENV)/installed
