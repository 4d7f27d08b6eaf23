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

/* The innermost frame of the user's own code or, if there is none, of any. */
const struct frame *innermost_own_frame(const struct stack *stack);
/* The place of that frame, as in "set_path (conn.c:35)". */
const char *describe_place(struct evidence *evidence, const struct stack *stack);
/* The word's name, or else its address. */
const char *describe_word(struct evidence *evidence, const struct lead *word);
