# What arch/ adds to the build. Zydis decodes x86, and has no pkg-config file. Where a library does
# not exist, put -DWITHOUT_ZYDIS (x86 code is not decoded) or -DWITHOUT_CAPSTONE (plainer text) in
# CPPFLAGS.

ZYDIS = $(if $(findstring -DWITHOUT_ZYDIS,$(CPPFLAGS)),,-lZydis)
DAEMON_LIBRARIES += $(ZYDIS)
CLIENT_LIBRARIES += $(ZYDIS)

# One initialiser for each system call in the kernel's <asm/NAME.h>; none if there is no such header.
$(BUILD)/generated/syscalls/%.h:
	@mkdir -p $(@D)
	@printf '#if __has_include(<asm/$*.h>)\n#include <asm/$*.h>\n#endif\n' >$@.in
	@$(CC) $(CPPFLAGS) $(CFLAGS) -E -dM -x c $@.in | sort | \
		sed -nE '/_(syscalls|arch_specific_syscall) /d; s/^#define __NR_(\w+) .*/{__NR_\1, "\1"},/p' | \
		$(CC) $(CPPFLAGS) $(CFLAGS) -E -P -imacros $@.in -x c - >$@

$(call built_from,arch/syscalls): \
	$(BUILD)/generated/syscalls/unistd.h $(BUILD)/generated/syscalls/unistd_32.h

# gcc for Alpha defines this name, even though it is not reserved.
LANGUAGE += -ULANGUAGE_C

# The daemon never writes an instruction's text, and loading Capstone would add 2 ms to each start.
# So it is linked with a copy of capstone.c that does without.
$(BUILD)/obj/arch/without_capstone.o: arch/capstone.c Makefile
	@mkdir -p $(@D)
	@echo "  CC    $< (without Capstone)"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) -DWITHOUT_CAPSTONE $(CFLAGS) -MMD -MP -c $< -o $@
