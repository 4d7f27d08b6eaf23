# `make kmod` builds this architecture's kernel module for the running kernel, or with KBUILD and
# KMOD_ARCH for another. `make install-dkms` puts its source where DKMS looks, and has it loaded at
# boot.

KBUILD ?= $(MAKE) -C /lib/modules/$(shell uname -r)/build
KMOD_ARCH ?= $(if $(filter aarch64,$(shell uname -m)),arm64,riscv)
KMOD := $(if $(filter arm64,$(KMOD_ARCH)),exclusive,sdtrig)
KMOD_FOLDER := $(BUILD)/kmod$(if $(filter arm64,$(KMOD_ARCH)),-arm64)
KMOD_SOURCES := $(if $(filter arm64,$(KMOD_ARCH)), \
	arch/arm64/exclusive.h $(wildcard arch/arm64/kmod/*.[ch]),$(KMOD_SOURCES))
KMOD_TREE := $(addprefix $(KMOD_FOLDER)/,$(KMOD_SOURCES) Kbuild dkms.conf)
DKMS_TREE = $(DESTDIR)/usr/src/debugd-$(KMOD)-$(VERSION)

.PHONY: kmod install-dkms

kmod: $(KMOD_FOLDER)/debugd_$(KMOD).ko

$(KMOD_FOLDER)/debugd_$(KMOD).ko: $(KMOD_TREE)
	+@$(KBUILD) M=$(abspath $(@D)) modules

$(addprefix $(KMOD_FOLDER)/,$(KMOD_SOURCES)): $(KMOD_FOLDER)/%: %
	@install -D -m 644 $< $@

$(KMOD_FOLDER)/Kbuild $(KMOD_FOLDER)/dkms.conf: $(KMOD_FOLDER)/%: arch/$(KMOD_ARCH)/kmod/%
	@mkdir -p $(@D)
	@sed 's/@VERSION@/$(VERSION)/' $< >$@

install-dkms: $(KMOD_TREE)
	for file in $(KMOD_TREE:$(KMOD_FOLDER)/%=%); do \
		install -D -m 644 $(KMOD_FOLDER)/$$file "$(DKMS_TREE)/$$file" || exit; done
	install -d "$(DESTDIR)/usr/lib/modules-load.d"
	echo debugd_$(KMOD) >"$(DESTDIR)/usr/lib/modules-load.d/debugd-$(KMOD).conf"
