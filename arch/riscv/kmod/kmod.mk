# The RISC-V module's sources, which arch/kmod.mk builds, and its tests.

KMOD_SOURCES := $(wildcard arch/riscv/sdtrig.[ch] arch/riscv/kmod/*.[ch])

# The parts that use nothing of the kernel are tested on a model.
MODELLED := $(patsubst %,$(BUILD)/checked/%.o,tests/model/hart arch/riscv/kmod/dbtr)
$(BUILD)/checked/tests/unit/regset_slots: $(MODELLED) \
	$(patsubst %,$(BUILD)/checked/daemon/engine/slots/%.o,backend regset_slots)
$(BUILD)/checked/tests/unit/sdtrig: $(MODELLED) \
	$(patsubst %,$(BUILD)/checked/arch/riscv/kmod/%.o,flow stepper)

include arch/kmod.mk
