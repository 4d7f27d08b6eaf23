/* The states that a binding goes through, and what all ways of arming it share. */
#include "client/lib/watch/resolve.h"

#include <ctype.h>
#include <inttypes.h>

#include "client/lib/session.h"
#include "client/lib/target/dynamic_linker.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/elf/module.h"

struct scope instance_scope(const struct watch_instance *instance)
{
    return (struct scope){.space = instance->process->space,
                          .memory = &instance->process->memory,
                          .registers = instance->has_frame ? &instance->frame.registers : NULL,
                          .is_return_address = instance->frame.is_return_address,
                          .inline_depth = instance->frame.inline_depth};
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

void instance_set_state(struct watch_instance *instance, enum watch_state state, const char *reason)
{
    /* The near matches of a missing name change with every library, and are no news. */
    if (state != instance->state || !reason != !instance->reason ||
        (reason && !instance->is_name_missing && !instance->watch->was_armed &&
         strcmp(reason, instance->reason) != 0))
        instance->is_reported = false;
    instance->state = state;
    instance->is_name_missing = instance->awaits_mapping = false;
    free(instance->reason);
    instance->reason = reason ? xstrdup(reason) : NULL;
}

void instance_set_armed(struct watch_instance *instance)
{
    instance->has_moved =
        instance->state == WATCH_ARMED && (instance->is_reported || instance->has_moved);
    instance_set_state(instance, WATCH_ARMED, NULL);
    instance->is_reported = false;
    instance->watch->was_armed = true;
}

void instance_set_placed(struct watch_instance *instance)
{
    const struct remote_watch *remote = instance->remote_watches;

    if (!remote || !remote->is_unmapped) {
        instance_set_armed(instance);
        return;
    }

    const bool is_starting =
        instance->process->interpreter && linker_is_starting(instance->process);
    AUTO_FREE char *reason =
        xasprintf("nothing is mapped at %#" PRIx64 " yet", remote->object.address);

    instance_set_state(instance, WATCH_PENDING, is_starting ? NULL : reason);
    instance->awaits_mapping = true;
    instance->needs_linker |= is_starting;
}

void instance_report_state(struct watch_instance *instance)
{
    struct process *process = instance->process;
    AUTO(array_free) UT_array *addresses = ARRAY_NEW(uint64_t);
    struct watch_change change = {.watch = instance->watch,
                                  .process = process,
                                  .state = instance->state,
                                  .reason = instance->reason,
                                  .is_name_missing = instance->is_name_missing,
                                  .awaits_mapping = instance->awaits_mapping,
                                  .object = instance->has_object ? &instance->object : NULL,
                                  .reply = &instance->reply};

    for (const struct remote_watch *remote = instance->remote_watches; remote;
         remote = remote->next_sibling) {
        array_push(addresses, &remote->object.address);
        change.name = remote->name;
        change.pauses |= remote->only_pauses;
    }
    if (instance->has_object && instance->object.is_allocated) {
        utarray_clear(addresses);
        array_push(addresses, &(uint64_t){0});
        change.name = instance->watch->what;
        instance->reply.threads = (int)proc_number(process->dir, "status", "Threads", 1);
    }
    if (change.object &&
        module_lifetime_of(process->space, change.object->module) != LIFETIME_PROGRAM)
        change.library = module_path(change.object->module);
    change.addresses = ARRAY_DATA(uint64_t, addresses);
    change.address_count = utarray_len(addresses);
    if (instance->state == WATCH_ARMED && instance->has_moved)
        change.state = WATCH_MOVED;
    instance->is_reported = true;
    SESSION_TELL(process->session, change, &change);
}

void instance_disarm(struct watch_instance *instance)
{
    while (instance->remote_watches)
        remote_watch_remove(instance->remote_watches);
    instance->has_object = instance->needs_thread_scan = false;
    utarray_clear(instance->allocations);
}

void instance_wait(struct watch_instance *instance, const char *reason)
{
    instance_disarm(instance);
    utarray_clear(instance->arrivals);
    instance_set_state(instance, WATCH_PENDING, reason);
}

struct error *instance_wait_for_start(struct watch_instance *instance)
{
    instance->needs_linker = true;
    instance->object.pointer_count = 0;
    instance_wait(instance, NULL);
    return NULL;
}

/* Whether `text` starts from a name that is missing, and all but spelt as one that is there. */
static bool is_misspelt(struct address_space *space, const char *text, bool is_code)
{
    const char *start = text + strspn(text, "*&( \t"), *colon = strchr(start, ':');
    AUTO_FREE char *name = xstrndup(start, strcspn(start, ".-[+/() \t"));
    struct symbol symbol;

    return (!colon || colon[1] == ':') && !symbols_find_exact(space, name, &symbol) &&
           symbols_is_slip(space, name, is_code);
}

struct error *instance_wait_for_library(struct watch_instance *instance, const char *text,
                                        struct error *failure)
{
    AUTO(error_free) struct error *error = failure;
    const struct watch_settings *settings = &instance->watch->settings;
    struct process *process = instance->process;

