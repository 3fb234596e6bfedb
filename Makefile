PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: sim test lint build clean

sim: $(VENV)/base.stamp build
	mkdir -p flights
	$(BIN)/y6evac train -o flights/paper.npz
	$(BIN)/y6evac sim --table flights/paper.npz --out flights/first

test: $(VENV)/dev.stamp build
	$(BIN)/pytest -n auto -m "not realtime"
	$(BIN)/pytest -m realtime

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/cython-lint $$(git ls-files '*.pyx' '*.pxd')
	$(BIN)/lint-imports

build: $(VENV)/base.stamp
	$(BIN)/python setup.py --quiet build_ext --inplace

# Building without isolation leaves the objects in build/, so that they are compiled only once.
$(VENV)/base.stamp: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade pip "setuptools>=77" Cython numpy pymavlink
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/pip install --quiet --no-build-isolation -e .
	touch $@

$(VENV)/dev.stamp: $(VENV)/base.stamp
	$(BIN)/pip install --quiet --no-build-isolation -e ".[dev]"
	touch $@

clean:
	rm -rf build $(VENV) *.egg-info
	find . -name '*.so' -delete
