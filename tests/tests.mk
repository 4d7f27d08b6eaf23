# Unit tests (tests/unit, cmocka) and the tools that pytest drives (tests/tools), all under ASan
# and UBSan; and lint.

CHECKED := $(BUILD)/checked
TEST_PROGRAMS := $(patsubst %.c,$(CHECKED)/%,$(call sources,tests/unit tests/tools))
FOLDERS = $(wildcard base arch proto daemon debuginfo client tests bench examples)
FORMATTED = $(shell find $(FOLDERS) -name '*.[ch]' -not -path '*/node_modules/*')
PYTHON_FILES = $(shell find $(FOLDERS) scripts -name '*.py' -not -path '*/node_modules/*')
SHELL_FILES = $(shell grep -rlE '^#!/(usr/)?bin/(env )?(ba)?sh' --exclude=*.py \
	--exclude-dir=node_modules $(FOLDERS) scripts packaging .ci)
# Set FILES to lint only some.
FILES ?= $(FORMATTED) $(PYTHON_FILES)
C_FILES = $(filter %.c %.h %.cc,$(FILES))
BLACK := black --quiet --line-length 100
# The programs in tests/programs/bugs are wrong on purpose.
TIDIED = $(filter-out tests/programs/bugs/%,$(filter $(call sources,$(FOLDERS)) %.bpf.c,$(FILES)))

.PHONY: test stress test-programs test-hardened test-hardened-ci lint format tidy

test:
	@scripts/packages.sh install build test
	@$(MAKE) all
	@$(MAKE) -j$$(nproc) test-programs examples
	@BUILD=$(BUILD) $(PYTHON) -m pytest $(PYTEST_FLAGS)

stress:
	@scripts/packages.sh install build test
	@$(MAKE) all
	@BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m stress $(STRESS_FLAGS)

# The oldest kernel, preempting everywhere and with perf forbidden to users, in an emulated machine.
HARDENED := preempt=full sysctl.kernel.perf_event_paranoid=3
HARDENED_PYTEST = $(GUEST_PYTEST) x86_64-6.1 --systemd --append "$(HARDENED)"
test-hardened: guest-tools
	@$(HARDENED_PYTEST) \
		$(patsubst %,tests/test_%.py,hardened systemd access sharing harm watch kernel_writes uprobes) \
		$(CASES) $(GDB_RUN) -k "not clang and not ((test_cases or test_harm) and step)"

# The rules for an ordinary user; on each engine an attach, a write by the kernel and a fork; and a
# breakpoint on a vector instruction, which this kernel's uprobes would skip.
test-hardened-ci: guest-tools
	@$(HARDENED_PYTEST) tests/test_hardened.py tests/test_cases.py tests/test_uprobes.py \
		-k "test_hardened or vector or (gcc and (attaching_covers or by_the_kernel or forks_and))"

lint:
	@scripts/packages.sh install build test lint
	@scripts/check-includes.sh
	@$(if $(C_FILES),clang-format-19 --dry-run --Werror $(C_FILES))
	@shellcheck $(SHELL_FILES)
	@$(BLACK) --check --diff $(PYTHON_FILES)
	@flake8 $(PYTHON_FILES)
	@mypy --cache-dir $(BUILD)/mypy $(PYTHON_FILES)
	@$(MAKE) -j$$(nproc) tidy

$(CHECKED)/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC    $< (sanitizers)"
	@$(CC) $(LANGUAGE) $(WARNINGS) -O1 -g $(SANITIZERS) -MMD -MP -c $< -o $@

$(CHECKED)/libdebugd.a: $(patsubst %.c,$(CHECKED)/%.o,$(call sources,base arch proto debuginfo))
	@rm -f $@ && $(AR) rcs $@ $^

$(TEST_PROGRAMS): %: %.o $(CHECKED)/libdebugd.a
	@$(CC) $(SANITIZERS) $(filter %.o,$^) $(filter %.a,$^) -o $@ $(CLIENT_LIBRARIES) $(call libraries,cmocka)

test-programs: $(TEST_PROGRAMS)

include tests/sanitized/sanitized.mk

format:
	@$(if $(C_FILES),clang-format-19 -i $(C_FILES))
	@$(if $(filter %.py,$(FILES)),$(BLACK) $(filter %.py,$(FILES)))

tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(TIDIED))

# The analyzer's default budget takes seven times as long, most of it inside uthash's macros.
TIDY_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=20000

$(BUILD)/tidy/%.ok: % .clang-tidy
	@echo "  TIDY  $<"
	@mkdir -p $(@D)
	@clang-tidy-19 --quiet $< -- $(TIDY_BUDGET) \
		$(if $(filter %.bpf.c,$<),$(BPF_LANGUAGE),$(LANGUAGE)) \
		2>$@.log || { cat $@.log; exit 1; }
	@touch $@
