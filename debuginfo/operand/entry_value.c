/* Evaluates DW_OP_entry_value from the caller's description of the call (DWARF 5, 3.4, and the GNU
 * extension before it). */
#include "debuginfo/operand/entry_value.h"

#include <dwarf.h>

#include "debuginfo/dwarf/calls.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/entry.h"
#include "debuginfo/operand/dwarf_location.h"
#include "debuginfo/unwind/tail_calls.h"

enum { MAX_CALLERS = 4 };

static bool evaluate(struct context *caller, Dwarf_Attribute *attribute, uint64_t *value)
{
    if (!attribute)
        return false;
    const struct ir_node *ir =
        dwarf_location_value(caller, &context_frame(caller)->loaded, attribute, NULL);
    AUTO(error_free) struct error *error = ir_evaluate(caller->scope, ir, NULL, value);
    return !error;
}

/* Whether the call site called this very function. It may have called another one, which made a
 * tail call and so left no frame. */
static bool has_called(struct context *caller, struct call_site *site, struct context *callee)
{
    struct frame *frame = context_frame(callee);
    Dwarf_Die *function = &frame->scopes[frame->count - 2];
    Dwarf_Attribute attribute;
    uint64_t target, entry;

    if (evaluate(caller, call_target(site, &attribute), &target))
        return function_entry(function, &entry) && target == entry + frame->loaded.bias;
    return site->callee.addr == function->addr ||
           call_went_straight_to(caller->scope->space, caller->pc + 1, callee->pc);
}

/* Whether the function can reach itself again through tail calls. Its arguments may then differ
 * from those at the call site. */
static bool may_have_come_back(struct context *callee)
{
    static const bool answers[] = {false, true};
    const struct frame *frame = context_frame(callee);
    const void **memo = name_index_memo(name_index_of(frame->loaded.module), MEMO_REENTRY,
                                        (uintptr_t)frame->scopes[frame->count - 2].addr);

    if (!*memo)
        *memo = &answers[tail_calls_may_come_back(callee->scope->space, callee->pc)];
    return *(const bool *)*memo;
}

static Dwarf_Attribute *argument(Dwarf_Die *site, unsigned column, Dwarf_Attribute *attribute)
{
    Dwarf_Op *ops;
    size_t count;

    DIE_FOREACH_CHILD (child, site)
        if (!dwarf_getlocation(dwarf_attr(&child, DW_AT_location, attribute), &ops, &count) &&
            count == 1 && dwarf_location_register(ops) == (int)column)
            return call_argument_value(&child, attribute);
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
    return frame->count >= 2 && calling->count &&
           call_before(calling->loaded.module, calling->pc + 1, &site) &&
           has_called(&caller, &site, &callee) && !may_have_come_back(&callee) &&
           evaluate(&caller, argument(&site.die, column, &(Dwarf_Attribute){0}), value);
}
