/* Folds hits that differ only in their values into one record. */
#include "daemon/engine/inline/folds.h"

#include "base/hash.h"

enum { FOLDS_SIZE_MAX = 32 << 20 };

void folds_init(struct folds *folds)
{
    *folds = (struct folds){.pending = ARRAY_NEW(struct fold *)};
}

static void fold_free(struct fold *fold)
{
    free(fold->hit);
    free(fold);
}

void folds_clear(struct folds *folds)
{
    HASH_FREE(folds->table, fold_free);
    folds->latest = NULL;
    folds->size = 0;
}

void folds_done(struct folds *folds)
{
    folds_clear(folds);
    array_free(folds->pending);
}

bool folds_are_full(const struct folds *folds)
{
    return folds->size > FOLDS_SIZE_MAX;
}

struct fold *folds_find(struct folds *folds, uint64_t key)
{
    struct fold *fold = folds->latest;

    if (fold && fold->key == key)
        return fold;
    HASH_FIND_BYHASHVALUE(hh, folds->table, &key, sizeof key, (unsigned)key, fold);
    if (!fold) {
        fold = NEW(struct fold);
        fold->key = key;
        folds->size += sizeof *fold;
        HASH_ADD_BYHASHVALUE(hh, folds->table, key, sizeof key, (unsigned)key, fold);
    }
    return folds->latest = fold;
}

void folds_set_hit(struct folds *folds, struct fold *fold, const struct hit_event *hit)
{
    fold->hit = xmemdup(hit, hit->event.size);
    folds->size += hit->event.size;
}

bool folds_count(struct folds *folds, struct fold *fold, uint64_t value)
{
    if (fold->value_count < FOLD_VALUES) {
        uint64_t known = 0;

        while (known < fold->value_count && fold->values[known] != value)
            known++;
        if (known == fold->value_count) {
            fold->values[fold->value_count++] = value;
            return false;
        }
    }
    if (!fold->count++)
        array_push(folds->pending, &fold);
    return true;
}

static int compare_orders(const void *a, const void *b)
{
    return (*(struct fold *const *)a)->last.order < (*(struct fold *const *)b)->last.order ? -1 : 1;
}

void folds_flush(struct folds *folds, void (*send)(void *context, const struct fold *fold),
                 void *context)
{
    if (!utarray_len(folds->pending))
        return;
    utarray_sort(folds->pending, compare_orders);
    ARRAY_FOREACH (struct fold *, fold, folds->pending) {
        send(context, *fold);
        (*fold)->count = 0;
    }
    utarray_clear(folds->pending);
}
