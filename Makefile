# Each target sets up .venv by itself. Choose the interpreter with `make PYTHON=python3.12 ...`.
PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check
PYTEST := -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: audit test test-lowest test-newest test-libraries lint docs

audit: .venv/installed
	$(BIN)/protocol-audit run $(ARGS)

test: .venv/installed-test
	$(BIN)/python $(PYTEST) $(ARGS)

test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) .ci/lowest_bounds.py > .venv-lowest/constraints.txt
	.venv-lowest/bin/python $(PIP) --constraint .venv-lowest/constraints.txt --editable '.[test]'
	.venv-lowest/bin/python $(PYTEST) $(ARGS)

# An optional library of the tests may hold scikit-learn back, which would hide what its newest version breaks.
test-newest:
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/python $(PIP) --editable '.[test]'
	.venv-newest/bin/python $(PIP) --upgrade --no-warn-conflicts numpy pandas scikit-learn scipy
	.venv-newest/bin/python $(PYTEST) $(ARGS)

test-libraries: .venv/installed-test .venv/installed-libraries
	$(BIN)/pytest --numprocesses 2 tests/checks/libraries $(ARGS)

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python $(PIP) --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python $(PIP) --editable '.[$*]'
	touch $@ .venv/installed
