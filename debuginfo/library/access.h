/* Builds the IR for the length, the elements and the content of a library type. The operand that
 * these functions take must have a description (see library.h) of a kind that has such a part. */
#pragma once

#include "debuginfo/library/library.h"
#include "debuginfo/operand/operand.h"

/* The word of one field. */
const struct ir_node *library_field(const struct context *context, const struct operand *operand,
                                    enum library_field field);
/* The number of elements of a container. */
const struct ir_node *library_length(const struct context *context, const struct operand *operand);
/* How many elements a string or vector has room for. NULL if it does not say. */
const struct ir_node *library_capacity(const struct context *context,
                                       const struct operand *operand);
/* The address of a string's or vector's first element, or of a smart pointer's content. */
const struct ir_node *library_data(const struct context *context, const struct operand *operand);
/* 1 if an optional or a smart pointer has content, and otherwise 0. */
const struct ir_node *library_is_full(const struct context *context, const struct operand *operand);

/* Each of these replaces `*operand` with a value that can be watched: see enum view. */
void library_take_length(const struct context *context, struct operand *operand);
void library_take_emptiness(const struct context *context, struct operand *operand);
void library_take_use_count(const struct context *context, struct operand *operand);

/* Replaces a container with its element at a position that counts from 0. The position is checked
 * only in a container of nodes. */
MUST_USE struct error *library_take_element(struct context *context, struct operand *operand,
                                            const struct ir_node *position);
/* Replaces a smart pointer, an optional or a wrapper with its content. */
void library_take_content(struct context *context, struct operand *operand);
/* Replaces a wrapper with what is inside it and any further wrappers. Leaves other operands. */
void library_unwrap(struct context *context, struct operand *operand);

/* Returns `address` if `test` is not 0. Otherwise the operand has no value: evaluation fails with
 * "LABEL PROBLEM", and a condition reads address 0, so that its hit is shown. */
const struct ir_node *library_require(const struct context *context, const struct operand *operand,
                                      const struct ir_node *test, const struct ir_node *address,
                                      const char *problem);

/* How many elements one block of a deque holds. */
uint64_t library_deque_block(const struct library_type *library);

/* The words of libstdc++'s deque iterator, in order. */
enum { DEQUE_CURRENT, DEQUE_FIRST, DEQUE_LAST, DEQUE_NODE, DEQUE_ITERATOR_WORDS };
