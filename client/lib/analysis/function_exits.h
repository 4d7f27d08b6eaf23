/* Lists the returns and indirect jumps by which control can leave a function. When one of them
 * traps, x86 does not say where it was, so it has to be searched for. For the library's own use. */
#pragma once

#include <uthash.h>

#include "arch/decoder.h"
#include "debuginfo/address_space/address_space.h"

struct function_exits {
    uint64_t entry;
    UT_array *insns;   /* of struct insn; includes the exits of code that it jumps to directly */
    UT_array *targets; /* of uint64_t: where the direct jumps in all that code lead */
    bool is_whole;     /* all of that code could be decoded */
    UT_hash_handle hh;
};

/* Returns the exits of the function that contains `entry`, or of the stub that starts there. The
 * hash `*table` caches and owns the result. */
const struct function_exits *function_exits_find(struct function_exits **table,
                                                 struct address_space *space,
                                                 struct decoder *decoder, uint64_t entry);
void function_exits_free(struct function_exits *exits);
