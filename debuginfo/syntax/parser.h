/* Parses an expression into a syntax tree. This needs no target. */
#pragma once

#include "debuginfo/syntax/lexer.h"
#include "debuginfo/types/pool.h"

enum node_kind {
    NODE_CONSTANT,
    NODE_NAME,
    NODE_REGISTER,
    NODE_UNARY,  /* the token is the operator */
    NODE_BINARY, /* the token is the operator */
    NODE_CHOICE, /* left ? right : third */
    NODE_MEMBER, /* the token is the member's name; . and -> mean the same */
    NODE_INDEX,  /* left[right] */
    NODE_CALL,   /* left(arguments), which may also be an element of a Fortran array */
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
    struct slice text; /* the source text of the whole node, for messages */
    struct token token;
    struct slice keyword; /* before a named type: struct, union, class, enum or nothing */
    const struct node *left, *right, *third;
    const struct node *const *arguments;
    size_t argument_count;
};

/* Tells the parser whether a name is a type. That decides whether `(a) - b` is a cast or a
 * subtraction. `is_record` says whether a node is a derived type of Fortran, after which % names a
 * member. */
struct type_names {
    bool (*has)(void *context, const struct token *name);
    bool (*is_record)(void *context, const struct node *node);
    void *context;
};

/* Parses `text`. The tree points into `text`, and belongs to `pool`. `types` may be NULL. If `size`
 * is not NULL, the text may end in /SIZE; `*size` is 0 if it does not. */
MUST_USE struct error *parse(UT_array *pool, const char *text, const struct type_names *types,
                             const struct node **root, uint64_t *size);
