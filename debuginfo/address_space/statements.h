/* Answers the questions about a code address that stepping by source line needs. */
#pragma once

#include "debuginfo/address_space/address_space.h"
#include "debuginfo/dwarf/units.h"

struct statement {
    uint64_t start, end; /* the contiguous code around the address that belongs to this line */
    const char *file;    /* as lines_at gives it */
    unsigned line;
    bool starts_here; /* the compiler marks the address as a good place to stop */
};

/* Describes the statement at `pc`. False if there is no line information. */
bool statement_at(struct address_space *space, uint64_t pc, struct statement *statement);

/* Several lines may start at one address. Returns the lowest of them that is at least `wanted`, in
 * the source file with the same base name as `file`. Returns 0 if there is none. */
unsigned statement_line_from(struct address_space *space, uint64_t pc, const char *file,
                             unsigned wanted);

/* The function at an address, followed by the inlined calls that the address is in, outermost
 * first. */
struct nesting {
    size_t count;                         /* at least 1 */
    const void *calls[MODULE_MAX_SCOPES]; /* opaque identities, only for comparing */
    size_t entered;                       /* how many of the innermost calls start at the address */
};

void nesting_at(struct address_space *space, uint64_t pc, struct nesting *nesting);
/* How many of their outermost calls `a` and `b` have in common. */
size_t nesting_shared(const struct nesting *a, const struct nesting *b);

/* If `pc` is a function's first instruction, returns the address at which its parameters can be
 * read. Otherwise returns `pc`. */
uint64_t statement_past_prologue(struct address_space *space, uint64_t pc);

/* Whether `pc` is in a procedure linkage table. */
bool statement_is_in_plt(struct address_space *space, uint64_t pc);
