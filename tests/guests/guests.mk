# The end-to-end tests in emulated machines. `make test-guests GUESTS=riscv64` picks some.

GUESTS ?= riscv64 x86_64
GUEST_TESTS = $(PYTHON) -m pytest $(PYTEST_FLAGS) --machine

.PHONY: test-guests test-guests-ci guest-tools guest-agent

test-guests: guest-tools
	@set -e; for guest in $(GUESTS); do $(GUEST_TESTS) $$guest; done

# The part that fits in a quarter of an hour on two cores.
test-guests-ci: guest-tools
	@$(GUEST_TESTS) riscv64 tests/test_machine.py

guest-tools:
	@scripts/packages.sh install build test guests

guest-agent: $(BUILD)/agent

$(BUILD)/agent: $(BUILD)/obj/tests/guests/agent.o
	@$(CC) $(LDFLAGS) $^ -o $@

# For a machine whose libraries were built here: see port.sh.
ifdef PORT
CPPFLAGS += -DWITHOUT_ZYDIS -DWITHOUT_CAPSTONE -DWITHOUT_INFLATERS
$(PROGRAMS): $(BUILD)/obj/tests/guests/no_systemd.o
endif
