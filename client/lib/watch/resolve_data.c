/* Finds the object that a watch names, and arms it there. */
#include "client/lib/watch/resolve.h"
#include "client/lib/watch/dynamic_tls.h"
#include "client/lib/watch/frame_lifetime.h"
#include "client/lib/target/dynamic_linker.h"
#include "client/lib/target/system_wide.h"
#include "client/lib/session.h"
#include "debuginfo/elf/module.h"
#include "debuginfo/address_space/symbols.h"

#define CODE_ADVICE "code: `debugdctl break` reports who gets there"

struct error *binding_compile_condition(struct binding *binding)
{
    const char *text = binding->watch->settings.condition;
    const struct scope scope = binding_scope(binding);
    struct condition condition;

    if (!text || binding->condition)
        return NULL;
    TRY(expr_compile_condition(&scope, text, &binding->object, 0, &condition));
    binding->condition = xmemdup(&condition, sizeof condition);
    return NULL;
}

static void make_bit_mask(const struct arch *arch, const struct object *object, uint8_t *mask)
{
    for (unsigned bit = object->bit_offset; bit < object->bit_offset + object->bit_size; bit++)
        if (bit / 8 < object->size)
            mask[arch->big_endian ? object->size - 1 - bit / 8 : bit / 8] |= 1 << bit % 8;
}

/* Whether WHAT is a count of bytes from some start, and so no name of what is there. */
static bool is_raw(const char *what, const struct object *object)
{
    return name_is_address(what) || (!object->type && strpbrk(what, "+/"));
}

/* Gives raw bytes the type of the variable that is there. */
static char *name_object(const struct binding *binding, struct object *object)
{
    const char *what = binding->watch->what;
    char *name = is_raw(what, object) && !object->is_thread_local
                     ? expr_name_object(binding->process->space, object)
                     : NULL;

    /* `&counter` is watched as `counter`. */
    return name || name_is_address(what) ? name : xstrdup(what + (*what == '&'));
}

void binding_name_mapped_object(struct binding *binding)
{
    struct probe *probe = binding->probes;

    if (!binding->has_object || !probe || probe->name || probe->is_unmapped)
        return;
    space_reload(binding->process->space);
    probe->name = name_object(binding, &probe->object);
    binding->object.type = probe->object.type;
}

static bool follows_pointers(const struct binding *binding)
{
    return binding->watch->settings.follow && binding->object.pointer_count;
}

struct error *binding_add_data_probe(struct binding *binding, struct object object, pid_t tid)
{
    const struct watch_settings *settings = &binding->watch->settings;
    AUTO_FREE char *name = name_object(binding, &object);
    struct watch_request request = binding_request(binding, object.address);
    uint8_t mask[VALUE_MAX] = {0};
    struct probe *probe;

    binding->object.type = object.type;
    TRY(binding_compile_condition(binding));
    request.size = object.size;
    /* Only the stack shows whether longjmp or an exception has left the frame. */
    if (binding->frame_exit.address)
        request.stack_bytes = HIT_STACK_MAX;
    /* In a process that was running already, an unmapped address that was typed is a mistake. */
    request.awaits_mapping =
        binding->process->was_launched || follows_pointers(binding) || binding->frame_exit.address;
    request.tid = tid;
    request.thread_local = object.is_thread_local;
    request.condition = binding->condition;
    /* A store to the neighbours of a bit-field cannot be told from one that leaves it the same. */
    request.changes = settings->changes || (object.bit_size && settings->access == ACCESS_WRITE);
    if (request.changes && object.bit_size && object.size <= sizeof mask) {
        make_bit_mask(binding->process->arch, &object, mask);
        request.mask = mask;
    }
    TRY(binding_add_probe(binding, &request, &probe));
    probe->object = object;
    probe->tid = tid;
    probe->name = TAKE(name);
    return NULL;
}

struct error *binding_arm_object(struct binding *binding)
{
    TRY(binding->object.is_allocated ? copies_begin(binding)
                                     : binding_add_data_probe(binding, binding->object, 0));
    binding->has_object = true;
    /* Code that was mapped before the first probe was there is in no record. */
    if (!TAKE_AS(binding->process->was_watched, true) && !binding->process->is_held)
        space_reload(binding->process->space);
    binding_set_placed(binding);
    return NULL;
}

/* Saves unwinding for each of many watches. A stack may itself be a static array. */
static bool is_static(const struct binding *binding)
{
    const struct process *process = binding->process;
    struct loaded_module loaded;

    return space_module_at(process->space, binding->object.address, &loaded) &&
           !space_module_at(process->space, binding->frame.registers.value[process->arch->sp],
                            &loaded);
}

