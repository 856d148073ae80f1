# The npm package; docs/web.md describes it. Node and npm come with the toolchain.

.PHONY: wasm wasm-toolchain wasm-modules wasm-install bench-wasm demo-web format-wasm lint-wasm record-wasm
.PHONY: test-wasm test-wasm-node test-wasm-browser test-wasm-operators

EMSCRIPTEN := $(CURDIR)/build/wasm/toolchain
WITH_NODE := PATH="$(CURDIR)/js-wasm/node_modules/.bin:$(CURDIR)/build/wasm/node:$$PATH"
NPM_INSTALL := $(WITH_NODE) npm install --ignore-scripts --no-audit --no-fund --loglevel=error
TARBALL := dist/ferrule-$(shell sed -n 's/^  "version": "\(.*\)",/\1/p' js-wasm/package.json).tgz
# An application that has installed the tarball, and holds the tests, the demo and the benchmark.
APPLICATION := build/wasm/application
IN_APPLICATION := cd $(APPLICATION) && $(WITH_NODE)
OLDEST_NODE = "$(shell $(PYTHON) cmake/fetch.py oldest-node)/bin/node"
LINK_MODELS := $(PYTHON) -m benchmarks.models.link $(APPLICATION)/models

wasm-toolchain: $(call tools,build)
	@mkdir -p build/wasm/node
	@toolchain=$$($(PYTHON) cmake/fetch.py emscripten) && ln -sfn "$$toolchain" "$(EMSCRIPTEN)"
	@ln -sf ../toolchain/bin/node ../toolchain/bin/npm build/wasm/node

build/wasm/build.ninja: CMakePresets.json | wasm-toolchain
	@cmake --preset wasm -DPython_EXECUTABLE=$(PYTHON) --log-level=WARNING >&2
	@touch $@

js-wasm/node_modules/.package-lock.json: js-wasm/package-lock.json | wasm-toolchain
	cd js-wasm && $(WITH_NODE) npm ci --ignore-scripts --loglevel=error

wasm-modules: build/wasm/build.ninja
	cmake --build build/wasm -j $(JOBS)
	mkdir -p js-wasm/src/generated
	cp build/wasm/js-wasm/native.ts js-wasm/src/generated

wasm: wasm-modules js-wasm/node_modules/.package-lock.json
	rm -rf js-wasm/dist
	cd js-wasm && $(WITH_NODE) tsc
	cp -R build/wasm/js-wasm/*.wasm licenses js-wasm/dist
	cp -R "$(EMSCRIPTEN)"/emscripten/LICENSE.* js-wasm/dist/licenses
	mkdir -p dist
	cd js-wasm && $(WITH_NODE) npm pack --pack-destination ../dist --loglevel=error

# The application finds the tools of the tests one folder up.
wasm-install: wasm
	ln -sfn ../../js-wasm/node_modules build/wasm/node_modules
	rm -rf $(APPLICATION)
	mkdir -p $(APPLICATION)
	cp -R js-wasm/tests js-wasm/demo js-wasm/benchmarks $(APPLICATION)
	cp -R tests/bindings/cases tests/compatibility/typescript.txt docs/web.md $(APPLICATION)
	echo '{"private": true, "type": "module"}' > $(APPLICATION)/package.json
	cd $(APPLICATION) && $(NPM_INSTALL) "$(CURDIR)/$(TARBALL)"

demo-web: wasm-install $(call tools,test)
	$(LINK_MODELS) ultraface fastestdet
	$(IN_APPLICATION) node demo/start.js

bench-wasm: wasm-install $(call tools,test)
	$(LINK_MODELS) mobilenetv2 resnet50 minilm ultraface
	cd $(APPLICATION) && $(NPM_INSTALL) onnxruntime-web@1.31.1
	$(IN_APPLICATION) node benchmarks/main.js --oldest-node $(OLDEST_NODE) $(ARGS)

test-wasm: lint-wasm test-wasm-node test-wasm-browser test-wasm-operators

test-wasm-node: wasm-install
	$(IN_APPLICATION) node --test tests/*.test.js
	$(IN_APPLICATION) $(OLDEST_NODE) --test tests/*.test.js

test-wasm-browser: wasm-install $(call tools,test)
	$(LINK_MODELS) ultraface fastestdet
	@$(IN_APPLICATION) SHARED_MODELS="$(CURDIR)/../shared/models" \
	  "$(CURDIR)/.ci/needs" "$${CHROMIUM:-chromium}" node --test tests/browser/*.test.js

test-wasm-operators: wasm-install build $(call tools,test)
	for node in "$(EMSCRIPTEN)/bin/node" $(OLDEST_NODE); do \
	  FERRULE_SERVER="'$$node' $(APPLICATION)/tests/support/serve-runs.js" \
	    $(PYTHON) -m pytest -m cross tests/cross $(ARGS) || exit; \
	done

record-wasm: wasm-install
	($(IN_APPLICATION) node tests/support/surface.js) > tests/compatibility/typescript.txt

format-wasm: js-wasm/node_modules/.package-lock.json
	cd js-wasm && $(WITH_NODE) prettier --write --log-level warn .

lint-wasm: wasm $(call tools,lint)
	cd js-wasm && $(WITH_NODE) prettier --check . && $(WITH_NODE) eslint .
	clang-tidy -p build/wasm --quiet js-wasm/native/*.c core/base/wasm/*.c
