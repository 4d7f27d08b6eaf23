/* Entry values, from the call sites that DWARF 5 (section 3.4) and gcc's DWARF 4 describe. */
#include "debuginfo/expr/entry_value.h"

#include <dwarf.h>

#include "debuginfo/dwarf/calls.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/expr/location.h"
#include "debuginfo/symbols.h"
#include "debuginfo/unwind/unwind.h"

enum { MAX_CALLERS = 4 };

static bool has_tail_call(Dwarf_Die *function)
{
    AUTO(array_free) UT_array *sites = calls_of(function);

    ARRAY_FOREACH (const struct call_site, site, sites)
        if (site->is_tail_call)
            return true;
    return false;
}

/* A tail call leaves no frame, so the site may have called another function, or this one with other
 * arguments. A clone has its original's name, but not its arguments. */
static bool calls_directly(Dwarf_Die callee, Dwarf_Die *function, const struct scope *scope,
                           const struct frame *frame)
{
    struct symbol symbol;

    if (!callee.addr || has_tail_call(function))
        return false;
    return callee.addr == function->addr ||
           (dwarf_hasattr_integrate(&callee, DW_AT_external) &&
            symbols_find_exact(scope->space, die_symbol_name(&callee), &symbol) &&
            frame->pc + frame->loaded.bias - symbol.address < symbol.size);
}

static const struct term *argument(struct context *caller, Dwarf_Die *site, unsigned column)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    DIE_FOREACH_CHILD (child, site)
        if (!dwarf_getlocation(dwarf_attr(&child, DW_AT_location, &attribute), &ops, &count) &&
            count == 1 && location_register(ops) == (int)column &&
            call_argument_value(&child, &attribute))
            return location_value(caller, &context_frame(caller)->loaded, &attribute, NULL);
    return NULL;
}

bool entry_value(const struct scope *scope, unsigned column, uint64_t *value)
{
    const struct unwind_input input = {.registers = scope->registers, .memory = scope->memory};
    AUTO(array_free) UT_array *pool = pool_new();
    struct registers registers;
    struct scope outer = {scope->space, scope->memory, &registers, scope->is_return_address,
                          .callers_asked = scope->callers_asked + 1};
    struct call_site site;
    uint64_t cfa;

    if (!scope->registers || scope->callers_asked == MAX_CALLERS ||
        unwind_step(scope->space, &input, &outer.is_return_address, &registers, &cfa) !=
            UNWIND_CALLER ||
        !outer.is_return_address)
        return false;
    struct context callee = context_new(scope, pool), caller = context_new(&outer, pool);
    struct frame *frame = context_frame(&callee), *calling = context_frame(&caller);
    if (frame->count < 2 || !calling->count ||
        !call_before(calling->loaded.module, calling->pc + 1, &site) ||
        !calls_directly(site.callee, &frame->scopes[frame->count - 2], scope, frame))
        return false;
    const struct term *term = argument(&caller, &site.die, column);
    AUTO(error_free) struct error *error = term ? term_evaluate(&outer, term, NULL, value) : NULL;
    return term && !error;
}
