# Plain `make` only builds. `make demo`, `make test`, `make lint` and `make bench` first install
# what they need. To cross-build, set CC, PKG_CONFIG and BUILD.

BUILD ?= build
PKG_CONFIG ?= pkg-config
CLANG ?= clang
BPFTOOL ?= bpftool
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
export PATH := $(PATH):/usr/sbin
MAKEFLAGS += --no-print-directory

VERSION := 0.6.2
LANGUAGE := -std=gnu17 -D_GNU_SOURCE -DDEBUGD_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/generated
BPF_LANGUAGE = -target bpf -mcpu=v3 -std=gnu17 -ffreestanding -I. \
	$(patsubst %/asm,-idirafter %,$(wildcard /usr/include/*-linux-*/asm))
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wwrite-strings -Wformat=2 -Wvla
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

sources = $(sort $(shell find $(1) -name '*.c' -not -name '*.bpf.c' -not -name '*.target.c' \
	-not -path '*/kmod/*'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))
libraries = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(1))

DAEMON_LIBRARIES = $(call libraries,libbpf libelf libevent_core jansson capstone libsystemd)
CLIENT_LIBRARIES = $(call libraries,libdw libelf zlib jansson capstone libsystemd) -liberty -lm \
	$(if $(findstring -DWITHOUT_INFLATERS,$(CPPFLAGS)),,$(call libraries,libdeflate libzstd liblzma))
# Each program's name goes here.
PROGRAMS := $(BUILD)/debugd $(BUILD)/debugdctl $(BUILD)/debugd-dap $(BUILD)/debugd-gdbserver \
	$(BUILD)/debugd-gdb.py

.PHONY: all programs demo examples clean
.DELETE_ON_ERROR:
.SECONDARY:

all:
	@$(if $(filter cc,$(CC)),scripts/packages.sh check build)
	@$(MAKE) $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$$(nproc)) programs

programs: $(PROGRAMS)
	@:

# The version and the flags are set here.
$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	@echo "  BPF   $<"
	@$(CLANG) $(BPF_LANGUAGE) $(WARNINGS) -Wno-missing-prototypes -O2 -g -MMD -MP -c $< -o $@

# Linking leaves out the DWARF, which only served to make the BTF.
$(BUILD)/generated/%.skel.h: $(BUILD)/obj/daemon/bpf/%.bpf.o
	@mkdir -p $(@D)
	@$(BPFTOOL) gen object $(<D)/$*.linked.o $<
	@$(BPFTOOL) gen skeleton $(<D)/$*.linked.o name $*_bpf >$@

$(BUILD)/generated/varlink.h: proto/io.debugd.varlink
	@mkdir -p $(@D)
	@sed 's/["\\]/\\&/g; s/.*/"&\\n"/' $< >$@

built_from = $(BUILD)/obj/$(1).o $(BUILD)/checked/$(1).o $(BUILD)/fuzzed/$(1).o \
	$(BUILD)/tidy/$(1).c.ok
$(call built_from,daemon/broker/bpf_loader): $(BUILD)/generated/x86.skel.h \
	$(BUILD)/generated/arm64.skel.h
$(call built_from,daemon/worker/methods/dispatch): $(BUILD)/generated/varlink.h

LINK = echo "  LINK  $@" && $(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@
CLIENT_OBJECTS = $(call objects,client/lib debuginfo proto arch base)

$(BUILD)/debugd: $(subst /capstone.o,/without_capstone.o,$(call objects,daemon proto arch base))
	@$(LINK) $(DAEMON_LIBRARIES)

$(BUILD)/debugdctl: $(call objects,client/ctl) $(CLIENT_OBJECTS)
	@$(LINK) $(CLIENT_LIBRARIES)

$(BUILD)/debugd-gdbserver: $(call objects,client/gdb) $(CLIENT_OBJECTS)
	@$(LINK) $(CLIENT_LIBRARIES)

$(BUILD)/debugd-gdb.py: client/gdb/plugin.py
	@mkdir -p $(@D) && cp $< $@

$(BUILD)/debugd-dap: $(call objects,client/dap) $(CLIENT_OBJECTS)
	@$(LINK) $(CLIENT_LIBRARIES) -lresolv

demo:
	@scripts/packages.sh install build
	@$(MAKE) all examples
	$(BUILD)/debugdctl why -- $(BUILD)/examples/routes

examples: $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))

$(BUILD)/examples/%: examples/%.c
	@mkdir -p $(@D)
	@$(CC) -O2 -g -pthread $< -o $@

clean:
	rm -rf $(BUILD)

include arch/arch.mk
include arch/x86/inline/inline.mk
include arch/riscv/kmod/kmod.mk
include tests/tests.mk
include tests/dap/dap.mk
include editors/editors.mk
include tests/fuzz/fuzz.mk
include bench/bench.mk
include install.mk
include tests/guests/guests.mk

-include $(shell find $(addprefix $(BUILD)/,obj checked fuzzed) -name '*.d' 2>/dev/null)
