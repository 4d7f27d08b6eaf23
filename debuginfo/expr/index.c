/* Finds the element of an array or container that an index or a key names. */
#include <inttypes.h>

#include "debuginfo/dwarf/die.h"
#include "debuginfo/expr/arithmetic.h"
#include "debuginfo/expr/cast.h"
#include "debuginfo/expr/sema.h"
#include "debuginfo/expr/strings.h"
#include "debuginfo/library/access.h"
#include "debuginfo/library/nodes.h"
#include "debuginfo/operand/dynamic_array.h"

/* Rust and Go follow a pointer by themselves where C needs a star. */
static bool is_followed_implicitly(const struct type *pointer)
{
    Dwarf_Die die = pointer->die;
    const enum language language = die.addr ? die_language(&die) : LANGUAGE_C;

    return pointer->kind == TYPE_POINTER && (language == LANGUAGE_RUST || language == LANGUAGE_GO);
}

bool sema_open_layer(struct context *context, struct operand *operand)
{
    const struct library_type *library = library_type_of(operand->type);

    if (library && !library_is_container(library)) {
        library_take_content(context, operand);
        return true;
    }
    if (operand->type->kind != TYPE_POINTER ||
        (type_target(operand->type)->kind != TYPE_STRUCT && !is_followed_implicitly(operand->type)))
        return false;

    AUTO(error_free) struct error *error = operand_follow(context, operand);
    return !error;
}

void sema_reach_container(struct context *context, struct operand *operand)
{
    struct operand inner = *operand;

    library_unwrap(context, operand);
    for (int depth = 0; depth < SEMA_MAX_LAYERS; depth++) {
        const struct library_type *library = library_type_of(inner.type);

        if (library_is_container(library) || inner.type->kind == TYPE_ARRAY) {
            *operand = inner;
            return;
        }
        if (!(library ? library->kind == LIBRARY_WRAPPER ||
                            (library->kind == LIBRARY_POINTER && library->vendor == VENDOR_RUST)
                      : is_followed_implicitly(inner.type)) ||
            !sema_open_layer(context, &inner))
            return;
    }
}

static struct error *check_index(const struct operand *array, int64_t index)
{
    const struct type *type = array->type;

    /* Older code declares a flexible array with one element, so any index is allowed there. */
    if (type->count <= 1 || (uint64_t)index < type->count)
        return NULL;
    if (type->rank)
        return error_new(ERROR_INVALID, "index %" PRId64 " of %.*s is outside %" PRId64 ":%" PRId64,
                         (int64_t)(index + (uint64_t)type->first_index), SLICE(array->label),
                         type->first_index, (int64_t)(type->count - 1 + type->first_index));
    return error_new(ERROR_INVALID,
                     "%.*s has %zu elements, so index %" PRId64
                     " is outside it; to go there anyway, write (&%.*s[0])[%" PRId64 "]",
                     SLICE(array->label), type->count, index, SLICE(array->label), index);
}

struct error *sema_index(struct context *context, struct operand *operand, struct operand index,
                         bool is_bounded)
{
    const struct type *type = operand->type;
    if (type_is_integer(index.type))
        index.value = ir_apply(context->pool, OP_SUBTRACT, index.value, type->first_index);
    if (type->is_signless && operand->module)
        return operand_misuse(operand, "so it has no elements");
    if (type->kind != TYPE_ARRAY || !type_is_integer(index.type) || !type->target->size) {
        TRY(sema_fetch(context, operand));
        if (operand->type->kind != TYPE_POINTER && index.type->kind != TYPE_POINTER)
            return operand_misuse(operand, "which is no array or pointer");
        if (operand->type->kind == TYPE_POINTER)
            operand->value = ir_followed(context->pool, operand->value, operand->label);
        TRY(dynamic_array_resolve_target(context, operand));
        TRY(arithmetic_binary(context, slice_of("+"), operand, index));
        return operand_follow(context, operand);
    }

    struct member element = {.type = type->target, .size = type->target->size};
    uint64_t number = index.value->insn.operand;
    if (operand->address && !ir_is_constant(index.value)) {
        *operand = operand_part(context, operand, &element);
        operand->address = ir_binary(
            context->pool, OP_ADD,
            ir_apply(context->pool, OP_MULTIPLY, index.value, type_step(type)), operand->address);
        return NULL;
    }
    if (!ir_is_constant(index.value) && context->purpose != FOR_NOW)
        return error_new(ERROR_INVALID, "%.*s is not in memory, so its index has to be a constant",
                         SLICE(operand->label));
    TRY(ir_evaluate(context->scope, index.value, NULL, &number));
    if (is_bounded || !operand->address)
        TRY(check_index(operand, (int64_t)number));
    element.offset = number * type_step(type);
    *operand = operand_part(context, operand, &element);
    return NULL;
}

static struct error *find_by_key(struct context *context, struct operand *map,
                                 const struct node *node)
{
    const struct type *type = library_type_of(map->type)->key;
    struct map_key key = {0};
    struct operand given;

    if (library_is_text(library_type_of(type))) {
        TRY(sema_string(context, node, &given));
        TRY(strings_read(context, &given, &key.text, &key.length));
    } else if (type->kind >= TYPE_INTEGER && type->kind <= TYPE_POINTER && type->size <= 8) {
        TRY(sema_value(context, node, &given));
        TRY(cast_convert(context, &given, type));
        key.number = given.value;
    } else {
        return operand_misuse(map,
                              "and only integers, pointers and strings can be looked up as keys");
    }
    return nodes_take_key(context, map, &key);
}

struct error *sema_subscript(struct context *context, struct operand *operand,
                             const struct node *node, bool is_bounded)
{
    struct operand index;

    if (operand->type->rank > 1)
        return operand_misuse(operand, "so write one index for each dimension, as in a(i, j)");
    sema_reach_container(context, operand);

    const struct library_type *library = library_type_of(operand->type);
    if (library && library->key)
        return find_by_key(context, operand, node);
    TRY(sema_value(context, node, &index));
    if (!library_is_container(library))
        return sema_index(context, operand, index, is_bounded);
    if (!type_is_integer(index.type))
        return operand_misuse(&index, "and an index has to be an integer");
    return library_take_element(context, operand, index.value);
}
