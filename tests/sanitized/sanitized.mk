# The daemon and the clients under ASan and UBSan, and the end-to-end tests against them.

SANITIZED_CLIENTS := $(addprefix $(CHECKED)/,debugdctl debugd-gdbserver debugd-dap)
checked = $(patsubst %.c,$(CHECKED)/%.o,$(call sources,$(1)))
# As shared libraries, the two sanitizers would each have their own idea of where reports go.
LINK_SANITIZED = echo "  LINK  $@" && $(CC) $(SANITIZERS) -static-libasan -static-libubsan \
	$(filter %.o,$^) $(filter %.a,$^) -o $@

.PHONY: test-sanitized test-sanitized-ci sanitized-programs

test-sanitized:
	@scripts/packages.sh install build test
	@$(MAKE) all
	@$(MAKE) -j$$(nproc) sanitized-programs test-programs examples
	@SANITIZED=1 BUILD=$(BUILD) $(PYTHON) -m pytest $(PYTEST_FLAGS)

# Every engine, the shared daemon and each client.
SANITIZED_IN_CI := $(patsubst %,tests/test_%.py,sanitizers cases stress break_step_stack \
	sharing varlink gdbserver dap)
test-sanitized-ci:
	@$(MAKE) test-sanitized PYTEST_FLAGS="$(PYTEST_FLAGS) $(SANITIZED_IN_CI) \
		-k 'not (clang or crowds or odd_name or (step and (user or forks_and)))'"

sanitized-programs: $(CHECKED)/debugd $(SANITIZED_CLIENTS) $(CHECKED)/debugd-gdb.py
	@:

$(CHECKED)/debugd: $(call checked,daemon tests/sanitized) $(CHECKED)/libdebugd.a
	@$(LINK_SANITIZED) -Wl,--wrap=worker_run $(DAEMON_LIBRARIES)

$(CHECKED)/debugdctl: $(call checked,client/ctl)
$(CHECKED)/debugd-gdbserver: $(call checked,client/gdb)
$(CHECKED)/debugd-dap: $(call checked,client/dap)
$(SANITIZED_CLIENTS): $(call checked,client/lib tests/sanitized/reports.c) $(CHECKED)/libdebugd.a
	@$(LINK_SANITIZED) $(CLIENT_LIBRARIES) -lresolv

$(CHECKED)/debugd-gdb.py: $(BUILD)/debugd-gdb.py
	@mkdir -p $(@D) && cp $< $@
