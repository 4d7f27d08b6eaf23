/* Reads the bounds of variable-length arrays, and of Fortran's allocatable and assumed-shape
 * arrays. */
#include "debuginfo/operand/dynamic_array.h"

#include <dwarf.h>

#include "debuginfo/operand/dwarf_location.h"
#include "debuginfo/types/array.h"

struct source {
    struct context *context;
    struct loaded_module loaded;
    const struct ir_node *descriptor; /* the address of the array's descriptor, or NULL */
    const struct ir_node
        *zero; /* always 0, but it reads each bound, so that --follow watches them */
    bool is_allocatable;
};

static bool evaluate(const struct source *source, const struct ir_node *ir, uint64_t *value)
{
    AUTO(error_free) struct error *error = ir_evaluate(source->context->scope, ir, NULL, value);

    return !error;
}

static bool read_now(struct bound_reader *reader, Dwarf_Attribute *bound, uint64_t *value)
{
    struct source *source = reader->context;
    struct context *context = source->context;
    const struct ir_node *ir;
    Dwarf_Die holder;

    if (dwarf_formref_die(bound, &holder)) {
        struct operand operand = dwarf_location_of(context, &source->loaded, &holder);
        AUTO(error_free) struct error *error = operand_fetch(context, &operand);

        ir = operand.value;
    } else {
        ir = ir_extend(context->pool,
                       dwarf_location_value(context, &source->loaded, bound, source->descriptor),
                       8 * context->arch->word_size, true);
    }
    /* Each bound takes a slot. An allocatable array gets new lower bounds only with new storage. */
    if (ir && dwarf_whatattr(bound) != DW_AT_byte_stride &&
        !(source->is_allocatable && dwarf_whatattr(bound) == DW_AT_lower_bound))
        source->zero = ir_binary(context->pool, OP_AND, source->zero, ir);
    return ir && evaluate(source, ir, value);
}

/* Stands in for the bounds of an array that is not allocated yet, whose descriptor holds none. It
 * gives one element, for which any index is accepted. */
static bool read_one(UNUSED struct bound_reader *reader, UNUSED Dwarf_Attribute *bound,
                     uint64_t *value)
{
    *value = 1;
    return true;
}

struct error *dynamic_array_resolve(struct context *context, struct operand *operand)
{
    struct name_index *name_index = operand->type->name_index;
    Dwarf_Die array = operand->type->die;
    struct source source = {context, .loaded.module = name_index->module,
                            .zero = ir_constant(context->pool, 0),
                            .is_allocatable = dwarf_hasattr(&array, DW_AT_allocated)};
    struct bound_reader reader = {read_now, .context = &source};
    Dwarf_Attribute location;
    uint64_t address;

    const bool has_descriptor = dwarf_attr(&array, DW_AT_data_location, &location);
    if (context->purpose != FOR_NOW && (has_descriptor || operand->type->rank > 1))
        return operand_misuse(operand, "whose shape may change, so a condition cannot read it");
    if (context->purpose == FOR_BREAKPOINT)
        return NULL;
    address_space_module_bias(context->scope->space, name_index->module, &source.loaded.bias);
    if (has_descriptor) {
        TRY(operand_address(context, operand, &source.descriptor));
        operand->is_thread_local = false;
        operand->address =
            ir_followed(context->pool,
                        dwarf_location_value(context, &source.loaded, &location, source.descriptor),
                        operand->label);
        if (!evaluate(&source, operand->address, &address))
            reader.read = read_one;
    }

    const struct type *type =
        array_shape(context->pool, &array, type_of(name_index, &array), &reader);
    if (type == &type_unknown)
        return operand_misuse(operand, "whose bounds make no sense here");
    if (reader.has_failed && type->rank)
        return operand_misuse(operand, "whose bounds are optimised out here");
    if (has_descriptor && !type->size)
        source.zero =
            ir_binary(context->pool, OP_AND, source.zero,
                      ir_failure(context->pool, "%.*s has no elements", SLICE(operand->label)));
    if (has_descriptor)
        operand->address = ir_binary(context->pool, OP_ADD, operand->address, source.zero);
    operand->type = type;
    operand->size = type->size;
    return NULL;
}

struct error *dynamic_array_resolve_target(struct context *context, struct operand *pointer)
{
    const struct type *target =
        pointer->type->kind == TYPE_POINTER ? type_target(pointer->type) : &type_void;

    if (!target->is_dynamic || target->rank)
        return NULL;
    struct operand array = operand_at(target, pointer->value);
    array.label = pointer->label;
    TRY(dynamic_array_resolve(context, &array));
    pointer->type = type_pointer_to(context->pool, context->arch, array.type);
    return NULL;
}