/* The frame that holds the object, or else one of the pointers that it follows, limits its life. */
static void find_frame_exit(struct binding *binding)
{
    const struct object *object = &binding->object;
    const bool is_variable = !strpbrk(binding->watch->what, "*>") && !object->pointer_count &&
                             !name_is_address(binding->watch->what);

    binding->frame_exit.address = 0;
    if (!binding->has_frame || object->is_thread_local || object->is_allocated)
        return;
    if (follows_pointers(binding) &&
        frames_find_exit(binding->process, &binding->frame, object->pointers[0].address, true,
                         &binding->frame_exit))
        return;
    if (is_static(binding))
        return;
    frames_find_exit(binding->process, &binding->frame, object->address, is_variable,
                     &binding->frame_exit);
}

/* A pointer may hold anything for a while, such as a marker of -1 or 0x80. */
static bool leads_nowhere(const struct binding *binding, const struct error *error)
{
    const struct object *object = &binding->object;

    return error->code == ERROR_UNAVAILABLE ||
           (follows_pointers(binding) && object->address + object->size < object->address);
}

static struct error *take_failure(struct binding *binding, struct error *failure)
{
    const struct watch_settings *settings = &binding->watch->settings;
    const struct object *object = &binding->object;

    if (!leads_nowhere(binding, failure) || linker_is_starting(binding->process))
        return binding_wait_for_library(binding, binding->watch->what, failure);

    AUTO(error_free) struct error *error = failure;
    if (follows_pointers(binding)) {
        find_frame_exit(binding);
        binding_wait(binding, error->message);
        return NULL;
    }
    if (object->pointer_count && !settings->follow)
        return error_new(error->code, "%s; --follow waits until it points somewhere%s",
                         error->message, settings->at ? "" : ", and --at LOCATION arms later");
    return TAKE(error);
}

static struct error *move_to_object(struct binding *binding)
{
    binding_disarm(binding);

    AUTO(error_free) struct error *error = binding_arm_object(binding);
    struct symbol symbol;

    if (!binding->object.pointer_count && !binding->object.is_thread_local &&
        symbols_at(binding->process->space, binding->object.address, &symbol) &&
        symbol.is_function) {
        if (error)
            return error_new(ERROR_INVALID, "%s is " CODE_ADVICE, binding->watch->what);
        if (!is_raw(binding->watch->what, &binding->object))
            SESSION_TELL(binding->process->session, notice, binding->watch, "this is " CODE_ADVICE);
    }
    if (error && follows_pointers(binding) &&
        (leads_nowhere(binding, error) || binding->watch->was_armed) &&
        error->code != ERROR_NO_SLOT) {
        binding_wait(binding, error->message);
        return NULL;
    }
    return binding_wait_if_starting(binding, TAKE(error));
}

/* Until a library is relocated, its pointers lead nowhere, and its thread-locals have no place. */
static bool waits_for_relocation(struct binding *binding)
{
    struct process *process = binding->process;
    const struct object *object = &binding->object;

    if (!process->loading_tid || binding->has_object ||
        !(object->pointer_count || object->is_thread_local || object->is_allocated) ||
        linking_tenure(process->space, object->module) != TENURE_UNLOADABLE ||
        !linker_find_relocation_hook(process, &binding->relocation.address))
        return false;
    binding->relocation.tid = process->loading_tid;
    return true;
}

struct error *binding_resolve_object(struct binding *binding)
{
    struct process *process = binding->process;
    const char *what = binding->watch->what;
    const struct scope scope = binding_scope(binding);
    const struct object before = binding->object;
    struct object *object = &binding->object;

    binding->relocation = (struct hook){0};
    if (binding->has_object && !linking_is_loaded(process->space, before.module)) {
        free(TAKE(binding->condition));
        object->pointer_count = 0;
        binding_wait(binding, LIBRARY_UNLOADED);
        return NULL;
    }
    /* The dynamic linker has loaded the program's libraries, and the bytes may be in one. */
    if (binding->awaits_mapping && !binding->reason) {
        binding_name_mapped_object(binding);
        binding->needs_linker = false;
        binding_set_placed(binding);
    }
    if (binding->has_object && !follows_pointers(binding))
        return NULL;

    *object = (struct object){0};
    if (process->session->machine)
        return machine_find(process, what, false, object) ?: move_to_object(binding);

    AUTO(error_free) struct error *error = expr_find_object(&scope, what, object);
    if (waits_for_relocation(binding))
        return NULL;
    /* Each thread has its own place for it, or none yet. */
    if (object->is_allocated && !linker_is_starting(process))
        object->address = object->pointer_count = 0;
    else if (error)
        return take_failure(binding, TAKE(error));

    /* Until the program has started, pointers are not relocated, and threads have no storage. */
    const enum tenure tenure = linking_tenure(process->space, object->module);
    if (name_may_be_shadowed(process, what, tenure) ||
        ((object->pointer_count || object->is_thread_local || object->is_allocated) &&
         linker_is_starting(process)))
        return binding_wait_for_start(binding);
    binding->needs_linker = tenure == TENURE_UNLOADABLE;
    if (binding->has_object && before.address == object->address) {
        object->type = before.type;
        return NULL;
    }
    find_frame_exit(binding);
    return move_to_object(binding);
}
