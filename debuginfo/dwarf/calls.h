/* Reads the descriptions of calls that compilers write for optimised code (DWARF 5, 3.4, and the
 * GNU extension before it). */
#pragma once

#include "debuginfo/elf/module.h"

struct call_site {
    Dwarf_Die die;
    Dwarf_Die callee; /* its `addr` is NULL for a call through a pointer */
    /* An address in the file, or 0; for a tail call, the end of the jump. */
    uint64_t return_address;
    uint64_t address; /* the address of the jump, which clang gives for a tail call instead; or 0 */
    bool is_tail_call;
};

/* Returns an array of struct call_site for a function and for all that is inlined into it. The
 * caller frees it. */
NEVER_NULL UT_array *calls_of(Dwarf_Die *function);

/* Whether the compiler promises that calls_of lists every tail call of the function. */
bool calls_list_every_tail_call(Dwarf_Die *function);

/* Finds the call that returns to `address`. */
bool call_before(struct module *module, uint64_t address, struct call_site *site);

/* The attribute with an argument's value, given that child entry of a call site. NULL if there is
 * none. */
Dwarf_Attribute *call_argument_value(Dwarf_Die *argument, Dwarf_Attribute *attribute);

/* The attribute with the address that an indirect call goes to. NULL if there is none. */
Dwarf_Attribute *call_target(struct call_site *site, Dwarf_Attribute *attribute);
