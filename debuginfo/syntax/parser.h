/* From text to a syntax tree. It needs no target. */
#pragma once

#include "debuginfo/syntax/lexer.h"
#include "debuginfo/types/pool.h"

enum node_kind {
    NODE_CONSTANT,
    NODE_NAME,
    NODE_REGISTER,
    NODE_UNARY,  /* the token is the operator */
    NODE_BINARY, /* the same */
    NODE_CHOICE, /* left ? right : third */
    NODE_MEMBER, /* the token is its name; . and -> mean the same */
    NODE_INDEX,  /* in Fortran's form, `rank` counts it and those that come before it */
    NODE_CAST,   /* (left) right; the token is the parenthesis, or a keyword such as static_cast */
    NODE_SIZEOF,

    NODE_BASIC_TYPE, /* the token's name is its keywords, such as "unsigned long" */
    NODE_NAMED_TYPE,
    NODE_POINTER_TYPE,   /* to left */
    NODE_REFERENCE_TYPE, /* to left */
    NODE_ARRAY_TYPE,     /* of left; the token is the count */
};

struct node {
    enum node_kind kind;
    struct slice text; /* all of it, for messages */
    struct token token;
    struct slice keyword; /* before a named type: struct, union, class, enum or nothing */
    const struct node *left, *right, *third;
    unsigned rank;
};

/* Only the program's types can tell what `(a) - b` means. */
struct type_names {
    bool (*has)(void *context, const struct token *name);
    void *context;
};

/* The tree points into `text`, and lives in `pool`. `types` may be NULL. Where `size` is given, the
 * text may end in /SIZE; without that ending it is set to 0. */
MUST_USE struct error *parse(UT_array *pool, const char *text, const struct type_names *types,
                             const struct node **root, uint64_t *size);
