/* Compares strings a word at a time, since a condition's bytecode has no loops. */
#include "debuginfo/expr/strings.h"

enum { WORD = 8 };

/* One side of a comparison of Fortran. Past its end it reads as blanks. */
static const struct ir_node *padded_word(const struct context *context, const struct operand *text,
                                         uint64_t at, unsigned size)
{
    return at < text->size
               ? operand_word(context, text, at, size)
               : ir_constant(context->pool, bytes_load((const uint8_t *)"        ", size, false));
}

/* Fortran compares as if the shorter string were filled up with blanks. */
static struct error *compare_padded(const struct context *context, struct operand *text,
                                    const struct operand *other)
{
    const uint64_t shorter = MIN(text->size, other->size), longer = MAX(text->size, other->size);
    UT_array *pool = context->pool;
    const struct ir_node *equal = NULL;

    if (text->type->is_incomplete || other->type->is_incomplete)
        return operand_misuse(text->type->is_incomplete ? text : other,
                              "whose length is not fixed; compare single characters, as in "
                              "name(1) == 'a'");
    if (longer > EXPR_MAX_LENGTH)
        return operand_misuse(text, "which is too long to compare");
    for (uint64_t at = 0, size; at < longer; at += size) {
        size = MIN(WORD - at % WORD, (at < shorter ? shorter : longer) - at);

        const struct ir_node *same = ir_binary(pool, OP_EQUAL, padded_word(context, text, at, size),
                                               padded_word(context, other, at, size));
        equal = equal ? ir_binary(pool, OP_AND, equal, same) : same;
    }
    *text = operand_computed(type_integer(4, true), equal ?: ir_constant(pool, 1));
    return NULL;
}

struct error *strings_equal_fortran(const struct context *context, struct operand *text,
                                    const struct operand *other)
{
    if (!type_is_fortran_string(text->type) || !type_is_fortran_string(other->type))
        return operand_misuse(type_is_fortran_string(text->type) ? other : text,
                              "so it cannot be compared with a string");
    return compare_padded(context, text, other);
}

/* `size` counts the NUL. Each word is read only if those before it were equal, since the string may
 * end just before unmapped memory. */
static struct error *compare_terminated(struct context *context, struct operand *text,
                                        const uint8_t *bytes, size_t size)
{
    const struct type *type = text->type;
    UT_array *pool = context->pool;

    if (type->kind == TYPE_POINTER ? type_target(type)->size != 1
                                   : type->kind != TYPE_ARRAY || type->target->size != 1)
        return operand_misuse(text, "which is no string");
    const struct ir_node *equal = ir_constant(pool, !type->count || size <= type->count + 1);
    const struct ir_node *is_there = NULL, *no = ir_constant(pool, 0);
    if (type->kind == TYPE_POINTER) {
        TRY(operand_fetch(context, text));
        is_there = text->value;
        TRY(operand_follow(context, text));
    }
    size = type->count ? MIN(size, type->count) : size;
    for (size_t end = size, start; end; end = start) {
        start = (end - 1) / WORD * WORD;
        const uint64_t word = bytes_load(bytes + start, end - start, context->arch->big_endian);
        equal = ir_choice(
            pool, ir_apply(pool, OP_EQUAL, operand_word(context, text, start, end - start), word),
            equal, no);
    }
    *text = operand_computed(type_integer(4, true),
                             is_there ? ir_choice(pool, is_there, equal, no) : equal);
    return NULL;
}

struct error *strings_equal_literal(struct context *context, struct operand *text,
                                    struct slice literal)
{
    const size_t room = MAX((size_t)literal.length, MIN(text->size, EXPR_MAX_LENGTH));
    AUTO_FREE uint8_t *bytes = xcalloc(room + 1, 1);
    const size_t length = lexer_string(literal, bytes);

    if (!type_is_fortran_string(text->type))
        return compare_terminated(context, text, bytes, length + 1);
    memset(bytes + length, ' ', room - length);

    const struct piece piece = {PIECE_BYTES, room, .bytes = bytes};
    const struct operand padded =
        operand_in(type_array_of(context->pool, text->type->target, room), &piece);
    return compare_padded(context, text, &padded);
}
