/* What stepping by line needs to know about a code address. */
#pragma once

#include "debuginfo/elf/module.h"

struct statement {
    uint64_t start, end; /* the code around the address that is all of this line */
    const char *file;    /* as lines_at gives it */
    unsigned line;
    bool starts_here; /* the address is one that the compiler recommends stopping at */
};

/* False where there is no line information. */
bool statement_at(struct address_space *space, uint64_t pc, struct statement *statement);

/* Several lines may start at one address. This is the first from `wanted` on, in the file of that
 * base name; 0 if there is none. */
unsigned statement_line_from(struct address_space *space, uint64_t pc, const char *file,
                             unsigned wanted);

/* The function at an address, and then the calls that are inlined into it there, outermost first.
 */
struct nesting {
    size_t count;                         /* at least 1 */
    const void *calls[MODULE_MAX_SCOPES]; /* only for comparing */
    size_t entered;                       /* how many of the innermost calls start at the address */
};

void nesting_at(struct address_space *space, uint64_t pc, struct nesting *nesting);
/* How many of the outermost calls two have in common. */
size_t nesting_shared(const struct nesting *a, const struct nesting *b);

/* For a function's first instruction, where its parameters can be read; otherwise `pc`. */
uint64_t statement_past_prologue(struct address_space *space, uint64_t pc);

/* Whether `pc` is in a procedure linkage table. */
bool statement_is_in_plt(struct address_space *space, uint64_t pc);
