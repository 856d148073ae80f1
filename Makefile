# Short names for the common jobs; docs/building.md describes them.

PRESET ?= dev
JOBS ?= $(shell nproc 2> /dev/null || getconf _NPROCESSORS_ONLN)
BUILD := build/$(PRESET)

# Tools are installed into .venv, unless VENV names an environment that has them already.
# $(call tools,GROUP) is the prerequisite for a dependency group of pyproject.toml.
ENVIRONMENT := $(abspath $(or $(VENV),.venv))
tools = $(if $(VENV),,.venv/$(1).txt)
PYTHON := "$(ENVIRONMENT)/bin/python"
export PATH := $(ENVIRONMENT)/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/$(BUILD)/package

C_FILES = $(shell find backends benchmarks capi core examples java js-wasm/native python tests \
                       -name '*.[ch]' -o -name '*.cpp' -o -name '*.cc' -o -name '*.inc')
TYPED_PYTHON := benchmarks capi cmake examples java

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: bench-interop interop-demo record-abi sdist sdk test-install
.PHONY: fail-each-allocation bench-gpu bench-memory bench-decoding bench-diffusion fuzz test-allocations
.PHONY: build demo bench wheel format clean operator-table test test-more test-c test-sanitize \
        test-thread test-python test-slow test-arm64 emulate-arm64 lint lint-format lint-tidy lint-python lint-generated

# Building. Progress goes to standard error, which leaves standard output to what is then run.

build: $(BUILD)/build.ninja
	@cmake --build $(BUILD) -j $(JOBS) >&2
	@cmake --install $(BUILD) --component python --prefix $(BUILD)/package > /dev/null

$(BUILD)/build.ninja: CMakePresets.json $(call tools,build)
	@cmake --preset $(PRESET) -DPython_EXECUTABLE=$(PYTHON) --log-level=WARNING >&2
	@touch $@

.venv/pyvenv.cfg:
	@python3 -c 'import sys; sys.version_info < (3, 11) and sys.exit("python3 must be 3.11 or later")'
	@python3 -m venv .venv

.venv/%.txt: pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing the $* tools into .venv" >&2
	@$(PYTHON) cmake/requirements.py $* > $@.new
	@$(PYTHON) -m pip install --quiet $(if $(filter peers,$*),--no-deps) --requirement $@.new >&2
	@mv $@.new $@

demo: build $(call tools,demo)
	@$(PYTHON) examples/demo.py

bench: build $(call tools,test) $(call tools,peers)
	@$(PYTHON) -m compileall -q $(BUILD)/package  # as pip has done for the peers
	@$(PYTHON) -m benchmarks $(ARGS)

bench-memory: build $(call tools,test)
	@$(PYTHON) -m benchmarks.memory $(ARGS)

bench-diffusion: build $(call tools,test)
	@$(PYTHON) -m benchmarks.diffusion $(ARGS)

bench-decoding: build $(call tools,test)
	@$(PYTHON) -m benchmarks.decoding $(ARGS)

bench-gpu: build $(call tools,test)
	@$(PYTHON) -m benchmarks.gpu $(ARGS)

bench-interop: build $(call tools,test)
	@$(PYTHON) -m benchmarks.interop $(ARGS)

# Under one name for the compiler, ccache serves the wheel and the SDK alike.
wheel test-install: export CC := $(CC)

