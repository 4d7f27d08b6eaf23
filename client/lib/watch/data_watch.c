/* Builds the request for a watch on data, and names the bytes for its hits. */
#include "client/lib/watch/data_watch.h"

#include "client/lib/target/context.h"
#include "client/lib/watch/owner_watch.h"
#include "client/lib/watch/pending.h"
#include "client/lib/watch/value_watch.h"
#include "debuginfo/types/value.h"

struct error *instance_compile_condition(struct watch_instance *instance)
{
    const char *text = instance->watch->settings.condition;
    const struct scope scope = instance_scope(instance);
    struct condition condition;

    if (!text || instance->condition)
        return NULL;
    TRY(expr_compile_condition(&scope, text, &instance->object, 0, &condition));
    instance->condition = xmemdup(&condition, sizeof condition);
    return NULL;
}

static void make_bit_mask(const struct arch *arch, const struct object *object, uint8_t *mask)
{
    for (unsigned bit = object->bit_offset; bit < object->bit_offset + object->bit_size; bit++)
        if (bit / 8 < object->size)
            mask[arch->big_endian ? object->size - 1 - bit / 8 : bit / 8] |= 1 << bit % 8;
}

bool name_is_raw(const char *what, const struct object *object)
{
    return name_is_address(what) || (!object->type && !object->viewed && strpbrk(what, "+/"));
}

/* Returns the name to show in hits, or NULL, for the caller to free. Raw bytes get the name and the
 * type of the variable that is there. */
static char *name_object(const struct watch_instance *instance, struct object *object)
{
    const char *what = instance->watch->what;
    char *name = name_is_raw(what, object) && !object->is_thread_local
                     ? expr_name_object(instance->process->space, object)
                     : NULL;

    /* `&counter` is watched as `counter`. */
    return name || name_is_address(what) ? name : xstrdup(what + (*what == '&'));
}

void instance_name_mapped_object(struct watch_instance *instance)
{
    struct remote_watch *remote = instance->remote_watches;

    if (!instance->has_object || !remote || remote->name || remote->is_unmapped)
        return;
    address_space_reload(instance->process->space);
    remote->name = name_object(instance, &remote->object);
    instance->object.type = remote->object.type;
}

bool instance_follows_pointers(const struct watch_instance *instance)
{
    return instance->watch->settings.follow && instance->object.pointer_count;
}

/* A watch that the user has asked for gets the slots that watches on owners have taken. */
static struct error *add_before_owner_watches(struct watch_instance *instance,
                                              const struct watch_request *request,
                                              struct remote_watch **remote)
{
    struct watch_request in_slots = *request;

    in_slots.may_use_pages = false;
    if (request->size <= VALUE_MAX && owner_watches_exist(instance->process)) {
        AUTO(error_free)
        struct error *error = instance_add_remote_watch(instance, &in_slots, remote);

        if (!error || error->code != ERROR_NO_SLOT)
            return TAKE(error);
        owner_watches_remove(instance->process);
    }
    return instance_add_remote_watch(instance, request, remote);
}

static struct error *add_data_watch(struct watch_instance *instance, struct object object,
                                    pid_t tid)
{
    const struct watch_settings *settings = &instance->watch->settings;
    const bool has_view = object.view != VIEW_BYTES;
    AUTO_FREE char *name = name_object(instance, &object);
    struct watch_request request = instance_request(instance, object.address);
    uint8_t mask[VALUE_MAX] = {0};
    struct remote_watch *remote;

    instance->object.type = object.type;
    TRY(instance_compile_condition(instance));
    request.size = object.size;
    /* A hit needs its whole stack, to show whether longjmp or an exception has left the frame. */
    if (instance->frame_exit.address)
        request.stack_bytes = HIT_STACK_MAX;
    /* In a process that was running already, a typed address that is not mapped is a mistake. */
    request.awaits_mapping = instance->process->was_launched ||
                             instance_follows_pointers(instance) || instance->frame_exit.address;
    request.folds = settings->folds && !has_view;
    request.unfolded_last = settings->unfolded_last;
    request.owner = tid;
    request.thread_local = object.is_thread_local;
    request.condition = instance->condition;
    /* A store to a bit-field's neighbour looks the same as a store that leaves the bit-field
     * unchanged, so only changes are reported. */
    request.changes = settings->changes || (object.bit_size && settings->access == ACCESS_WRITE);
    if (request.changes && object.bit_size && object.size <= sizeof mask) {
        make_bit_mask(instance->process->arch, &object, mask);
        request.mask = mask;
    }
    if (has_view)
        TRY(value_watch_prepare(instance, &object, &request));
    TRY(add_before_owner_watches(instance, &request, &remote));
    remote->object = object;
    remote->tid = tid;
    remote->name = TAKE(name);
    if (has_view)
        value_watch_begin(remote, &request);
    else
        owner_watch_begin(remote);
    return NULL;
}

/* Replaces the watch on a string's text with one on the string's own bytes. */
static struct error *add_for_own_bytes(struct watch_instance *instance, pid_t tid)
{
    struct object *object = &instance->object;

    object->address -= TAKE_AS(object->view_offset, 0);
    object->type = TAKE(object->viewed);
    object->size = type_size(object->type);
    object->view = VIEW_BYTES;
    free(TAKE(instance->condition));
    return add_data_watch(instance, *object, tid);
}

struct error *instance_add_data_watch(struct watch_instance *instance, struct object object,
                                      pid_t tid)
{
    if (object.view == VIEW_TEXT && instance->watch->settings.access != ACCESS_WRITE)
        return add_for_own_bytes(instance, tid);

    /* Threads cannot be paused while another debugger traces the process. */
    AUTO(error_free) struct error *error = add_data_watch(instance, object, tid);
    if (!error || object.view != VIEW_TEXT ||
        (error->code != ERROR_DENIED && error->code != ERROR_UNSUPPORTED))
        return TAKE(error);
    TRY(add_for_own_bytes(instance, tid));
    error = error_wrap(TAKE(error), "its text cannot be read at each write");
    SESSION_TELL(instance->process->session, notice, instance->watch, error->message);
    return NULL;
}
