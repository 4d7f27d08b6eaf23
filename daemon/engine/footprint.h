/* The memory that a system call may touch, told from its arguments. Pure code. */
#pragma once

#include "base/array.h"
#include "daemon/tracee/call.h"

enum call_trait {
    CALL_BLOCKS = 1 << 0,  /* for long, and works as well on copies of its buffers */
    CALL_SETTLES = 1 << 1, /* once it is asleep it needs no memory, and may be repeated */
    CALL_REMAPS = 1 << 2,  /* it may change what is mapped in its pieces */
    CALL_SETS_MASK = 1 << 3,
};

/* The calls that need more than their pieces. */
enum call_kind {
    CALL_PLAIN,
    CALL_MMAP,
    CALL_MREMAP,
    CALL_BRK,
    CALL_SEAL,
    CALL_EXIT,
    CALL_EXIT_GROUP,
    CALL_SIGACTION,
    CALL_SIGALTSTACK,
    CALL_SIGRETURN,
    CALL_RSEQ,
    CALL_ASYNC_IO,
    CALL_SECCOMP,
    CALL_SHARES_MEMORY, /* with a new process that goes its own way */
};

enum { PIECE_OF_ARGUMENT = -1 };

struct piece {
    uint64_t address, size;
    bool writes;
    /* If not 0: the call's result counts the units of this size that it did touch, through all such
     * pieces in order. Of other pieces it is known only that they are large enough. */
    uint32_t unit;
    bool is_text; /* all of which it reads */
    /* Where the address came from: argument number `place`, or that offset into an earlier piece.
     */
    int parent;
    uint32_t place;
};

/* Whether it stands for all memory, since nothing is known of the call. */
bool piece_is_anywhere(const struct piece *piece);
/* How many of its bytes a call with this result may have touched. `*left` starts as the result, or
 * as 0 for a failure, and carries over from piece to piece. */
uint64_t piece_extent(const struct piece *piece, int64_t result, uint64_t *left);

struct footprint {
    enum call_kind kind;
    unsigned traits;
    UT_array *pieces;
};

/* What is needed to follow a call's pointers. */
struct call_context {
    const struct arch *arch;
    const struct memory *memory;
    uint64_t sp; /* needed only with `wants_reads` */
    bool wants_reads;
};

struct call_rule;

/* NULL for a call that may touch anything. `name` may be NULL. */
const struct call_rule *call_rule_named(const char *name);
const struct call_rule *call_rule_of(const struct arch *arch, const struct system_call *call);

/* Replaces what `footprint` holds. Pieces that are only read may be left out without `wants_reads`.
 */
void footprint_find(struct footprint *footprint, const struct call_rule *rule,
                    const struct system_call *call, const struct call_context *context);
