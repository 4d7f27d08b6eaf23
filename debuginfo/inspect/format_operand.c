/* Reads an operand from the target, and formats its value. */
#include "debuginfo/inspect/format_operand.h"

#include <inttypes.h>

/* The text of a value is cut off before it could show this many bytes. */
enum { READ_MAX = 4096 };

struct contents {
    uint8_t bytes[READ_MAX];
    bool absent[READ_MAX];
};

static struct error *read_memory(const struct context *context, const struct operand *operand,
                                 size_t size, uint8_t *bytes)
{
    const struct memory *memory = context->scope->memory;
    const struct ir_node *ir;
    uint64_t address;

    TRY(operand_address(context, operand, &ir));
    TRY(ir_evaluate(context->scope, ir, NULL, &address));
    if (!memory || !memory_read(memory, address, bytes, size))
        return error_new(ERROR_UNAVAILABLE, "cannot read memory at 0x%" PRIx64, address);
    return NULL;
}

static struct error *read_word(const struct context *context, const struct ir_node *ir, size_t size,
                               uint8_t *bytes)
{
    uint64_t word;

    TRY(ir_evaluate(context->scope, ir, NULL, &word));
    bytes_store(bytes, size, context->arch->big_endian, word);
    return NULL;
}

/* Reads a value that is spread over pieces, and marks the bytes that are optimised out. A struct or
 * array fails only if all its bytes are. */
static struct error *read_pieces(const struct context *context, const struct operand *operand,
                                 size_t size, struct contents *contents)
{
    AUTO(error_free) struct error *error = NULL;
    bool has_any = !size;

    for (size_t at = 0, step = 8; at < size;) {
        step = MIN(step, size - at);
        error_free(error);
        error = read_word(context, operand_word(context, operand, at, step), step,
                          contents->bytes + at);
        if (error && step > 1) {
            step /= 2;
            continue;
        }
        memset(contents->absent + at, error != NULL, step);
        has_any |= !error;
        at += step;
        step = at % 8 ? at & -at : 8;
    }
    if (has_any && (operand->type->kind >= TYPE_ARRAY || !memchr(contents->absent, true, size)))
        return NULL;
    return TAKE(error) ?: optimised_out(operand->label);
}

struct error *operand_format(const struct scope *scope, const struct operand *operand,
                             UT_string *out)
{
    AUTO(array_free) UT_array *pool = pool_new();
    const struct context context = context_new(scope, pool);
    const struct type *type = operand->type;
    struct member place = {.type = type, .size = MIN(operand->size, READ_MAX)};
    struct contents contents;

    if (type->is_dynamic)
        return operand_misuse(operand, "whose shape is not known here");
    if (type->kind == TYPE_ARRAY && type->is_incomplete && !operand->size)
        return operand_misuse(operand, "whose length is unknown or 0; name an element of it");
    if (operand->value) {
        const bool is_single = type->kind == TYPE_FLOAT && type->size == 4;

        TRY(read_word(&context,
                      is_single ? ir_unary(pool, IR_NARROW_FLOAT, operand->value) : operand->value,
                      place.size, contents.bytes));
    } else {
        place.bit_offset = operand->bit_offset;
        place.bit_size = operand->bit_size;
        TRY(operand->address ? read_memory(&context, operand, place.size, contents.bytes)
                             : read_pieces(&context, operand, place.size, &contents));
    }
    type_format(context.arch, &place, contents.bytes, operand->pieces ? contents.absent : NULL,
                out);
    if (place.size < operand->size && !strstr(utstring_body(out), "..."))
        utstring_printf(out, "...");
    return NULL;
}

const struct member *operand_variant(const struct scope *scope, const struct operand *operand)
{
    AUTO(array_free) UT_array *pool = pool_new();
    const struct context context = context_new(scope, pool);
    const struct type *type = operand->type;
    uint64_t tag = 0;

    for (size_t i = 0; i < type->count; i++) {
        const struct member *member = &type->members[i];
        AUTO(error_free)
        struct error *error =
            member->kind != MEMBER_DISCRIMINANT
                ? NULL
                : ir_evaluate(scope,
                              operand_word(&context, operand, member->offset, MIN(member->size, 8)),
                              NULL, &tag);

        if (error)
            return NULL;
    }
    return type_variant(type, tag);
}
