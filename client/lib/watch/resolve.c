/* The states that a binding goes through, and what all ways of arming it share. */
#include "client/lib/watch/resolve.h"

#include <ctype.h>
#include <inttypes.h>

#include "client/lib/target/dynamic_linker.h"
#include "client/lib/session.h"
#include "debuginfo/elf/module.h"
#include "debuginfo/address_space/symbols.h"

struct scope binding_scope(const struct binding *binding)
{
    return (struct scope){.space = binding->process->space,
                          .memory = &binding->process->memory,
                          .registers = binding->has_frame ? &binding->frame.registers : NULL,
                          .is_return_address = binding->frame.is_return_address,
                          .inline_depth = binding->frame.inline_depth};
}

bool name_is_address(const char *text)
{
    return isdigit((unsigned char)text[strspn(text, " \t")]);
}

static bool names_library(const char *text)
{
    const char *suffix = strstr(text, ".so");

    return suffix && (suffix[3] == ':' || suffix[3] == '.') && strchr(suffix, ':');
}

void binding_set_state(struct binding *binding, enum watch_state state, const char *reason)
{
    /* The near matches of a missing name change with every library, and are no news. */
    if (state != binding->state || !reason != !binding->reason ||
        (reason && !binding->is_name_missing && !binding->watch->was_armed &&
         strcmp(reason, binding->reason) != 0))
        binding->is_told = false;
    binding->state = state;
    binding->is_name_missing = binding->awaits_mapping = false;
    free(binding->reason);
    binding->reason = reason ? xstrdup(reason) : NULL;
}

void binding_set_armed(struct binding *binding)
{
    binding->has_moved = binding->state == WATCH_ARMED && (binding->is_told || binding->has_moved);
    binding_set_state(binding, WATCH_ARMED, NULL);
    binding->is_told = false;
    binding->watch->was_armed = true;
}

void binding_set_placed(struct binding *binding)
{
    const struct probe *probe = binding->probes;

    if (!probe || !probe->is_unmapped) {
        binding_set_armed(binding);
        return;
    }

    const bool is_starting = binding->process->interpreter && linker_is_starting(binding->process);
    AUTO_FREE char *reason =
        xasprintf("nothing is mapped at %#" PRIx64 " yet", probe->object.address);

    binding_set_state(binding, WATCH_PENDING, is_starting ? NULL : reason);
    binding->awaits_mapping = true;
    binding->needs_linker |= is_starting;
}

void binding_tell(struct binding *binding)
{
    struct process *process = binding->process;
    AUTO(array_free) UT_array *addresses = ARRAY_NEW(uint64_t);
    struct watch_change change = {.watch = binding->watch,
                                  .process = process,
                                  .state = binding->state,
                                  .reason = binding->reason,
                                  .is_name_missing = binding->is_name_missing,
                                  .awaits_mapping = binding->awaits_mapping,
                                  .object = binding->has_object ? &binding->object : NULL,
                                  .reply = &binding->reply};

    for (const struct probe *probe = binding->probes; probe; probe = probe->next_sibling) {
        array_push(addresses, &probe->object.address);
        change.name = probe->name;
        change.pauses |= probe->only_pauses;
    }
    if (binding->has_object && binding->object.is_allocated) {
        utarray_clear(addresses);
        array_push(addresses, &(uint64_t){0});
        change.name = binding->watch->what;
        binding->reply.threads = (int)proc_number(process->dir, "status", "Threads", 1);
    }
    if (change.object && linking_tenure(process->space, change.object->module) != TENURE_PROGRAM)
        change.library = module_path(change.object->module);
    change.addresses = ARRAY_DATA(uint64_t, addresses);
    change.address_count = utarray_len(addresses);
    if (binding->state == WATCH_ARMED && binding->has_moved)
        change.state = WATCH_MOVED;
    binding->is_told = true;
    SESSION_TELL(process->session, change, &change);
}

void binding_disarm(struct binding *binding)
{
    while (binding->probes)
        probe_remove(binding->probes);
    binding->has_object = binding->needs_survey = false;
    utarray_clear(binding->allocations);
}

void binding_wait(struct binding *binding, const char *reason)
{
    binding_disarm(binding);
    utarray_clear(binding->arrivals);
    binding_set_state(binding, WATCH_PENDING, reason);
}

struct error *binding_wait_for_start(struct binding *binding)
{
    binding->needs_linker = true;
    binding->object.pointer_count = 0;
    binding_wait(binding, NULL);
    return NULL;
}

