# libFuzzer targets, under ASan and UBSan: `make fuzz [FUZZERS=varlink] [FUZZ_SECONDS=600]`.
# Each keeps its corpus, and any input that failed, beside its program.

FUZZED := $(BUILD)/fuzzed
FUZZERS ?= $(basename $(notdir $(call sources,tests/fuzz)))
FUZZ_SECONDS ?= 5
fuzzed = $(patsubst %.c,$(FUZZED)/%.o,$(filter-out %/main.c client/ctl/%,$(call sources,$(1))))

.PHONY: fuzz fuzzers

fuzz:
	@scripts/packages.sh install build fuzz
	@$(MAKE) -j$$(nproc) fuzzers
	@set -e; for name in $(FUZZERS); do \
		fuzzer=$(FUZZED)/tests/fuzz/$$name; words=tests/fuzz/$$name.dict; \
		mkdir -p $$fuzzer.corpus; \
		$$fuzzer -seed=1 -max_total_time=$(FUZZ_SECONDS) -timeout=60 -len_control=10 \
			-artifact_prefix=$$fuzzer- $$(test ! -f $$words || echo -dict=$$words) \
			$$fuzzer.corpus 2>$$fuzzer.log || { tail -n 60 $$fuzzer.log; exit 1; }; \
		echo "  FUZZ  $$name: $$(tail -n 1 $$fuzzer.log)"; \
	done

fuzzers: $(FUZZERS:%=$(FUZZED)/tests/fuzz/%)
	@:

$(FUZZED)/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC    $< (fuzzing)"
	@$(CLANG) $(LANGUAGE) -O1 -gdwarf-4 $(SANITIZERS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(FUZZED)/libdebugd.a: $(call fuzzed,base arch proto debuginfo daemon client)
	@rm -f $@ && $(AR) qcs $@ $^

$(FUZZERS:%=$(FUZZED)/tests/fuzz/%): %: %.o $(FUZZED)/libdebugd.a
	@$(CLANG) $(SANITIZERS) -fsanitize=fuzzer $^ -o $@ $(DAEMON_LIBRARIES) $(CLIENT_LIBRARIES)

$(FUZZED)/tests/fuzz/expression: | $(FUZZED)/tests/fuzz/expression.subject
$(FUZZED)/tests/fuzz/expression.subject: tests/programs/expressions/fuzzed.c \
	tests/programs/expressions/fuzzed_library.cc
	@mkdir -p $(@D) && $(CC) -g3 -no-pie $^ -lstdc++ -o $@