    if (error->code != ERROR_INVALID && linker_is_starting(process))
        return instance_wait_for_start(instance);
    if (error->code != ERROR_NOT_FOUND)
        return TAKE(error);

    instance->is_name_missing = true;
    instance->needs_linker =
        settings->always_pending || names_library(text) || modules_may_dlopen(process->space);
    if (!instance->needs_linker && !process->session->settings.follow_forks)
        return TAKE(error);
    if (!settings->always_pending && !process->session->settings.follow_forks &&
        !instance->watch->missing && !instance->watch->was_armed &&
        is_misspelt(process->space, text,
                    text == settings->at || settings->access == ACCESS_EXECUTE))
        return error_new(
            error->code,
            "%s\nFor a library that is loaded later, put its name first: libNAME.so:%s",
            error->message, text);
    instance->object.pointer_count = 0;
    if (instance->state == WATCH_ARMED) {
        instance_wait(instance, LIBRARY_UNLOADED);
        return NULL;
    }
    instance_wait(instance, error->message);
    instance->is_name_missing = true;
    /* A library that was there only for a while has told more than its absence does. */
    if (!instance->watch->missing || strstr(instance->watch->missing, LIBRARY_NOT_LOADED) ||
        strstr(error->message, "did you mean")) {
        free(instance->watch->missing);
        instance->watch->missing = TAKE(error->message);
    }
    return NULL;
}

bool name_may_be_shadowed(struct process *process, const char *text, enum module_lifetime lifetime)
{
    return lifetime != LIFETIME_PROGRAM && !name_is_address(text) && !names_library(text) &&
           linker_is_starting(process);
}

struct watch_request instance_request(const struct watch_instance *instance, uint64_t address)
{
    const struct watch_settings *settings = &instance->watch->settings;

    return (struct watch_request){
        .address = address,
        .access = settings->access,
        .engine = settings->engine,
        .may_use_pages = instance->process->allows_pages,
        .placement = settings->placement,
        .stack_bytes = stack_bytes_needed(&instance->process->session->settings.stacks,
                                          settings->access == ACCESS_EXECUTE),
        .stop = settings->stop,
        .nearby = true,
        .label = instance->watch->what,
    };
}

struct error *instance_add_remote_watch(struct watch_instance *instance,
                                        const struct watch_request *request,
                                        struct remote_watch **result)
{
    TRY(error_wrap(remote_watch_add(instance->process, request, &instance->reply, result),
                   "cannot %s %s", request->access == ACCESS_EXECUTE ? "break at" : "watch",
                   instance->watch->what));

    struct remote_watch *remote = *result;
    remote->watch = instance->watch;
    remote_watch_bind(remote, instance);
    remote->object.address = request->address;
    instance->watch->remote_watches++;
    return NULL;
}

struct error *instance_wait_if_starting(struct watch_instance *instance, struct error *error)
{
    if (!error || (error->code != ERROR_NOT_FOUND && error->code != ERROR_UNAVAILABLE) ||
        !linker_is_starting(instance->process))
        return error;
    error_free(error);
    return instance_wait_for_start(instance);
}

static struct error *resolve(struct watch_instance *instance)
{
    const struct watch_settings *settings = &instance->watch->settings;

    if (settings->at && !instance->has_arrived)
        return instance_resolve_arrivals(instance);
    return settings->access == ACCESS_EXECUTE ? instance_resolve_breakpoint(instance)
                                              : instance_resolve_object(instance);
}

struct error *instance_resolve(struct watch_instance *instance)
{
    struct process *process = instance->process;
    const bool is_terse =
        instance->is_inherited || instance->watch->missing || linker_is_starting(process);

    address_space_skip_advice(process->space, is_terse);

    AUTO(error_free) struct error *error = resolve(instance);
    address_space_skip_advice(process->space, false);
    /* This failure will be read after all. */
    return error && error->code == ERROR_INVALID && is_terse ? resolve(instance) : TAKE(error);
}
