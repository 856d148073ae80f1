# Short names for the common jobs; docs/building.md describes them.

PRESET ?= dev
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
BUILD := build/$(PRESET)

# Tools are installed into .venv, unless VENV names an environment that has them already.
ifndef VENV
VENV := .venv
TOOLS := .venv/requirements.txt
endif
PYTHON := $(abspath $(VENV))/bin/python
export PATH := $(abspath $(VENV))/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/$(BUILD)/package

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: build test-c test-python clean

build: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS)
	@cmake --install $(BUILD) --component python --prefix $(BUILD)/package > /dev/null

.venv/requirements.txt: pyproject.toml
	python3 -m venv .venv
	$(PYTHON) cmake/requirements.py > $@.new
	$(PYTHON) -m pip install --quiet --requirement $@.new
	mv $@.new $@

$(BUILD)/build.ninja: CMakePresets.json $(TOOLS)
	cmake --preset $(PRESET) -DPython_EXECUTABLE=$(PYTHON) --log-level=WARNING
	@touch $@

test-c: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS) --target $(or $(ONLY),ferrule_tests)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error $(if $(ONLY),-R '^$(ONLY)$$')

test-python: build
	$(PYTHON) -m pytest $(ARGS)

clean:
	rm -rf build dist
