# Plain `make` only builds. `make demo`, `make test`, `make lint` and `make bench` first install
# what they need. To cross-build, set CC, PKG_CONFIG and BUILD.

BUILD ?= build
PKG_CONFIG ?= pkg-config
CLANG ?= clang
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
export PATH := $(PATH):/usr/sbin
MAKEFLAGS += --no-print-directory

LANGUAGE := -std=gnu17 -D_GNU_SOURCE -I. -isystem $(BUILD)/generated
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wwrite-strings -Wformat=2 -Wvla
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

sources = $(sort $(shell find $(1) -name '*.c' -not -name '*.bpf.c' -not -path '*/kmod/*'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))
libraries = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(1))

DAEMON_LIBRARIES = $(call libraries,libbpf libevent_core jansson capstone libsystemd)
CLIENT_LIBRARIES = $(call libraries,libdw libelf jansson capstone libsystemd) -liberty -lm
PROGRAMS :=

.PHONY: all programs clean
.DELETE_ON_ERROR:
.SECONDARY:

all:
	@$(MAKE) $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$$(nproc)) programs

programs: $(PROGRAMS)
	@:

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

clean:
	rm -rf $(BUILD)

include arch/arch.mk
include tests/tests.mk
include tests/guests/guests.mk

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
