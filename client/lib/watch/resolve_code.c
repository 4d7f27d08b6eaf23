/* Finds the code that a breakpoint or `at` names, and arms breakpoints there. */
#include <utlist.h>

#include "client/lib/watch/resolve.h"
#include "client/lib/target/dynamic_linker.h"
#include "client/lib/target/system_wide.h"
#include "client/lib/session.h"
#include "debuginfo/address_space/lines.h"
#include "debuginfo/elf/module.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/types/value.h"

/* Leaves `addresses` empty if the binding has to wait. */
static struct error *find_code(struct binding *binding, const char *location, UT_array *addresses)
{
    struct process *process = binding->process;
    struct object code;

    if (process->session->machine) {
        TRY(machine_find(process, location, true, &code));
        array_push(addresses, &code.address);
        return NULL;
    }

    struct error *error = lines_find_location(process->space, location, addresses);
    struct symbol symbol;
    if (error && symbols_find_exact(process->space, location, &symbol) && !symbol.is_function) {
        error_free(error);
        return error_new(ERROR_INVALID,
                         "%s is a variable, not code: a watch reports who touches it", location);
    }
    if (error) {
        utarray_clear(addresses);
        return binding_wait_for_library(binding, location, error);
    }
    binding->needs_linker = false;
    ARRAY_FOREACH (const uint64_t, address, addresses) {
        const enum tenure tenure = linking_tenure_at(process->space, *address);

        if (name_may_be_shadowed(process, location, tenure)) {
            utarray_clear(addresses);
            return binding_wait_for_start(binding);
        }
        binding->needs_linker |= tenure == TENURE_UNLOADABLE;
    }
    return NULL;
}

/* Thousands of watches may wait for one place, which takes long to find. */
static bool share_arrivals(struct binding *binding)
{
    const struct binding *other = binding->prev;

    if (binding == binding->process->bindings || other->state != WATCH_WAITING || other->is_stale ||
        strcmp(other->watch->settings.at, binding->watch->settings.at) != 0)
        return false;
    utarray_concat(binding->arrivals, other->arrivals);
    binding->needs_linker = other->needs_linker;
    return true;
}

struct error *binding_resolve_arrivals(struct binding *binding)
{
    utarray_clear(binding->arrivals);
    if (!share_arrivals(binding))
        TRY(find_code(binding, binding->watch->settings.at, binding->arrivals));
    if (utarray_len(binding->arrivals))
        binding_set_state(binding, WATCH_WAITING, NULL);
    return NULL;
}

static size_t
note_wide_register(const struct wide_registers *registers, UNUSED unsigned column,
                   UNUSED uint8_t bytes[WIDE_REGISTER_MAX]) // NOLINT: the callback's type
{
    *(bool *)registers->context = true;
    return 0;
}

static void skip_argument(UNUSED const struct parameter *parameter, UNUSED void *context)
{
}

/* A trap's record has only the general registers. */
static bool has_wide_arguments(struct scope scope, uint64_t address)
{
    struct registers registers = {0};
    bool is_asked = false;

    register_set(&registers, space_arch(scope.space)->pc, address);
    scope.registers = &registers;
    scope.is_return_address = false;
    scope.wide_registers = &(struct wide_registers){note_wide_register, &is_asked};
    value_parameters(&scope, skip_argument, NULL);
    return is_asked;
}

/* False if the process cannot be paused, as when another debugger has it. */
static bool add_pausing_probe(struct binding *binding, struct watch_request request,
                              struct probe **result)
{
    const bool only_pauses = request.stop == HOLD_NONE;

    request.stop = only_pauses ? HOLD_THREAD : request.stop;

    AUTO(error_free) struct error *error = binding_add_probe(binding, &request, result);
    if (error)
        return false;
    (*result)->only_pauses = only_pauses;
    (*result)->paused_hits = ARRAY_NEW(struct hit_event *);
    return true;
}

static struct error *add_breakpoint(struct binding *binding, uint64_t address)
{
    const char *text = binding->watch->settings.condition;
    struct scope scope = binding_scope(binding);
    struct watch_request request = binding_request(binding, address);
    struct condition condition;
    struct loaded_module loaded;
    struct probe *probe;

    /* Code that the dynamic linker loads at the start can wait for that, and need no slot. */
    request.awaits_mapping = binding->process->was_launched &&
                             !space_module_at(scope.space, address, &loaded) &&
                             !linker_is_starting(binding->process);
    scope.inline_depth = lines_location_depth(scope.space, address, binding->watch->what);
    if (text) {
        TRY(expr_compile_condition(&scope, text, NULL, address, &condition));
        request.condition = &condition;
    }
    if (!binding->watch->settings.may_pause || !has_wide_arguments(scope, address) ||
        !add_pausing_probe(binding, request, &probe))
        TRY(binding_add_probe(binding, &request, &probe));
    probe->inline_depth = scope.inline_depth;
    return NULL;
}

static bool take_address(UT_array *addresses, uint64_t wanted)
{
    ARRAY_FOREACH (const uint64_t, address, addresses)
        if (*address == wanted) {
            array_erase(addresses, address - ARRAY_DATA(uint64_t, addresses));
            return true;
        }
    return false;
}

struct error *binding_resolve_breakpoint(struct binding *binding)
{
    AUTO(array_free) UT_array *addresses = ARRAY_NEW(uint64_t);
    bool changed = false;

    TRY(find_code(binding, binding->watch->what, addresses));
    if (!utarray_len(addresses))
        return NULL;
    struct probe *probe, *next;
    DL_FOREACH_SAFE2(binding->probes, probe, next, next_sibling)
    if (!take_address(addresses, probe->object.address)) {
        probe_remove(probe);
        changed = true;
    }
    ARRAY_FOREACH (const uint64_t, address, addresses) {
        struct error *error = add_breakpoint(binding, *address);

        if (error)
            return binding_wait_if_starting(binding, error);
        changed = true;
    }
    if (changed)
        binding_set_placed(binding);
    return NULL;
}
