/* Describes every register as gdb and lldb know it, and where the kernel keeps it. The names of
 * features and registers are those of the GDB manual's "Standard Target Features". */
#pragma once

#include "arch/arch.h"

/* A bank's `set` is an ELF note type, or one of these. */
enum {
    SET_GENERAL = 0, /* the architecture's table has the register, by name */
    SET_ZERO = -1,   /* it reads as zero */
};

/* Room for any set that is described. */
enum { DESCRIBED_SET_MAX = 16 << 10 };

/* One register, or several of one kind that lie at equal distances. */
struct register_bank {
    /* Names separated by spaces. With `count`, it is one name in which # stands for the number. */
    const char *names;
    uint16_t bits;
    const char *type, *group; /* may be NULL */
    uint8_t first, count;
    int32_t set;
    uint16_t offset, stride;
    uint8_t component;       /* if not 0, `offset` counts from where that part of the set starts */
    uint8_t stored_size;     /* if the set holds only this many low bytes */
    uint8_t big_endian_skip; /* is added to the offset on such a machine */
};

struct register_feature {
    const char *name;
    const char *types;                 /* XML that defines the banks' types; may be NULL */
    const struct register_bank *banks; /* ends with an entry that has no names */
    /* If `set` is not 0, the feature exists only where that register set can be read and, if there
     * is a `mask`, has those bits set at `offset`. */
    struct {
        int32_t set;
        uint16_t offset;
        uint8_t mask;
    } needs;
};

struct description {
    /* gdb's name for the architecture. It is NULL where gdb takes no target description, and
     * expects the registers in the order of the banks. */
    const char *architecture;
    const char *triple;                      /* lldb's */
    const struct register_feature *features; /* ends with an entry that has no name */
    bool steps_after_watch; /* gdb expects a watchpoint to stop before the access */
    /* Where the kernel's layout of a set differs from the one that the banks describe, these
     * convert it in place, to the banks' layout and back. They may be NULL. */
    void (*unpack)(int set, uint8_t *bytes);
    void (*pack)(int set, uint8_t *bytes);
    /* Where a bank's `component` starts on the CPU that runs this. NULL if no bank has one. */
    size_t (*component_offset)(unsigned component);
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

/* Returns a static description; every port has one. */
const struct description *arch_description(const struct arch *arch);