/* Whether `text` starts from a name that is missing, and all but spelt as one that is there. */
static bool is_misspelt(struct space *space, const char *text, bool is_code)
{
    const char *start = text + strspn(text, "*&( \t"), *colon = strchr(start, ':');
    AUTO_FREE char *name = xstrndup(start, strcspn(start, ".-[+/() \t"));
    struct symbol symbol;

    return (!colon || colon[1] == ':') && !symbols_find_exact(space, name, &symbol) &&
           symbols_is_slip(space, name, is_code);
}

struct error *binding_wait_for_library(struct binding *binding, const char *text,
                                       struct error *failure)
{
    AUTO(error_free) struct error *error = failure;
    const struct watch_settings *settings = &binding->watch->settings;
    struct process *process = binding->process;

    if (error->code != ERROR_INVALID && linker_is_starting(process))
        return binding_wait_for_start(binding);
    if (error->code != ERROR_NOT_FOUND)
        return TAKE(error);

    binding->is_name_missing = true;
    binding->needs_linker =
        settings->always_pending || names_library(text) || linking_may_load_more(process->space);
    if (!binding->needs_linker && !process->session->settings.follow_forks)
        return TAKE(error);
    if (!settings->always_pending && !process->session->settings.follow_forks &&
        !binding->watch->missing && !binding->watch->was_armed &&
        is_misspelt(process->space, text,
                    text == settings->at || settings->access == ACCESS_EXECUTE))
        return error_new(
            error->code,
            "%s\nFor a library that is loaded later, put its name first: libNAME.so:%s",
            error->message, text);
    binding->object.pointer_count = 0;
    if (binding->state == WATCH_ARMED) {
        binding_wait(binding, LIBRARY_UNLOADED);
        return NULL;
    }
    binding_wait(binding, error->message);
    binding->is_name_missing = true;
    /* A library that was there only for a while has told more than its absence does. */
    if (!binding->watch->missing || strstr(binding->watch->missing, LIBRARY_NOT_LOADED) ||
        strstr(error->message, "did you mean")) {
        free(binding->watch->missing);
        binding->watch->missing = TAKE(error->message);
    }
    return NULL;
}

bool name_may_be_shadowed(struct process *process, const char *text, enum tenure tenure)
{
    return tenure != TENURE_PROGRAM && !name_is_address(text) && !names_library(text) &&
           linker_is_starting(process);
}

struct watch_request binding_request(const struct binding *binding, uint64_t address)
{
    const struct watch_settings *settings = &binding->watch->settings;

    return (struct watch_request){
        .address = address,
        .access = settings->access,
        .engine = settings->engine,
        .may_use_pages = binding->process->allows_pages,
        .placement = settings->placement,
        .stack_bytes = stack_bytes_needed(&binding->process->session->settings.stacks,
                                          settings->access == ACCESS_EXECUTE),
        .stop = settings->stop,
        .nearby = true,
        .label = binding->watch->what,
    };
}

struct error *binding_add_probe(struct binding *binding, const struct watch_request *request,
                                struct probe **result)
{
    TRY(error_wrap(probe_add(binding->process, request, &binding->reply, result), "cannot %s %s",
                   request->access == ACCESS_EXECUTE ? "break at" : "watch", binding->watch->what));

    struct probe *probe = *result;
    probe->watch = binding->watch;
    probe_bind(probe, binding);
    probe->object.address = request->address;
    binding->watch->probes++;
    return NULL;
}

struct error *binding_wait_if_starting(struct binding *binding, struct error *error)
{
    if (!error || (error->code != ERROR_NOT_FOUND && error->code != ERROR_UNAVAILABLE) ||
        !linker_is_starting(binding->process))
        return error;
    error_free(error);
    return binding_wait_for_start(binding);
}

static struct error *resolve(struct binding *binding)
{
    const struct watch_settings *settings = &binding->watch->settings;

    if (settings->at && !binding->has_arrived)
        return binding_resolve_arrivals(binding);
    return settings->access == ACCESS_EXECUTE ? binding_resolve_breakpoint(binding)
                                              : binding_resolve_object(binding);
}

struct error *binding_resolve(struct binding *binding)
{
    struct process *process = binding->process;
    const bool is_terse =
        binding->is_inherited || binding->watch->missing || linker_is_starting(process);

    space_skip_advice(process->space, is_terse);

    AUTO(error_free) struct error *error = resolve(binding);
    space_skip_advice(process->space, false);
    /* This failure will be read after all. */
    return error && error->code == ERROR_INVALID && is_terse ? resolve(binding) : TAKE(error);
}
