/* Comparing names that have scopes, which people shorten and space as they like. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { NAME_MAX_SCOPES = 32 };

/* A name taken apart at its ::, from the outside in. It points into the text. */
struct scoped_name {
    bool is_rooted; /* it starts with :: */
    size_t count;
    struct name_part {
        struct name_piece {
            const char *start, *end; /* both NULL if there is none */
        } word, arguments, parameters;
    } parts[NAME_MAX_SCOPES];
};

/* Leaves out anonymous namespaces. `count` is at least 1. */
void scoped_name_parse(const char *text, struct scoped_name *name);

static inline const struct name_part *scoped_name_last(const struct scoped_name *name)
{
    return &name->parts[name->count - 1];
}

/* A quick first test: whether an entry that DWARF calls `own` may be the one that is typed. */
bool scoped_name_may_end_in(const struct scoped_name *typed, const char *own);

/* From the worst to the best. Template arguments and parameters count only where both have them. */
enum name_fit {
    FIT_NONE,
    FIT_LOOSE, /* scopes are left out: inline namespaces and unscoped enums are never written */
    FIT_WHOLE,
};

enum name_fit scoped_name_fit(const struct scoped_name *typed, const char *full);

/* How many scopes of `function` the compiler would put before `typed` to make `full`, or -1. */
int scoped_name_depth_in(const struct scoped_name *typed, const char *full, const char *function);
