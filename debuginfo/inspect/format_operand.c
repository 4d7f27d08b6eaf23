/* Reads an operand from the target, and formats its value. */
#include "debuginfo/inspect/format_operand.h"

#include <inttypes.h>

#include "debuginfo/inspect/inspect.h"
#include "debuginfo/library/library.h"

/* The text of a value is cut off before it could show this many bytes. */
enum { READ_MAX = 4096 };

struct contents {
    uint8_t bytes[READ_MAX];
    bool absent[READ_MAX];
};

/* Reads the first `size` bytes of a value, and leaves out the gaps if it is an array with some. */
static bool gather(const struct memory *memory, const struct type *type, uint64_t address,
                   uint8_t *bytes, size_t size)
{
    if (!type_has_gaps(type) || !type->target->size)
        return memory_read(memory, address, bytes, size);
    for (size_t at = 0; at < size; at += type->target->size, address += type_step(type))
        if (!gather(memory, type->target, address, bytes + at, MIN(type->target->size, size - at)))
            return false;
    return true;
}

static struct error *read_memory(const struct context *context, const struct operand *operand,
                                 size_t size, uint8_t *bytes)
{
    const struct memory *memory = context->scope->memory;
    const struct ir_node *ir;
    uint64_t address;

    TRY(operand_address(context, operand, &ir));
    TRY(ir_evaluate(context->scope, ir, NULL, &address));
    if (!memory || !gather(memory, operand->type, address, bytes, size))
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

/* The context of a format_hook. */
struct outer_value {
    struct formatter *formatter;
    const struct operand *operand;
};

static bool put_part(const struct format_hook *hook, const struct type *type, uint64_t offset)
{
    const struct outer_value *outer = hook->context;

    if (type == outer->operand->type || !library_type_of(type))
        return false;

    const struct operand part =
        operand_part(&outer->formatter->context, outer->operand,
                     &(struct member){.type = type, .offset = offset, .size = type->size});
    return formatter_put_library(outer->formatter, &part);
}

struct error *formatter_put(struct formatter *formatter, const struct operand *operand)
{
    const struct context *context = &formatter->context;
    struct outer_value outer = {formatter, operand};
    const struct format_hook hook = {put_part, &outer, formatter->limit};
    UT_string *out = formatter->out;
    const struct type *type = operand->type;
    struct member place = {.type = type, .size = MIN(operand->size, READ_MAX)};
    struct contents contents;

    if (formatter_put_library(formatter, operand))
        return NULL;
    if (type->is_dynamic)
        return operand_misuse(operand, "whose shape is not known here");
    if (type->kind == TYPE_ARRAY && type->is_incomplete && !operand->size)
        return operand_misuse(operand, "whose length is unknown or 0; name an element of it");
    if (operand->value) {
        const bool is_single = type->kind == TYPE_FLOAT && type->size == 4;

        TRY(read_word(context,
                      is_single ? ir_unary(context->pool, IR_NARROW_FLOAT, operand->value)
                                : operand->value,
                      place.size, contents.bytes));
    } else {
        place.bit_offset = operand->bit_offset;
        place.bit_size = operand->bit_size;
        TRY(operand->address ? read_memory(context, operand, place.size, contents.bytes)
                             : read_pieces(context, operand, place.size, &contents));
    }
    type_format(context->arch, &place, contents.bytes, operand->pieces ? contents.absent : NULL,
                &hook, out);
    if (place.size < operand->size && !strstr(utstring_body(out), "..."))
        utstring_printf(out, "...");
    return NULL;
}

static struct error *format(const struct scope *scope, const struct operand *operand,
                            bool is_recorded, UT_string *out)
{
    AUTO(array_free) UT_array *pool = pool_new();
    struct formatter formatter = {context_new(scope, pool), out, utstring_len(out) + VALUE_TEXT_MAX,
                                  .is_recorded = is_recorded};

    return formatter_put(&formatter, operand);
}

struct error *operand_format(const struct scope *scope, const struct operand *operand,
                             UT_string *out)
{
    return format(scope, operand, false, out);
}

struct error *operand_format_recorded(const struct scope *scope, const struct operand *operand,
                                      UT_string *out)
{
    return format(scope, operand, true, out);
}

/* Whether the type is a library type, or has one as a member or an element. */
static bool has_library_part(const struct type *type, int *visits)
{
    if (type->kind == TYPE_ARRAY)
        return has_library_part(type->target, visits);
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->count && ++*visits < READ_MAX; i++)
        if (type->members[i].type && has_library_part(type->members[i].type, visits))
            return true;
    return type->kind == TYPE_STRUCT && library_type_of(type);
}

void object_format(struct address_space *space, const struct object *object, const uint8_t *bytes,
                   UT_string *out)
{
    if (object->type && object->size == object->type->size &&
        has_library_part(object->type, &(int){0})) {
        const struct piece piece = {PIECE_BYTES, object->size, .bytes = bytes};
        const struct operand operand = operand_in(object->type, &piece);
        AUTO(error_free)
        struct error *error = format(&(struct scope){.space = space}, &operand, true, out);

        if (!error)
            return;
    }
    value_format(address_space_arch(space), object, bytes, out);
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
