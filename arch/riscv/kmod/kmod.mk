# `make kmod` builds the module for the running kernel, or with KBUILD for another.
# `make install-dkms` puts its source where DKMS looks, and has it loaded at boot.

KBUILD ?= $(MAKE) -C /lib/modules/$(shell uname -r)/build
KMOD_SOURCES := $(wildcard arch/riscv/sdtrig.[ch] arch/riscv/kmod/*.[ch])
KMOD_TREE := $(addprefix $(BUILD)/kmod/,$(KMOD_SOURCES) Kbuild dkms.conf)
DKMS_TREE = $(DESTDIR)/usr/src/debugd-sdtrig-$(VERSION)

.PHONY: kmod install-dkms

kmod: $(BUILD)/kmod/debugd_sdtrig.ko

$(BUILD)/kmod/debugd_sdtrig.ko: $(KMOD_TREE)
	+@$(KBUILD) M=$(abspath $(@D)) modules

$(BUILD)/kmod/arch/%: arch/%
	@install -D -m 644 $< $@

$(BUILD)/kmod/Kbuild $(BUILD)/kmod/dkms.conf: $(BUILD)/kmod/%: arch/riscv/kmod/%
	@mkdir -p $(@D)
	@sed 's/@VERSION@/$(VERSION)/' $< >$@

install-dkms: $(KMOD_TREE)
	for file in $(KMOD_TREE:$(BUILD)/kmod/%=%); do \
		install -D -m 644 $(BUILD)/kmod/$$file "$(DKMS_TREE)/$$file" || exit; done
	install -d "$(DESTDIR)/usr/lib/modules-load.d"
	echo debugd_sdtrig >"$(DESTDIR)/usr/lib/modules-load.d/debugd-sdtrig.conf"

# The parts that use nothing of the kernel are tested on a model.
MODELLED := $(patsubst %,$(BUILD)/checked/%.o,tests/model/hart arch/riscv/kmod/dbtr)
$(BUILD)/checked/tests/unit/regset_slots: $(MODELLED) \
	$(patsubst %,$(BUILD)/checked/daemon/engine/slots/%.o,backend regset_slots)
$(BUILD)/checked/tests/unit/sdtrig: $(MODELLED) \
	$(patsubst %,$(BUILD)/checked/arch/riscv/kmod/%.o,flow stepper)
