PYTHON ?= python3
VENV ?= .venv
WORKERS ?= auto
BIN = $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

CHECKED = build/checked
KERNEL_TESTS = tests/controller tests/planner tests/hil/vehicle tests/hil/autopilots tests/hil/scenarios/test_faults.py \
	tests/firmware_bridge/test_frames.py tests/firmware_bridge/mavlink tests/firmware_bridge/logs \
	tests/firmware_bridge/onboard/test_any_input.py

.PHONY: sim test test-realtime test-checked lint build clean

sim: $(VENV)/base.stamp build
	mkdir -p flights
	$(BIN)/y6evac train -o flights/paper.npz
	$(BIN)/y6evac sim --table flights/paper.npz --out flights/first

test: $(VENV)/dev.stamp build
	$(BIN)/pytest -n $(WORKERS) -m "not realtime"

# These fly against the wall clock, so they run one at a time.
test-realtime: $(VENV)/dev.stamp build
	$(BIN)/pytest -m realtime

# In a copy, so that the fast build stays. A noexcept kernel can only print its IndexError, hence the -W.
test-checked: $(VENV)/dev.stamp
	rm -rf $(CHECKED) && mkdir -p $(CHECKED)/y6evac && ln -s $(abspath ../shared) $(CHECKED)/shared
	tar -cf - --exclude='*.so' --exclude=__pycache__ setup.py pyproject.toml README.md LICENSE \
		params controller planner firmware_bridge hil y6evac benchmarks tests | tar -xf - -C $(CHECKED)/y6evac
	cd $(CHECKED)/y6evac && Y6EVAC_CHECKED=1 python setup.py --quiet build_ext --inplace
	cd $(CHECKED)/y6evac && pytest -n $(WORKERS) -m "not ardupilot and not realtime" \
		-W error::pytest.PytestUnraisableExceptionWarning $(KERNEL_TESTS)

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
