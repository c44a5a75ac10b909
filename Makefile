PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.lock
JOBS ?= 2
FUZZ ?=
BENCH ?=

.PHONY: help demo test quick lint fuzz bench lock clean

help:
	@echo "make demo    set up $(VENV), then compile and simulate a FIR filter"
	@echo "make test    lint, then all the tests"
	@echo "make quick   lint, then the tests that are not marked slow"
	@echo "make lint    ruff, mypy and the import layers"
	@echo "make fuzz    random kernels against PoCL; options go in FUZZ=..."
	@echo "make bench   measure for docs/measurements/benchmark.md, which is slow; options go in BENCH=..."
	@echo "make lock    pin the newest dependencies in requirements.lock"
	@echo "make clean   remove $(VENV), build/ and the tools' caches"

# The native simulator is far faster, but its first use takes a minute or two to compile Yosys.
demo: $(VENV)/has-clhls
	$(BIN)/clhls compile examples/fir.cl -o build/fir
	$(BIN)/clhls run examples/fir.cl --backend amaranth samples=range:4096 filtered=zeros:4096 count=4096

test: lint
	$(BIN)/pytest -n $(JOBS) --dist worksteal

quick: lint
	$(BIN)/pytest -n $(JOBS) -m "not slow"

lint: $(VENV)/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: $(VENV)/has-tools
	$(BIN)/python -m tools.fuzz $(FUZZ)

bench: $(VENV)/has-tools
	$(BIN)/python -m bench --jobs $(JOBS) $(BENCH)

lock: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--upgrade --no-header --no-annotate --quiet -o requirements.lock

clean:
	rm -rf $(VENV) build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache .import_linter_cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"clhls needs Python 3.11 or later; name one with: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-clhls: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --no-compile -e .
	touch $@

$(VENV)/has-tools: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	touch $@ $(VENV)/has-clhls
