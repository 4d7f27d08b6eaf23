# The end-to-end tests in emulated machines. `make test-guests GUESTS=riscv64` picks some.

GUESTS ?= riscv64 x86_64 arm64 arm64-a72 ppc64le ppc64le-power9 ppc64 alpha i386
GUEST_PYTEST = $(PYTHON) -m pytest $(PYTEST_FLAGS) --machine
CASES := tests/test_architectures.py tests/test_cases.py tests/test_break_step_stack.py
GDB_RUN := tests/test_gdbserver.py::test_a_whole_run
SDTRIG := tests/test_sdtrig_module.py tests/test_sdtrig.py tests/test_sdtrig_machine.py \
	tests/test_sdtrig_stress.py
EVERYWHERE := tests/test_machine.py $(CASES) $(GDB_RUN) tests/test_kernel_writes.py \
	tests/test_harm.py::test_blocking_calls_do_not_fail tests/test_signal_return.py \
	tests/test_timeouts.py tests/test_signal_addressees.py \
	tests/test_interrupted_calls.py::test_stopped_time_counts_towards_a_timeout
# The decoders' tests here need newer binutils than Debian 12 has, as these machines do.
ONLY_IN_riscv64 := $(SDTRIG) tests/test_access.py tests/test_crashes.py tests/test_gathers.py \
	tests/test_decoders.py::test_every_compressed_riscv64_word_agrees_with_objdump
ONLY_IN_arm64-a72 := tests/test_stepped_slots.py tests/test_arm64_machine.py
ONLY_IN_arm64 := $(ONLY_IN_arm64-a72) tests/test_gathers.py \
	tests/test_decoders.py::test_arm64_atomics_of_16_bytes_agree_with_objdump
# gcc's programs, on slots. Stepping through thread creation takes long under emulation.
QUICK := not clang and not racing and not ((test_cases or atomic or mutex) and (step or pages))

# The pages engine with threads, atomics, signals, system calls and forks.
PAGES := pages and not clang and (every_thread or atomic or mutex or signal_frame or \
	by_the_kernel or forks_and)

.PHONY: test-guests test-guests-ci guest-tools guest-programs

test-guests: guest-tools $(BUILD)/checked/tests/tools/decode
	@status=0; $(foreach guest,$(GUESTS),$(GUEST_PYTEST) $(guest) \
		$(EVERYWHERE) $(ONLY_IN_$(guest)) || status=1;) \
	$(if $(filter arm64-a72,$(GUESTS)), \
		$(GUEST_PYTEST) arm64-a72 --no-module $(ONLY_IN_arm64-a72) || status=1;) \
	$(if $(filter x86_64,$(GUESTS)),$(GUEST_PYTEST) x86_64 --systemd tests/test_systemd.py || status=1; \
		$(GUEST_PYTEST) x86_64 --append lockdown=confidentiality tests/test_fallbacks.py \
			-k lockdown || status=1;) \
	exit $$status

# The part that fits in a quarter of an hour on two cores.
test-guests-ci: guest-tools
	@$(GUEST_PYTEST) riscv64 tests/test_machine.py tests/test_thread_locals.py $(SDTRIG) $(CASES) \
		$(GDB_RUN) tests/test_access.py tests/test_crashes.py -k "$(QUICK) \
			and (not bpf or non_dumpable) and (not test_access or non_dumpable or fast_path or set_uid or changes_user) \
			and (not test_crashes or (sdtrig and (bad_pointer or not_traced)))"
	@$(GUEST_PYTEST) i386 $(CASES) $(GDB_RUN) -k "$(QUICK)"
	@$(GUEST_PYTEST) arm64 --cpus 1 $(CASES) tests/test_stepped_slots.py \
		-k "(($(QUICK)) or ($(PAGES))) and not (test_cases and bpf)"
	@$(GUEST_PYTEST) arm64-a72 --cpus 1 tests/test_arm64_machine.py -k "not clang"
	@$(GUEST_PYTEST) ppc64le --cpus 1 $(CASES) -k "(($(QUICK)) or ($(PAGES))) and not bpf"
	@$(GUEST_PYTEST) x86_64 --systemd tests/test_systemd.py tests/test_access.py \
		-k "test_systemd or fast_path or proof or reused or non_dumpable"

guest-tools:
	@scripts/packages.sh install build test guests
	@$(MAKE) all
	@$(MAKE) $(BUILD)/dap/schema.json

guest-programs: $(addprefix $(BUILD)/,agent debugd debugdctl debugd-gdbserver debugd-gdb.py \
	debugd-dap)

$(BUILD)/agent: $(BUILD)/obj/tests/guests/agent.o
	@$(CC) $(LDFLAGS) $^ -o $@

# For a machine whose libraries were built here: see port.sh.
ifdef PORT
CPPFLAGS += -DWITHOUT_ZYDIS -DWITHOUT_CAPSTONE -DWITHOUT_INFLATERS
$(PROGRAMS): $(BUILD)/obj/tests/guests/no_systemd.o
endif
