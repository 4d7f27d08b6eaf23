/* Decides whether a name that cannot be found is an error, or is worth waiting for. */
#include "client/lib/watch/pending.h"

#include <ctype.h>

#include "client/lib/target/context.h"
#include "client/lib/target/dynamic_linker.h"
#include "debuginfo/address_space/symbols.h"

bool name_is_address(const char *text)
{
    return isdigit((unsigned char)text[strspn(text, " \t")]);
}

static bool names_library(const char *text)
{
    const char *suffix = strstr(text, ".so");

    return suffix && (suffix[3] == ':' || suffix[3] == '.') && strchr(suffix, ':');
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

/* Whether the first name in `text` is missing, and is one typing error away from a name that
 * exists. */
static bool is_misspelt(struct address_space *space, const char *text, bool is_code)
{
    const char *start = text + strspn(text, "*&( \t"), *colon = strchr(start, ':');
    AUTO_FREE char *name = xstrndup(start, strcspn(start, ".-[+/() \t"));
    struct symbol symbol;

    return (!colon || colon[1] == ':') && !symbols_find_exact(space, name, &symbol) &&
           symbols_is_typo(space, name, is_code);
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
                    text == instance->watch->at_location || settings->access == ACCESS_EXECUTE))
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
    /* Keep the most useful message for the end: that of a library which was loaded for a while says
     * more than "not loaded", and one with near matches says most. */
    if (!instance->watch->missing || strstr(instance->watch->missing, LIBRARY_NOT_LOADED) ||
        strstr(error->message, "did you mean")) {
        free(instance->watch->missing);
        instance->watch->missing = TAKE(error->message);
    }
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

bool name_may_be_shadowed(struct process *process, const char *text, enum module_lifetime lifetime)
{
    return lifetime != LIFETIME_PROGRAM && !name_is_address(text) && !names_library(text) &&
           linker_is_starting(process);
}
