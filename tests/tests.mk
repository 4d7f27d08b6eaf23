# Unit tests (tests/unit, cmocka) and the probes that pytest drives (tests/tools), all under ASan
# and UBSan; and lint.

CHECKED := $(BUILD)/checked
TEST_PROGRAMS := $(patsubst %.c,$(CHECKED)/%,$(call sources,tests/unit tests/tools))
FORMATTED = $(shell find base arch proto daemon debuginfo client tests -name '*.[ch]')
# Set FILES to lint only some.
FILES ?= $(FORMATTED)
TIDIED = $(filter $(call sources,base arch proto daemon debuginfo client tests),$(FILES))

.PHONY: test-programs format tidy

$(CHECKED)/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC    $< (sanitizers)"
	@$(CC) $(LANGUAGE) $(WARNINGS) -O1 -g $(SANITIZERS) -MMD -MP -c $< -o $@

$(CHECKED)/libdebugd.a: $(patsubst %.c,$(CHECKED)/%.o,$(call sources,base arch proto debuginfo))
	@rm -f $@ && $(AR) rcs $@ $^

$(TEST_PROGRAMS): %: %.o $(CHECKED)/libdebugd.a
	@$(CC) $(SANITIZERS) $^ -o $@ $(CLIENT_LIBRARIES) $(call libraries,cmocka)

test-programs: $(TEST_PROGRAMS)

format:
	@clang-format-19 -i $(FILES)

tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(TIDIED))

$(BUILD)/tidy/%.ok: % .clang-tidy
	@echo "  TIDY  $<"
	@mkdir -p $(@D)
	@clang-tidy-19 --quiet $< -- $(LANGUAGE) 2>$@.log || { cat $@.log; exit 1; }
	@touch $@
