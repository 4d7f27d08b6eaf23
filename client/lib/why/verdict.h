/* The result of `why`: what kind of bug it is, which code to look at, and the chain of writes that
 * shows it. The evidence owns all of it. */
#pragma once

#include "client/lib/why/blocks.h"

enum verdict_kind {
    VERDICT_UNKNOWN,
    VERDICT_BAD_WRITE,
    VERDICT_OVERFLOW,
    VERDICT_USE_AFTER_FREE,
    VERDICT_DOUBLE_FREE,
    VERDICT_UNINITIALISED,
    VERDICT_STACK_OVERFLOW,
    VERDICT_ABORT,
};

/* As the manual spells them. */
extern const char *const verdict_kind_names[];

/* One word that held the bad value, with the write that put it there. */
struct chain_link {
    const struct lead *word;        /* NULL if the link is only about a block */
    const struct store *store;      /* NULL if no write is to blame */
    const struct lead *source;      /* the word that the write copied, or NULL */
    const struct heap_block *block; /* that the word lies in, or that was overrun; may be NULL */
    bool is_history;                /* an earlier write to the same word as the link before */
    const struct chain_link *next;  /* the link that came before in time */
};

enum verdict_strength {
    STRENGTH_PLAIN,  /* the code broke no rule of the language, and another word may explain more */
    STRENGTH_STRONG, /* it broke one, provided that its pointers were valid */
    STRENGTH_PROVEN,
};

struct verdict {
    enum verdict_kind kind;
    const char *message;
    struct stack *stack; /* NULL where nobody is blamed */
    bool is_certain;
    const struct chain_link *chain; /* from the failure backwards; may be NULL */
    const struct lead *open_word;   /* with VERDICT_UNKNOWN: the word to watch next, or NULL */

    /* These are for choosing between verdicts. */
    enum verdict_strength strength;
    bool is_text; /* the value began as text or input, rightly stored in a buffer */
};

/* Its message starts with the place of `stack`, as in "set_path (conn.c:35) ", unless that is NULL.
 */
PRINTF_LIKE(5, 6)
struct verdict verdict_new(struct evidence *evidence, enum verdict_kind kind,
                           enum verdict_strength strength, struct stack *stack, const char *format,
                           ...);
/* Puts a link before the verdict's chain. */
struct verdict verdict_with_link(struct evidence *evidence, struct verdict verdict,
                                 struct chain_link link);

/* How far the search has come. A zeroed one, with `planner` and `subject` set, is at the failure.
 */
struct trail {
    struct planner *planner;
    const char *subject;              /* the bad value in words */
    const struct observation *before; /* NULL for the failure */
    unsigned depth;                   /* how many words lie between here and the failure */
    bool has_left_locals;             /* one of them was not a local variable */
    bool is_speculative;              /* a verdict of STRENGTH_PLAIN will be discarded */
    bool is_read_by_realloc;
};

/* The verdict for when the planner has no answer. `word` may be NULL. */
struct verdict verdict_of_obstacle(const struct trail *trail, const struct lead *word);

/* The verdict for a block that was accessed after its free. `store` is the write through the stale
 * pointer; if it is NULL, `use` is the stack of a read. */
struct verdict verdict_of_stale_use(struct evidence *evidence, const struct heap_block *block,
                                    const struct store *store, const struct stack *use);
struct verdict verdict_of_double_free(struct evidence *evidence, const struct heap_block *block);
/* The verdict for a write that has left its object, and reached `word`. */
struct verdict verdict_of_overrun(struct evidence *evidence, const struct store *store,
                                  const char *word, enum verdict_strength strength);
/* The verdict for a write that has made the bad value in `word`, and broken no rule. */
struct verdict verdict_of_maker(struct evidence *evidence, const struct lead *word,
                                const struct store *store);

/* The innermost frame of the user's own code or, if there is none, of any. */
const struct frame *innermost_own_frame(const struct stack *stack);
/* The place of that frame, as in "set_path (conn.c:35)". */
const char *describe_place(struct evidence *evidence, const struct stack *stack);
/* The word's name, or else its address. */
const char *describe_word(struct evidence *evidence, const struct lead *word);
