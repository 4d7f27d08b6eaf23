/* Members by name, through anonymous members and base classes. */
#pragma once

#include "debuginfo/types/type.h"

struct member_path {
    size_t length;                                  /* 0 if there is no such member */
    const struct member *steps[TYPE_MAX_DEPTH + 2]; /* from the outside in */
    const struct type *holder, *rival; /* the class that has it, and another that has one too */
};

/* `name` may start with a class, as in `Base::id`. */
void members_find(const struct type *type, const char *name, struct member_path *path);

/* Appends each name, as const char *. */
void members_list(const struct type *type, UT_array *names);

/* Appends ".name", or ".Base::name" if `whole` has another of that name. `holder`, which has the
 * member, is `whole` or a nameless part of it. */
void members_append_name(const struct type *whole, const struct type *holder,
                         const struct member *member, UT_string *path);
