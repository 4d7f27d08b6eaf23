/* Turns registers and stack bytes into a call stack with function names and lines. Each distinct
 * stack and each frame is symbolised only once. */
#pragma once

#include <uthash.h>

#include "debuginfo/address_space/lines.h"
#include "debuginfo/unwind/unwind.h"

enum { STACK_DEPTH_MAX = 1 << 16 };

struct stack_rules {
    size_t depth; /* the most frames to list, counting inlined ones */
    enum unwind_method method;
    const char *const *ignored; /* a stack with one of these functions gets `is_ignored` */
    size_t ignored_count;
};

struct frame {
    uint64_t pc;
    uint64_t file_address; /* `pc` as objdump and addr2line show it for the module's file */
    struct source_frame source;
    /* The front end may cache its text for the frame here. It is freed with the frame. */
    char *rendered;
    size_t rendered_size;
};

struct stack {
    uint64_t identity; /* equal for stacks with equal frames, in any process and at any time */
    bool is_complete, is_ignored;
    bool is_too_deep; /* it is incomplete only because the rules' `depth` was reached */
    size_t count;
    struct frame **frames; /* innermost first */
    struct frame *origin;  /* the innermost frame, which is set even if the rules' `depth` is 0 */

    /* Private to the cache. */
    size_t references, key_size, place_count;
    uint64_t *key;
    struct place **places;
    UT_hash_handle hh;
};

struct kallsyms;
struct stack_cache;

/* `space` and `rules` are borrowed, and must outlive the cache. */
struct stack_cache *stack_cache_new(struct address_space *space, const struct stack_rules *rules);
void stack_cache_free(struct stack_cache *stacks);
DEFINE_CLEANUP(struct stack_cache *, stack_cache_free)

/* Makes it a cache of kernel stacks, unless `symbols` is NULL. Each input's stack is then the list
 * of pcs that the kernel has unwound. */
void stack_cache_set_kernel(struct stack_cache *stacks, struct kallsyms *symbols);

/* How many bytes of stack a hit must carry for these rules, and to read a function's arguments. */
size_t stack_bytes_needed(const struct stack_rules *rules, bool with_arguments);

/* The frame in which an access was made, relative to the frame of the registers after it. */
enum top_frame {
    FRAME_SAME,
    FRAME_CALLER, /* a call made it, so the registers' frame is the callee's, and is left out */
    FRAME_CALLEE, /* a return made it, so the frame that returned is added */
};

/* Where an access was made, when that is not at the pc of the registers. */
struct stack_top {
    uint64_t pc;
    enum top_frame frame;
    unsigned inline_depth; /* this many of the innermost inlined calls are left out */
};

/* Unwinds `input`, and names its frames. `top` may be NULL. The cache owns the result, which is
 * valid until the next call unless stack_keep is called on it. */
struct stack *stack_cache_find(struct stack_cache *stacks, const struct unwind_input *input,
                               const struct stack_top *top);
/* The same, for at least one frame that the caller has unwound itself. */
struct stack *stack_cache_name(struct stack_cache *stacks, const struct stack_frame *frames,
                               size_t count, bool is_complete);

/* The innermost frame at `pc`. It is valid until the next call of this or of stack_cache_find. */
const struct frame *stack_cache_frame_at(struct stack_cache *stacks, uint64_t pc);

/* Takes a reference, which stack_drop releases. The names in it belong to the module cache. */
struct stack *stack_keep(struct stack *stack);
void stack_drop(struct stack *stack);
