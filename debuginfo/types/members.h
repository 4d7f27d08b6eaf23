/* Finds the members and base classes of a struct, also inside anonymous members and other bases. */
#pragma once

#include "debuginfo/types/type.h"

struct member_path {
    size_t length;                                  /* 0 if there is no such member */
    const struct member *steps[TYPE_MAX_DEPTH + 2]; /* from the outside in */
    /* The class that has the member and, if the name is ambiguous, another that has one. */
    const struct type *holder, *other_holder;
};

/* Finds the member called `name`, which may start with a class, as in `Base::id`. */
void members_find(const struct type *type, const char *name, struct member_path *path);

/* Which base class to look for: `class`, or if that is NULL, the one with the qualified `name`. */
struct base_query {
    const struct type *class;
    const char *name;
    /* Finds the definition of a base class that its own module only declares. May be NULL. */
    const struct type *(*complete)(void *context, const struct type *declared);
    void *context;
};

/* Finds a direct or indirect base class of `type`. Sets `path->rival` if the object holds several
 * copies of it, unless one of them is a direct base, which is then chosen. */
void members_find_base(const struct type *type, const struct base_query *query,
                       struct member_path *path);

/* Whether both describe one class. Each compilation unit has its own description of a class. */
bool type_is_same_class(const struct type *a, const struct type *b);

/* False for a struct of C, which saves searching other modules for its definition. */
bool type_may_inherit(const struct type *class);

static inline bool member_is_base(const struct member *member)
{
    return member->kind == MEMBER_BASE || member->kind == MEMBER_VIRTUAL_BASE;
}

/* Appends (as const char *) the name of every member. */
void members_list(const struct type *type, UT_array *names);

/* Appends ".name", or ".Base::name" if the name alone would not mean this member in `whole`.
 * `holder` is the struct that has the member: either `whole`, or a base or anonymous member of
 * it. */
void members_append_name(const struct type *whole, const struct type *holder,
                         const struct member *member, UT_string *path);
