/* Named call stacks. Each distinct one is named once, and so is each frame. */
#pragma once

#include <uthash.h>

#include "debuginfo/address_space/lines.h"
#include "debuginfo/unwind/unwind.h"

enum { STACK_DEPTH_MAX = 1 << 16 };

struct stack_rules {
    size_t depth; /* the most frames, inlined ones included */
    enum unwind_method method;
    const char *const *ignored; /* functions that mark a stack as `is_ignored` */
    size_t ignored_count;
};

struct frame {
    uint64_t pc;
    uint64_t file_address; /* of `pc` in its module, as objdump and addr2line count */
    struct source_frame source;
    /* The front end's own rendering of the frame, made once. It is freed with the frame. */
    char *rendered;
    size_t rendered_size;
};

struct stack {
    uint64_t identity; /* the same for equal frames, in any process and at any time */
    bool is_complete, is_ignored;
    bool is_too_deep; /* it is incomplete because of the rules' depth */
    size_t count;
    struct frame **frames; /* innermost first */
    struct frame *origin;  /* the innermost, even where the depth is 0 */

    /* The cache's own. */
    size_t references, key_size, place_count;
    uint64_t *key;
    struct place **places;
    UT_hash_handle hh;
};

struct kallsyms;
struct stack_cache;

/* `rules` must outlive it. */
struct stack_cache *stack_cache_new(struct address_space *space, const struct stack_rules *rules);
void stack_cache_free(struct stack_cache *stacks);
DEFINE_CLEANUP(struct stack_cache *, stack_cache_free)

/* Unless `symbols` is NULL, each input's stack is the list of pcs that the kernel unwound. */
void stack_cache_set_kernel(struct stack_cache *stacks, struct kallsyms *symbols);

/* How much stack a hit must carry for these rules, and for a function's arguments. */
size_t stack_bytes_needed(const struct stack_rules *rules, bool with_arguments);

/* Whose frame an access was made in, seen from the registers after it. */
enum top_frame {
    FRAME_SAME,
    FRAME_CALLER, /* by the call that led to the registers' frame, which is left out */
    FRAME_CALLEE, /* by the return that led there */
};

/* Where the access was, if not at the pc of the registers. */
struct stack_top {
    uint64_t pc;
    enum top_frame frame;
    unsigned inline_depth; /* this many of the innermost inlined calls are left out */
};

/* Unwinds and names. `top` may be NULL. The result lasts until the next call; see stack_keep. */
struct stack *stack_cache_find(struct stack_cache *stacks, const struct unwind_input *input,
                               const struct stack_top *top);

/* The innermost frame at `pc`. It lasts until the next call of either. */
const struct frame *stack_cache_frame_at(struct stack_cache *stacks, uint64_t pc);

/* A kept stack lasts until it is dropped, but not beyond the module cache. */
struct stack *stack_keep(struct stack *stack);
void stack_drop(struct stack *stack);
