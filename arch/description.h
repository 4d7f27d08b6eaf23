/* Every register as gdb and lldb know it, and where the kernel keeps it. The names of features and
 * registers are those of the GDB manual's "Standard Target Features". */
#pragma once

#include "arch/arch.h"

/* A bank's `set` is an ELF note type, or one of these. */
enum {
    SET_GENERAL = 0, /* the architecture's table has the register, by name */
    SET_ZERO = -1,   /* it reads as zero */
};

/* Room for any set that is described. */
enum { DESCRIBED_SET_MAX = 16 << 10 };

/* One register, or a run of like ones. */
struct register_bank {
    /* With spaces between; or with `count`, one in which # stands for a number. */
    const char *names;
    uint16_t bits;
    const char *type, *group; /* may be NULL */
    uint8_t first, count;
    int32_t set;
    uint16_t offset, stride;
    uint8_t stored_size;     /* if the set holds only this many low bytes */
    uint8_t big_endian_skip; /* is added to the offset on such a machine */
};

struct register_feature {
    const char *name;
    const char *types;                 /* XML that defines the banks' types; may be NULL */
    const struct register_bank *banks; /* up to one with no names */
    /* If `set` is not 0, the feature exists only where that can be read, and any `mask` is on. */
    struct {
        int32_t set;
        uint16_t offset;
        uint8_t mask;
    } needs;
};

struct description {
    /* gdb's name for it. NULL where gdb takes no description, and expects the banks' order. */
    const char *architecture;
    const char *triple;                      /* lldb's */
    const struct register_feature *features; /* up to one with no name */
    bool steps_after_watch; /* gdb expects a watchpoint to stop before the access */
    /* Where the banks do not describe a set as it is: these convert it in place, to their form and
     * back. There are DESCRIBED_SET_MAX bytes of room. May be NULL. */
    void (*unpack)(int set, uint8_t *bytes, size_t size);
    void (*pack)(int set, uint8_t *bytes, size_t size);
};

#define BANKS(...) ((const struct register_bank[]){__VA_ARGS__, {0}})
#define FEATURES(...) ((const struct register_feature[]){__VA_ARGS__, {0}})

#define VECTOR_TYPE(id, element, count)                                                            \
    "<vector id='" id "' type='" element "' count='" #count "'/>"
#define FIELD(name, type) "<field name='" name "' type='" type "'/>"
#define FLAG(name, bit) "<field name='" name "' start='" #bit "' end='" #bit "'/>"

/* The union "vec128", whose members have the names that gdb's own descriptions give them. */
extern const char vec128_types[];

extern const struct description x86_64_description, i386_description, riscv64_description,
    arm64_description, ppc64le_description, ppc64_description, alpha_description;

const struct description *arch_description(const struct arch *arch);
