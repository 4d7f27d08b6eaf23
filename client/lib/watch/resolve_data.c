/* Looks up the object that a watch names, arms it there, and moves it when its pointers change. */
#include "client/lib/watch/resolve_data.h"

#include "client/lib/target/context.h"
#include "client/lib/target/dynamic_linker.h"
#include "client/lib/target/system_wide.h"
#include "client/lib/watch/data_watch.h"
#include "client/lib/watch/dynamic_tls.h"
#include "client/lib/watch/frame_lifetime.h"
#include "client/lib/watch/goroutine.h"
#include "client/lib/watch/pending.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/elf/module.h"

#define CODE_ADVICE "code: `debugdctl break` reports who gets there"

struct error *instance_arm_object(struct watch_instance *instance)
{
    TRY(instance->object.is_allocated ? dynamic_tls_begin(instance)
                                      : instance_add_data_watch(instance, instance->object, 0));
    instance->has_object = true;
    /* The daemon reports new code only from the first watch on, so read what was mapped before
     * that. */
    if (!TAKE_AS(instance->process->was_watched, true) && !instance->process->is_stopped)
        address_space_reload(instance->process->space);
    instance_set_placed(instance);
    return NULL;
}

/* Whether the object lies in a module, which saves unwinding for each of many watches. That proves
 * nothing if the stack is itself a static array. */
static bool is_static(const struct watch_instance *instance)
{
    const struct process *process = instance->process;
    struct loaded_module loaded;

    return address_space_module_at(process->space, instance->object.address, &loaded) &&
           !address_space_module_at(process->space,
                                    instance->frame.registers.value[process->arch->sp], &loaded);
}

/* The watch ends with the frame that holds the first pointer that it follows, or else its
 * object. */
static void find_frame_exit(struct watch_instance *instance)
{
    const struct object *object = &instance->object;
    const bool is_variable = !strpbrk(instance->watch->what, "*>") && !object->pointer_count &&
                             !name_is_address(instance->watch->what);

    instance->frame_exit.address = 0;
    if (!instance->has_frame || object->is_thread_local || object->is_allocated)
        return;
    if ((instance_follows_pointers(instance) &&
         frame_find_exit(instance->process, &instance->frame, object->pointers[0].address, true,
                         &instance->frame_exit)) ||
        (!is_static(instance) &&
         frame_find_exit(instance->process, &instance->frame, object->address, is_variable,
                         &instance->frame_exit)))
        goroutine_find_stack(instance);
}

/* Whether the error comes from a pointer that leads to no memory. A followed pointer may hold
 * anything for a while, such as a marker of -1 or 0x80. */
static bool leads_nowhere(const struct watch_instance *instance, const struct error *error)
{
    const struct object *object = &instance->object;

    return error->code == ERROR_UNAVAILABLE || (instance_follows_pointers(instance) &&
                                                object->address + object->size < object->address);
}

static struct error *take_failure(struct watch_instance *instance, struct error *failure)
{
    const struct watch_settings *settings = &instance->watch->settings;
    const struct object *object = &instance->object;

    if (!leads_nowhere(instance, failure) || linker_is_starting(instance->process))
        return instance_wait_for_library(instance, instance->watch->what, failure);

    AUTO(error_free) struct error *error = failure;
    if (instance_follows_pointers(instance)) {
        find_frame_exit(instance);
        instance_wait(instance, error->message);
        return NULL;
    }
    if (object->pointer_count && !settings->follow)
        return error_new(error->code, "%s; --follow waits until it points somewhere%s",
                         error->message, settings->at ? "" : ", and --at LOCATION arms later");
    return TAKE(error);
}

static struct error *move_to_object(struct watch_instance *instance)
{
    instance_disarm(instance);

    AUTO(error_free) struct error *error = instance_arm_object(instance);
    struct symbol symbol;

    if (!instance->object.pointer_count && !instance->object.is_thread_local &&
        symbols_at(instance->process->space, instance->object.address, &symbol) &&
        symbol.is_function) {
        if (error)
            return error_new(ERROR_INVALID, "%s is " CODE_ADVICE, instance->watch->what);
        if (!name_is_raw(instance->watch->what, &instance->object))
            SESSION_TELL(instance->process->session, notice, instance->watch,
                         "this is " CODE_ADVICE);
    }
    if (error && instance_follows_pointers(instance) &&
        (leads_nowhere(instance, error) || instance->watch->was_armed) &&
        error->code != ERROR_NO_SLOT) {
        instance_wait(instance, error->message);
        return NULL;
    }
    return instance_wait_if_starting(instance, TAKE(error));
}

/* Until a library is relocated, its pointers are invalid and its thread-locals have no offset. If
 * the object depends on either, this sets `relocation` and returns true. */
static bool waits_for_relocation(struct watch_instance *instance)
{
    struct process *process = instance->process;
    const struct object *object = &instance->object;

    if (!process->loading_tid || instance->has_object ||
        !(object->pointer_count || object->is_thread_local || object->is_allocated) ||
        module_lifetime_of(process->space, object->module) != LIFETIME_UNLOADABLE ||
        !linker_find_relocation_breakpoint(process, &instance->relocation.address))
        return false;
    instance->relocation.tid = process->loading_tid;
    return true;
}

struct error *instance_resolve_object(struct watch_instance *instance)
{
    struct process *process = instance->process;
    const char *what = instance->watch->what;
    const struct scope scope = instance_scope(instance);
    const struct object before = instance->object;
    struct object *object = &instance->object;

    instance->relocation = (struct internal_breakpoint){0};
    if (instance->has_object && !module_is_loaded(process->space, before.module)) {
        free(TAKE(instance->condition));
        object->pointer_count = 0;
        instance_wait(instance, LIBRARY_UNLOADED);
        return NULL;
    }
    /* The dynamic linker has loaded the program's libraries, and the bytes may be in one. */
    if (instance->awaits_mapping && !instance->reason) {
        instance_name_mapped_object(instance);
        instance->needs_linker = false;
        instance_set_placed(instance);
    }
    if (instance->has_object && !instance_follows_pointers(instance))
        return NULL;

    *object = (struct object){0};
    if (process->session->system_wide)
        return system_wide_find(process, what, false, object) ?: move_to_object(instance);

    AUTO(error_free) struct error *error = expr_find_object(&scope, what, object);
    if (waits_for_relocation(instance))
        return NULL;
    /* Each thread has its own copy, or none yet, so there is no one address. */
    if (object->is_allocated && !linker_is_starting(process))
        object->address = object->pointer_count = 0;
    else if (error)
        return take_failure(instance, TAKE(error));

    /* Until the program has started, pointers are not relocated, and threads have no storage. */
    const enum module_lifetime lifetime = module_lifetime_of(process->space, object->module);
    if (name_may_be_shadowed(process, what, lifetime) ||
        ((object->pointer_count || object->is_thread_local || object->is_allocated) &&
         linker_is_starting(process)))
        return instance_wait_for_start(instance);
    instance->needs_linker = lifetime == LIFETIME_UNLOADABLE;
    if (instance->has_object && before.address == object->address) {
        object->type = before.type;
        return NULL;
    }
    find_frame_exit(instance);
    return move_to_object(instance);
}
