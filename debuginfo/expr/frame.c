/* The scopes around a pc, and their variables. */
#include "debuginfo/expr/frame.h"

#include <dwarf.h>

#include "debuginfo/expr/location.h"
#include "debuginfo/types/die.h"

struct context context_new(const struct scope *scope, UT_array *pool)
{
    struct context context = {scope, space_arch(scope->space), .pool = pool};

    if (scope->registers && register_known(scope->registers, context.arch->pc))
        context.pc = scope->registers->value[context.arch->pc] - scope->is_return_address;
    return context;
}

size_t frame_function(struct frame *frame, size_t index)
{
    for (; index + 1 < frame->count; index++) {
        const int tag = dwarf_tag(&frame->scopes[index]);

        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
            break;
    }
    return index;
}

struct frame *context_frame(struct context *context)
{
    if (context->frame)
        return context->frame;
    struct frame *frame = context->frame = pool_keep(context->pool, NEW(struct frame));
    if (!context->pc || !space_module_at(context->scope->space, context->pc, &frame->loaded))
        return frame;
    frame->pc = context->pc - frame->loaded.bias;
    frame->count = module_scopes(frame->loaded.module, frame->pc, frame->scopes);
    for (unsigned i = 0;
         i < context->scope->inline_depth && frame_function(frame, frame->first) + 2 < frame->count;
         i++)
        frame->first = frame_function(frame, frame->first) + 1;
    return frame;
}

static bool is_variable(Dwarf_Die *die)
{
    const int tag = dwarf_tag(die);

    return (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) && dwarf_diename(die) &&
           !die_is_declaration(die);
}

static void add_variables(Dwarf_Die *scope, bool may_nest, UT_array *variables)
{
    DIE_FOREACH_CHILD(child, scope)
    {
        const int tag = dwarf_tag(&child);

        if (is_variable(&child))
            array_push(variables, &child);
        else if (may_nest &&
                 (tag == DW_TAG_GNU_formal_parameter_pack ||
                  (tag == DW_TAG_lexical_block && !dwarf_hasattr(&child, DW_AT_low_pc) &&
                   !dwarf_hasattr(&child, DW_AT_ranges) &&
                   dwarf_hasattr(scope, DW_AT_abstract_origin) &&
                   !dwarf_hasattr(&child, DW_AT_abstract_origin))))
            add_variables(&child, false, variables);
    }
}

/* An inlined or cloned copy leaves out statics and what was optimised away, and may list the rest
 * in any order. The abstract original has them all. */
void frame_variables(Dwarf_Die *scope, UT_array *variables)
{
    const size_t first = utarray_len(variables);
    AUTO(array_free) UT_array *concrete = ARRAY_NEW(Dwarf_Die);
    Dwarf_Die origin;

    if (die_reference(scope, DW_AT_abstract_origin, &origin))
        add_variables(&origin, true, variables);
    const size_t end = utarray_len(variables);
    add_variables(scope, true, concrete);
    ARRAY_FOREACH (Dwarf_Die, variable, concrete) {
        size_t at = first;

        while (at < end &&
               die_origin(&ARRAY_DATA(Dwarf_Die, variables)[at]).addr != die_origin(variable).addr)
            at++;
        if (at < end)
            ARRAY_DATA(Dwarf_Die, variables)[at] = *variable;
        else
            array_push(variables, variable);
    }
}

/* 0 if it cannot be had. */
static uint64_t dynamic_length(struct context *context, Dwarf_Die *subrange)
{
    const struct loaded_module *loaded = &context_frame(context)->loaded;
    const bool is_count = dwarf_hasattr(subrange, DW_AT_count);
    Dwarf_Attribute bound;
    Dwarf_Die holder;
    const struct term *term;
    uint64_t length;

    if (!dwarf_attr(subrange, is_count ? DW_AT_count : DW_AT_upper_bound, &bound))
        return 0;
    if (!dwarf_formudata(&bound, &length))
        return length + !is_count;
    if (dwarf_formref_die(&bound, &holder)) {
        const struct operand operand = location_of(context, loaded, &holder);

        term = operand_word(context, &operand, 0, MIN(operand.size, 8));
    } else {
        term = location_value(context, loaded, &bound, NULL);
    }
    AUTO(error_free) struct error *error = term_evaluate(context->scope, term, NULL, &length);
    return error ? 0 : length + !is_count;
}

static const struct type *sized_array(struct context *context, const struct type *type,
                                      Dwarf_Die subrange)
{
    if (!subrange.addr || type->kind != TYPE_ARRAY)
        return type;
    const uint64_t length = dynamic_length(context, &subrange);
    die_advance(&subrange);
    return type_array_of(context->pool, sized_array(context, type->target, subrange), length);
}

struct operand frame_variable(struct context *context, Dwarf_Die *variable)
{
    struct frame *frame = context_frame(context);
    const bool may_be_linked = !dwarf_hasattr(variable, DW_AT_location) &&
                               die_origin(variable).cu != frame->scopes[frame->count - 1].cu;
    Dwarf_Die instance =
        may_be_linked ? catalog_instance(catalog_of(frame->loaded.module), variable) : *variable;
    struct operand operand = location_of(context, &frame->loaded, &instance);
    Dwarf_Die array;

    if (operand.type->kind == TYPE_ARRAY && operand.type->is_incomplete &&
        context->purpose != FOR_BREAKPOINT && die_reference(variable, DW_AT_type, &array) &&
        !dwarf_peel_type(&array, &array)) {
        operand.type = sized_array(context, operand.type, die_first_child(&array));
        operand.size = operand.type->size;
    }
    return operand;
}
