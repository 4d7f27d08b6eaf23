/* Finds the code that a breakpoint or `at` names, and arms breakpoints there. */
#include "client/lib/watch/resolve_code.h"

#include <utlist.h>

#include "client/lib/target/context.h"
#include "client/lib/target/dynamic_linker.h"
#include "client/lib/target/system_wide.h"
#include "client/lib/watch/pending.h"
#include "debuginfo/address_space/lines.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/elf/module.h"
#include "debuginfo/inspect/inspect.h"
#include "debuginfo/types/value.h"

/* Leaves `addresses` empty if the instance has become pending. */
static struct error *find_code(struct watch_instance *instance, const char *location,
                               UT_array *addresses)
{
    struct process *process = instance->process;
    struct object code;

    if (process->session->system_wide) {
        TRY(system_wide_find(process, location, true, &code));
        array_push(addresses, &code.address);
        return NULL;
    }

    struct error *error = linespec_find(process->space, location, addresses);
    struct symbol symbol;
    if (error && symbols_find_exact(process->space, location, &symbol) && !symbol.is_function) {
        error_free(error);
        return error_new(ERROR_INVALID,
                         "%s is a variable, not code: a watch reports who touches it", location);
    }
    if (error) {
        utarray_clear(addresses);
        return instance_wait_for_library(instance, location, error);
    }
    instance->needs_linker = false;
    ARRAY_FOREACH (const uint64_t, address, addresses) {
        const enum module_lifetime lifetime = module_lifetime_at(process->space, *address);

        if (name_may_be_shadowed(process, location, lifetime)) {
            utarray_clear(addresses);
            return instance_wait_for_start(instance);
        }
        instance->needs_linker |= lifetime == LIFETIME_UNLOADABLE;
    }
    return NULL;
}

/* Thousands of watches may wait for the same location, which is slow to look up. So an instance
 * copies the addresses from the one before it, if it can. */
static bool share_arrivals(struct watch_instance *instance)
{
    const struct watch_instance *other = instance->prev;

    if (instance == instance->process->instances || other->state != WATCH_WAITING ||
        other->is_stale || strcmp(other->watch->settings.at, instance->watch->settings.at) != 0)
        return false;
    utarray_concat(instance->arrivals, other->arrivals);
    instance->needs_linker = other->needs_linker;
    return true;
}

struct error *instance_resolve_arrivals(struct watch_instance *instance)
{
    utarray_clear(instance->arrivals);
    if (!share_arrivals(instance))
        TRY(find_code(instance, instance->watch->at_location, instance->arrivals));
    if (utarray_len(instance->arrivals))
        instance_set_state(instance, WATCH_WAITING, NULL);
    return NULL;
}

static size_t note_fp_register(const struct fp_registers *registers, UNUSED unsigned column,
                               UNUSED uint8_t bytes[FP_REGISTER_MAX]) // NOLINT: the callback's type
{
    *(bool *)registers->context = true;
    return 0;
}

static void skip_argument(UNUSED const struct parameter *parameter, UNUSED void *context)
{
}

/* Whether an argument is in a floating-point register. A hit's record has only the general ones. */
static bool has_fp_arguments(struct scope scope, uint64_t address)
{
    struct registers registers = {0};
    bool is_asked = false;

    register_set(&registers, address_space_arch(scope.space)->pc, address);
    scope.registers = &registers;
    scope.is_return_address = false;
    scope.fp_registers = &(struct fp_registers){note_fp_register, &is_asked};
    value_parameters(&scope, skip_argument, NULL);
    return is_asked;
}

/* Returns false if the process cannot be stopped, as when another debugger traces it. */
static bool add_pausing_remote_watch(struct watch_instance *instance, struct watch_request request,
                                     struct remote_watch **result)
{
    const enum stop_scope wanted = request.stop;

    request.stop = wanted == STOP_SCOPE_NONE ? STOP_SCOPE_THREAD : wanted;

    AUTO(error_free) struct error *error = instance_add_remote_watch(instance, &request, result);
    if (error)
        return false;
    remote_watch_pause_hits(*result, wanted);
    return true;
}

static struct error *add_breakpoint(struct watch_instance *instance, uint64_t address)
{
    const char *text = instance->watch->settings.condition;
    struct scope scope = instance_scope(instance);
    struct watch_request request = instance_request(instance, address);
    struct condition condition;
    struct loaded_module loaded;
    struct remote_watch *remote;

    /* A library that is loaded at start-up is waited for instead, so that its breakpoint needs no
     * slot. */
    request.awaits_mapping = instance->process->was_launched &&
                             !address_space_module_at(scope.space, address, &loaded) &&
                             !linker_is_starting(instance->process);
    scope.inline_depth = lines_location_depth(scope.space, address, instance->watch->what);
    if (text) {
        TRY(expr_compile_condition(&scope, text, NULL, address, &condition));
        request.condition = &condition;
    }
    if (!instance->watch->settings.may_pause || !has_fp_arguments(scope, address) ||
        !add_pausing_remote_watch(instance, request, &remote))
        TRY(instance_add_remote_watch(instance, &request, &remote));
    remote->inline_depth = scope.inline_depth;
    remote->is_in_go =
        address_space_module_at(scope.space, address, &loaded) && module_is_go(loaded.module);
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

struct error *instance_resolve_breakpoint(struct watch_instance *instance)
{
    AUTO(array_free) UT_array *addresses = ARRAY_NEW(uint64_t);
    bool changed = false;

    TRY(find_code(instance, instance->watch->what, addresses));
    if (!utarray_len(addresses))
        return NULL;
    struct remote_watch *remote, *next;
    DL_FOREACH_SAFE2(instance->remote_watches, remote, next, next_sibling)
    if (!take_address(addresses, remote->object.address)) {
        remote_watch_remove(remote);
        changed = true;
    }
    ARRAY_FOREACH (const uint64_t, address, addresses) {
        struct error *error = add_breakpoint(instance, *address);

        if (error)
            return instance_wait_if_starting(instance, error);
        changed = true;
    }
    if (changed)
        instance_set_placed(instance);
    return NULL;
}
