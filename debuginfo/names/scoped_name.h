/* Compares qualified names such as net::Pool<int>::take. People leave out scopes and space them
 * differently, so comparing the text is not enough. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { NAME_MAX_SCOPES = 32 };

/* A name split at each ::, with the outermost scope first. It points into the parsed text. */
struct scoped_name {
    bool is_rooted; /* it starts with :: */
    size_t count;
    struct name_part {
        struct name_piece {
            const char *start, *end; /* both NULL if there is none */
        } word, arguments, parameters;
    } parts[NAME_MAX_SCOPES];
};

/* Splits `text`, which must outlive `name`. Anonymous namespaces are dropped. `count` is at least
 * 1. */
void scoped_name_parse(const char *text, struct scoped_name *name);

static inline const struct name_part *scoped_name_last(const struct scoped_name *name)
{
    return &name->parts[name->count - 1];
}

/* A quick filter: whether a DWARF entry with the unqualified name `own` can match `typed` at
 * all. */
bool scoped_name_may_end_in(const struct scoped_name *typed, const char *own);

/* How well a typed name matches, from worst to best. Template arguments and parameters are compared
 * only if both names have them. */
enum name_fit {
    FIT_NONE,
    /* It leaves out some scopes, as people do for inline namespaces and unscoped enums. */
    FIT_LOOSE,
    FIT_WHOLE,
};

/* How well `typed` matches the fully qualified name `full`. */
enum name_fit scoped_name_fit(const struct scoped_name *typed, const char *full);

/* Whether `typed`, written inside `function`, would mean `full` to the compiler. Returns how many
 * of the function's enclosing scopes make up the missing prefix, or -1 if it would not. */
int scoped_name_depth_in(const struct scoped_name *typed, const char *full, const char *function);
