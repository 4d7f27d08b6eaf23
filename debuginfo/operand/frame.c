/* Finds the DWARF scopes around a pc, and lists their variables. */
#include "debuginfo/operand/frame.h"

#include <dwarf.h>

#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/operand/dwarf_location.h"

struct context context_new(const struct scope *scope, UT_array *pool)
{
    struct context context = {scope, address_space_arch(scope->space), .pool = pool};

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
    if (!context->pc ||
        !address_space_module_at(context->scope->space, context->pc, &frame->loaded))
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
    DIE_FOREACH_CHILD (child, scope) {
        const int tag = dwarf_tag(&child);

        if (is_variable(&child))
            array_push(variables, &child);
        else if (may_nest && (tag == DW_TAG_GNU_formal_parameter_pack ||
                              (tag == DW_TAG_lexical_block && !die_has_code(&child) &&
                               dwarf_hasattr(scope, DW_AT_abstract_origin) &&
                               !dwarf_hasattr(&child, DW_AT_abstract_origin))))
            add_variables(&child, false, variables);
    }
}

/* An inlined or cloned copy of a function leaves out its statics and the variables that were
 * optimised away, and may list the rest in any order. So the list comes from the abstract origin,
 * which has them all. */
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

struct operand frame_variable(struct context *context, Dwarf_Die *variable)
{
    struct frame *frame = context_frame(context);
    const bool may_be_linked = !dwarf_hasattr(variable, DW_AT_location) &&
                               die_origin(variable).cu != frame->scopes[frame->count - 1].cu;
    Dwarf_Die instance = may_be_linked
                             ? name_index_instance(name_index_of(frame->loaded.module), variable)
                             : *variable;

    return dwarf_location_of(context, &frame->loaded, &instance);
}
