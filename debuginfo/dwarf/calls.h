/* The calls that optimised code describes (DWARF 5, 3.4, and gcc's forerunner of that). */
#pragma once

#include "debuginfo/elf/module.h"

struct call_site {
    Dwarf_Die die;
    Dwarf_Die callee;        /* its `addr` is NULL for a call through a pointer */
    uint64_t return_address; /* the file's own; for a tail call, the end of the jump; or 0 */
    uint64_t address; /* of the instruction, which clang gives for a tail call instead; or 0 */
    bool is_tail_call;
};

/* Of struct call_site: those of a function, and of all that is inlined into it. The caller frees
 * it.
 */
NEVER_NULL UT_array *calls_of(Dwarf_Die *function);

/* Whether no tail call is missing from that list. */
bool calls_list_every_tail_call(Dwarf_Die *function);

/* The call that returns to `address`. */
bool call_before(struct module *module, uint64_t address, struct call_site *site);

/* The attribute that gives a call's argument, from an entry among its children. NULL if none. */
Dwarf_Attribute *call_argument_value(Dwarf_Die *argument, Dwarf_Attribute *attribute);

/* The attribute that gives the address which a call through a pointer went to. NULL if none. */
Dwarf_Attribute *call_target(struct call_site *site, Dwarf_Attribute *attribute);
