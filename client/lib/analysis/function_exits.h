/* The returns and indirect jumps by which control can leave a function. After one of them, x86
 * leaves no trace of where it was, so it has to be looked for. For the library's own use. */
#pragma once

#include <uthash.h>

#include "arch/decoder.h"
#include "debuginfo/address_space/address_space.h"

struct function_exits {
    uint64_t entry;
    UT_array *insns; /* of struct insn; with those of the code that it jumps to directly */
    bool is_whole;   /* all of that code could be read */
    UT_hash_handle hh;
};

/* Of the function that holds `entry`, or of the stub that starts there. `table` is a cache. */
const struct function_exits *function_exits_find(struct function_exits **table,
                                                 struct address_space *space,
                                                 struct decoder *decoder, uint64_t entry);
void function_exits_free(struct function_exits *exits);
