/* Folds hits that differ only in their values into one record, for a client that only counts them.
 * It still gets the first few different values of each kind of hit, and the last. */
#pragma once

#include "arch/inline_progress.h"
#include "daemon/engine/probe.h"

enum { FOLD_VALUES = 5 };

/* What differs between the hits of a fold. */
struct store {
    uint64_t clock, order;
    int32_t tid;
    uint32_t cpu;
    uint64_t values[2 * INLINE_WORDS]; /* the old words, and then as many new ones */
};

struct fold {
    uint64_t key;
    uint64_t watch;        /* its index in the region */
    struct hit_event *hit; /* the first; NULL until the caller has set it with folds_set_hit */
    uint64_t value_count, values[FOLD_VALUES]; /* hashes of the new values that were sent */
    uint64_t count;                            /* of the hits that have not been sent */
    struct store last;
    UT_hash_handle hh;
};

struct folds {
    struct fold *table, *latest;
    UT_array *pending; /* of struct fold *: those with a `count` */
    size_t size;       /* in bytes, roughly */
};

void folds_init(struct folds *folds);
void folds_done(struct folds *folds);
/* Forgets all folds. None may be pending. */
void folds_clear(struct folds *folds);
bool folds_are_full(const struct folds *folds);

/* Makes the fold if it is new. */
struct fold *folds_find(struct folds *folds, uint64_t key);
void folds_set_hit(struct folds *folds, struct fold *fold, const struct hit_event *hit);
/* Counts a hit whose new value has this hash. False if it has to be sent instead. */
bool folds_count(struct folds *folds, struct fold *fold, uint64_t value);
/* Calls `send` for each pending fold, in the order of their last hits. */
void folds_flush(struct folds *folds, void (*send)(void *context, const struct fold *fold),
                 void *context);
