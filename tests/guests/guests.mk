# The end-to-end tests in emulated machines. `make test-guests GUESTS=riscv64` picks some.

GUESTS ?= riscv64 x86_64

.PHONY: test-guests guest-agent

test-guests:
	@set -e; for guest in $(GUESTS); do $(PYTHON) -m pytest --machine $$guest; done

guest-agent: $(BUILD)/agent

$(BUILD)/agent: $(BUILD)/obj/tests/guests/agent.o
	@$(CC) $(LDFLAGS) $^ -o $@