# auditwheel gives the wheel the oldest manylinux tag that its libraries allow.
wheel: $(call tools,package)
	rm -rf build/wheel dist/ferrule-*.whl
	$(PYTHON) -m pip wheel --no-deps --wheel-dir build/wheel . \
	  -C build-dir=build/wheel -C cmake.define.FERRULE_CCACHE=ON
	auditwheel repair --wheel-dir dist build/wheel/*.whl

sdist: $(call tools,package)
	rm -f dist/ferrule-*.tar.gz
	$(PYTHON) -m build --sdist --outdir dist

sdk:
	@$(MAKE) PRESET=sdk build/sdk/build.ninja
	cmake --build build/sdk -j $(JOBS)
	rm -rf dist/ferrule-sdk
	cmake --install build/sdk --component sdk --strip --prefix dist/ferrule-sdk

record-abi: build $(call tools,test)
	$(PYTHON) -m tests.compatibility.abi

operator-table: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS) --target docs_test_operator_table
	$(BUILD)/tests/docs_test_operator_table --write

clean:
	rm -rf build dist js-wasm/dist js-wasm/src/generated

# Testing. With `DRIVERS=`, the tests use the machine's own GPU drivers.

DRIVERS ?= $(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),$(PYTHON) cmake/drivers.py)
PYTEST := $(PYTHON) -m pytest --numprocesses $(JOBS) --maxprocesses 4 --dist loadfile

test: lint test-c test-python test-sanitize
test-more: interop-demo test-install test-slow test-thread test-allocations test-arm64 test-java test-wasm

test-c: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS) --target $(or $(ONLY),ferrule_tests)
	$(DRIVERS) ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error \
	  $(if $(ONLY),-R '^$(ONLY)$$') $(if $(EXCEPT),-E '$(EXCEPT)')

interop-demo: $(BUILD)/build.ninja $(call tools,test)
	@cmake --build $(BUILD) -j $(JOBS) --target interop_demo >&2
	@$(PYTHON) examples/interop/make_model.py $(BUILD)/outline.onnx
	@$(DRIVERS) $(BUILD)/examples/interop/interop_demo $(BUILD)/outline.onnx $(BUILD)/interop-demo.ppm

test-sanitize:
	@.ci/sanitized address,undefined $(MAKE) test-c PRESET=sanitize

test-thread:
	@.ci/sanitized thread $(MAKE) test-c PRESET=thread EXCEPT=failing_allocations

test-allocations:
	@.ci/sanitized address,undefined $(MAKE) fail-each-allocation PRESET=sanitize

fail-each-allocation: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS) --target runtime_test_failing_allocations
	$(BUILD)/tests/runtime_test_failing_allocations --all

# These tests compile many shaders and run each briefly, so lavapipe need not optimise them.
test-python: build $(call tools,test)
	GALLIVM_PERF=nopt $(DRIVERS) $(PYTEST) $(ARGS)

test-slow: build $(call tools,test) $(call tools,demo) $(call tools,ray) $(call tools,peers)
	$(DRIVERS) $(PYTEST) -m slow $(ARGS)

test-install: build wheel sdist sdk $(call tools,test)
	$(PYTHON) -m pytest -m install tests/packaging $(ARGS)

test-arm64:
	@.ci/needs "aarch64-linux-gnu-gcc qemu-aarch64" $(MAKE) emulate-arm64

emulate-arm64: build $(call tools,test)
	$(MAKE) test-c PRESET=arm64
	cmake --build build/arm64 -j $(JOBS) --target serve_runs ferrule
	aarch64-linux-gnu-strip -o build/arm64/stripped.so build/arm64/capi/libferrule.so
	@test $$(wc -c < build/arm64/stripped.so) -le 4000000 || \
	  { echo "The stripped arm64 library is over 4 MB" >&2; exit 1; }
	FERRULE_SERVER="qemu-aarch64 -L /usr/aarch64-linux-gnu build/arm64/serve_runs" \
	  $(PYTHON) -m pytest -m cross tests/cross $(ARGS)

# Fuzzing. The seeds are the models that the tests run.

CLANG ?= clang
FUZZ_MINUTES ?= 20

build/fuzz/seeds: | build $(call tools,test)
	mkdir -p $@.new
	FERRULE_SEEDS=$(abspath $@.new) $(PYTHON) -m pytest -p tests.fuzz.seeds -q tests/ops tests/passes tests/formats
	mv $@.new $@

fuzz: build/fuzz/seeds
	CC=$(CLANG) CXX=$(subst clang,clang++,$(CLANG)) $(MAKE) PRESET=fuzz build/fuzz/build.ninja
	cmake --build build/fuzz -j $(JOBS) --target ferrule_fuzzers
	$(PYTHON) tests/fuzz/campaign.py build/fuzz/fuzz_load build/fuzz --minutes $(FUZZ_MINUTES)
	$(PYTHON) tests/fuzz/campaign.py build/fuzz/fuzz_run build/fuzz --minutes $(FUZZ_MINUTES)
	$(PYTHON) -m tests.fuzz.archive unpack ncnn build/fuzz/ncnn/seeds
	$(PYTHON) tests/fuzz/campaign.py build/fuzz/fuzz_ncnn build/fuzz/ncnn --minutes $(FUZZ_MINUTES)

include js-wasm/wasm.mk

# Formatters, linters and type checks

lint: lint-format lint-generated lint-python lint-tidy

format: $(call tools,lint)
	@clang-format -i $(C_FILES)
	ruff format .

lint-format: $(call tools,lint)
	@clang-format --dry-run --Werror $(C_FILES)
	ruff format --check .

lint-generated: $(BUILD)/build.ninja
	cmake --build $(BUILD) --target ferrule_check_generated

lint-python: build $(call tools,lint) $(call tools,test) $(call tools,demo)
	ruff check .
	MYPYPATH=$(BUILD)/package:capi:cmake mypy $(BUILD)/package/ferrule $(TYPED_PYTHON)

lint-tidy: build $(call tools,lint)
	@printf '%s\n' $(or $(FILES),$(filter-out %.h %.inc java/% js-wasm/% core/base/wasm/%,$(C_FILES))) \
	  | xargs -P $(JOBS) -n 1 clang-tidy -p $(BUILD) --quiet --extra-arg=-fno-caret-diagnostics \
	                           "--extra-arg=-I$(CURDIR)/capi/include"

include java/java.mk
