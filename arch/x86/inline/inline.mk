# Builds the inline engine's runtime as bare x86-64 code, whatever the host is, and turns it into an
# array. A relocation would mean that it refers to data or to a library, which it cannot have.

RUNTIME_LANGUAGE := -target x86_64-linux-gnu -std=gnu17 -ffreestanding -I. -fPIE -mno-sse \
	-mno-mmx -mno-red-zone -fno-jump-tables -fno-builtin -fno-stack-protector \
	-fcf-protection=none -fno-asynchronous-unwind-tables

$(BUILD)/obj/%.target.o: %.target.c
	@mkdir -p $(@D)
	@echo "  CC    $< (for the target)"
	@$(CLANG) $(RUNTIME_LANGUAGE) $(WARNINGS) -O2 -MMD -MP -c $< -o $@
	@! readelf -SW $@ | grep -E '\.rela|\.text\.'

$(BUILD)/generated/inline_runtime.h: $(BUILD)/obj/arch/x86/inline/runtime.target.o
	@mkdir -p $(@D)
	@objcopy -I elf64-little -O binary -j .text $< $(<:.o=.bin)
	@od -An -v -tu1 $(<:.o=.bin) | sed 's/[0-9]\+/&,/g' >$@

$(call built_from,daemon/engine/inline/region) $(call built_from,tests/unit/inline_code): \
	$(BUILD)/generated/inline_runtime.h
