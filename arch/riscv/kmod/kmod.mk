# The RISC-V module's sources, which arch/kmod.mk builds, and its tests.

KMOD_SOURCES := $(wildcard arch/riscv/sdtrig.[ch] arch/riscv/kmod/*.[chS] arch/riscv/kmod/*/*.[ch]) \
	$(addprefix arch/,condition.h condition_operators.h registers.h) \
	$(addprefix proto/,condition_check.h evaluate.h event.h) \
	$(addprefix daemon/ipc/,capture_limits.h hit_filter.h shared_maps.h)

# The parts that use nothing of the kernel are tested on a model.
MODELLED := $(patsubst %,$(BUILD)/checked/%.o,tests/model/hart arch/riscv/kmod/dbtr)
$(BUILD)/checked/tests/unit/regset_slots: $(MODELLED) \
	$(patsubst %,$(BUILD)/checked/daemon/engine/slots/%.o,backend regset_slots)
$(BUILD)/checked/tests/unit/sdtrig $(BUILD)/checked/tests/unit/sdtrig_kernel: $(MODELLED) \
	$(patsubst %,$(BUILD)/checked/arch/riscv/kmod/%.o,encoding flow interpreter kernel_step stepper \
		trap_path)

include arch/kmod.mk
