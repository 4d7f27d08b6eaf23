/* Entry values, from the call sites that DWARF 5 (section 3.4) and gcc's DWARF 4 describe. */
#include "debuginfo/expr/entry_value.h"

#include <dwarf.h>

#include "debuginfo/expr/location.h"
#include "debuginfo/symbols.h"
#include "debuginfo/types/die.h"
#include "debuginfo/unwind/unwind.h"

enum { MAX_CALLERS = 4, MAX_NESTING = 64 };

static bool is_call_site(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_call_site || dwarf_tag(die) == DW_TAG_GNU_call_site;
}

static bool has_tail_call(Dwarf_Die *scope, int depth)
{
    DIE_FOREACH_CHILD(child, scope)
    if (is_call_site(&child) ? dwarf_hasattr(&child, DW_AT_call_tail_call) ||
                                   dwarf_hasattr(&child, DW_AT_GNU_tail_call)
                             : depth == MAX_NESTING || has_tail_call(&child, depth + 1))
        return true;
    return false;
}

static Dwarf_Attribute *either(Dwarf_Die *die, unsigned standard, unsigned older,
                               Dwarf_Attribute *attribute)
{
    return dwarf_attr(die, standard, attribute) ?: dwarf_attr(die, older, attribute);
}

static bool find_site(struct frame *caller, Dwarf_Die *site)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr after;

    for (size_t i = 0; i + 1 < caller->count; i++)
        DIE_FOREACH_CHILD(child, &caller->scopes[i])
    if (is_call_site(&child) &&
        !dwarf_formaddr(either(&child, DW_AT_call_return_pc, DW_AT_low_pc, &attribute), &after) &&
        after == caller->pc + 1) {
        *site = child;
        return true;
    }
    return false;
}

static const char *linked_name(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute)) ?: dwarf_diename(function) ?: "";
}

/* A tail call leaves no frame, so the site may have called another function, or this one with other
 * arguments. A clone has its original's name, but not its arguments. */
static bool calls_directly(Dwarf_Die *site, Dwarf_Die *function, const struct scope *scope,
                           const struct frame *frame)
{
    Dwarf_Attribute attribute;
    Dwarf_Die callee;
    struct symbol symbol;

    if (!dwarf_formref_die(either(site, DW_AT_call_origin, DW_AT_abstract_origin, &attribute),
                           &callee) ||
        has_tail_call(function, 0))
        return false;
    return callee.addr == function->addr ||
           (dwarf_hasattr_integrate(&callee, DW_AT_external) &&
            symbols_find_exact(scope->space, linked_name(&callee), &symbol) &&
            frame->pc + frame->loaded.bias - symbol.address < symbol.size);
}

static const struct term *argument(struct context *caller, Dwarf_Die *site, unsigned column)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    DIE_FOREACH_CHILD(child, site)
    if (!dwarf_getlocation(dwarf_attr(&child, DW_AT_location, &attribute), &ops, &count) &&
        count == 1 && location_register(ops) == (int)column &&
        either(&child, DW_AT_call_value, DW_AT_GNU_call_site_value, &attribute))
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
    Dwarf_Die site;
    uint64_t cfa;

    if (!scope->registers || scope->callers_asked == MAX_CALLERS ||
        unwind_step(scope->space, &input, &outer.is_return_address, &registers, &cfa) !=
            UNWIND_CALLER ||
        !outer.is_return_address)
        return false;
    struct context callee = context_new(scope, pool), caller = context_new(&outer, pool);
    struct frame *frame = context_frame(&callee);
    if (frame->count < 2 || !find_site(context_frame(&caller), &site) ||
        !calls_directly(&site, &frame->scopes[frame->count - 2], scope, frame))
        return false;
    const struct term *term = argument(&caller, &site, column);
    AUTO(error_free) struct error *error = term ? term_evaluate(&outer, term, NULL, value) : NULL;
    return term && !error;
}
