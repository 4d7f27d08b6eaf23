/* Compiles a condition's bytecode to x86-64, as the `condition` of a struct inline_watch. */
#pragma once

#include "arch/condition.h"
#include "arch/x86/inline/assembler.h"

/* For each enum inline_register, its enum x86_register. */
extern const uint8_t inline_register_indexes[];

/* Whether it reads only the registers that the runtime has. */
bool inline_condition_is_supported(const struct condition *condition);

struct condition_setting {
    uint64_t region, watched; /* the addresses of the runtime's region, and of the watched bytes */
    /* Whether these bytes will stay readable, so that they can be loaded without a system call. */
    bool (*stays_readable)(void *context, uint64_t address, uint64_t size);
    void *context;
};

/* The condition must have passed condition_check. Returns whether it loads from an address that may
 * be bad. */
bool inline_condition_compile(struct assembler *code, const struct condition *condition,
                              const struct condition_setting *setting);
