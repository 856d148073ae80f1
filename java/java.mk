# Java, Kotlin and Android; docs/java.md describes these targets. The Makefile includes this file.

JAVA_TOOLS = $(PYTHON) -m java.tools --build $(BUILD) --jobs $(JOBS)

.PHONY: java aar bench-java format-java lint-java test-java check-java

java: $(BUILD)/build.ninja
	@$(JAVA_TOOLS) jar

aar: $(call tools,build)
	@$(JAVA_TOOLS) aar

bench-java: $(BUILD)/build.ninja $(call tools,test)
	@$(JAVA_TOOLS) native
	@$(PYTHON) -m benchmarks.java $(BUILD) $(ARGS)

format-java: $(call tools,build)
	@$(JAVA_TOOLS) format

lint-java: $(BUILD)/build.ninja $(call tools,lint)
	@$(JAVA_TOOLS) native lint
	@$(MAKE) lint-tidy FILES="$(wildcard java/native/*.c)"

test-java:
	@.ci/needs "javac mvn" $(MAKE) check-java

check-java: lint-java $(call tools,test)
	$(DRIVERS) $(PYTHON) -m pytest -m java tests/java $(ARGS)
