/* The daemon's watches, and their records. */
#include "client/lib/watch/remote_watch.h"

#include <utlist.h>

#include "client/lib/hit/stack_trim.h"
#include "client/lib/session.h"
#include "client/lib/target/fp_registers.h"
#include "client/lib/target/preload_libc.h"
#include "client/lib/target/system_wide.h"
#include "client/lib/watch/watch_instance.h"

struct error *remote_watch_add(struct process *process, const struct watch_request *request,
                               struct watch_reply *reply, struct remote_watch **result)
{
    struct session *session = process->session;

    if (!session->remote_watches && session->settings.stacks.depth && !session->system_wide)
        rpc_client_set_idle_task(session->rpc, (struct idle_task){preload_libc, process});
    process->may_get_stopped |= request->stop != HOLD_NONE;
    TRY(rpc_add_watch(session->rpc, process->handle, request, reply));
    process->may_get_stopped |= reply->engine != ENGINE_BPF;

    struct remote_watch *remote = *result = NEW(struct remote_watch);
    remote->id = reply->id;
    remote->engine = reply->engine;
    remote->is_unmapped = reply->is_unmapped;
    remote->process = process;
    remote->shown_hits = ARRAY_NEW(pid_t);
    HASH_ADD(hh, session->remote_watches, id, sizeof remote->id, remote);
    DL_APPEND(process->remote_watches, remote);
    return NULL;
}

void remote_watch_bind(struct remote_watch *remote, struct watch_instance *instance)
{
    remote->instance = instance;
    DL_APPEND2(instance->remote_watches, remote, prev_sibling, next_sibling);
}

static void unbind(struct remote_watch *remote)
{
    if (remote->instance)
        DL_DELETE2(remote->instance->remote_watches, remote, prev_sibling, next_sibling);
    remote->instance = NULL;
}

void remote_watch_make_internal(struct remote_watch *remote,
                                const struct internal_breakpoint *breakpoint)
{
    remote->is_internal = true;
    remote->breakpoint = *breakpoint;
    DL_DELETE(remote->process->remote_watches, remote);
    DL_PREPEND(remote->process->remote_watches, remote);
}

void remote_watch_remove(struct remote_watch *remote)
{
    /* It fails only if the watch has ended by itself, and then its last record comes anyway. */
    if (!remote->is_removed)
        error_free(rpc_remove_watch(remote->process->session->rpc, remote->id));
    remote->is_removed = true;
    unbind(remote);
}

void remote_watch_free(struct remote_watch *remote)
{
    unbind(remote);
    HASH_DEL(remote->process->session->remote_watches, remote);
    DL_DELETE(remote->process->remote_watches, remote);
    if (remote->watch)
        remote->watch->remote_watches--;
    for (size_t i = 0; remote->paused_hits && i < utarray_len(remote->paused_hits); i++)
        free(ARRAY_DATA(struct hit_event *, remote->paused_hits)[i]);
    array_free(remote->paused_hits);
    array_free(remote->shown_hits);
    free(remote->name);
    free(remote);
}

struct remote_watch *remote_watch_find(const struct session *session, uint32_t id)
{
    struct remote_watch *remote;

    HASH_FIND(hh, session->remote_watches, &id, sizeof id, remote);
    return remote;
}

bool remote_watch_is_orphaned(const struct remote_watch *remote)
{
    enum { EXITING = 4 }; /* the kernel's PF_EXITING, set before a joiner can free the copy */
    AUTO_FREE char *stat = remote->tid ? proc_read_stat(remote->process->dir, remote->tid) : NULL;

    return remote->tid && (!stat || (stat_field(stat, STAT_FLAGS) & EXITING));
}

static void tell_tally(const struct remote_watch *remote, const struct tally *tally)
{
    if (remote->watch && (tally->filtered || tally->merged || tally->lost || tally->neighbours))
        SESSION_TELL(remote->process->session, tally, remote->watch, tally);
}

/* The daemon keeps an old value for each process, but a child of vfork writes its parent's bytes.
 */
static void warn_vfork_parent(const struct remote_watch *remote)
{
    const struct process *child = remote->process;
    const struct process *parent =
        child->vfork_parent ? session_find_process(child->session, child->vfork_parent) : NULL;

    for (struct remote_watch *other = parent ? parent->remote_watches : NULL; other;
         other = other->next)
        other->is_old_stale |= other->watch == remote->watch && other->object.size;
}

/* `fp_registers` may be NULL. */
static void take_hit(struct remote_watch *remote, const struct hit_event *record,
                     const struct fp_registers *fp_registers)
{
    struct session *session = remote->process->session;
    struct tally tally = record->tally;

    if (remote->instance && !instance_check_frame(remote->instance, record))
        remote->is_void = true;

    const struct process *process = session->system_wide
                                        ? system_wide_find_process(session->system_wide, record)
                                        : remote->process;
    const enum hit_owner owner =
        record->flags & HIT_NEARBY ? hit_find_owner(process, record) : HIT_OWNER_OWN;
    const struct hit *hit =
        remote->is_void || owner == HIT_OWNER_NEIGHBOUR || (record->flags & HIT_REJECTED)
            ? NULL
            : hit_read(session->hit_reader, remote, process, owner, record, fp_registers);
    if (!session->system_wide)
        stack_trim_learn(remote->process, record);
    remote->is_old_stale = false;
    warn_vfork_parent(remote);
    tally.filtered += !hit && owner != HIT_OWNER_NEIGHBOUR;
    tell_tally(remote, &tally);
    if (!hit)
        return;
    if (record->flags & HIT_STOPS)
        array_push(remote->shown_hits, &record->tid);
    SESSION_TELL(session, hit, hit);
}

/* Those of one thread that has stopped, or with 0 all, whose stops will never come. */
static void take_paused_hits(struct remote_watch *remote, pid_t tid)
{
    AUTO(fp_thread_done) struct fp_thread thread = {remote->process, .tid = tid};
    const struct fp_registers fp_registers = fp_thread_registers(&thread);

    for (size_t i = 0; remote->paused_hits && i < utarray_len(remote->paused_hits);) {
        struct hit_event *record = ARRAY_DATA(struct hit_event *, remote->paused_hits)[i];

        if (tid && record->tid != tid) {
            i++;
            continue;
        }
        array_erase(remote->paused_hits, i);
        if (remote->watch)
            take_hit(remote, record, tid ? &fp_registers : NULL);
        free(record);
    }
}

void remote_watch_take_event(struct remote_watch *remote, const struct event *event)
{
    const struct watch_event *text_event = (const struct watch_event *)event;
    struct process *process = remote->process;

    /* A hit can come first, where a stack has grown or another thread has made the mapping. */
    if (event->type == EVENT_MAPPED || event->type == EVENT_HIT)
        remote->is_unmapped = false;
    if (remote->instance &&
        (event->type == EVENT_MAPPED ||
         (event->type == EVENT_HIT && remote->instance->state == WATCH_PENDING)))
        instance_take_mapping(remote->instance, event->type == EVENT_HIT);
    if (event->type == EVENT_HIT) {
        const struct hit_event *record = (const struct hit_event *)event;

        if (remote->paused_hits && (record->flags & HIT_STOPS))
            array_push(remote->paused_hits, &(void *){xmemdup(event, event->size)});
        else if (remote->watch)
            take_hit(remote, record, NULL);
    } else if (event->type == EVENT_TALLY) {
        tell_tally(remote, &text_event->tally);
    } else if (event->type == EVENT_NOTICE) {
        /* What becomes of an ended thread's bytes is no news. */
        if (remote_watch_is_orphaned(remote))
            remote_watch_remove(remote);
        else if (remote->watch || (remote->is_internal && !remote->breakpoint.size))
            SESSION_TELL(process->session, notice, remote->watch, text_event->text);
    } else if (event->type == EVENT_ENDED) {
        const bool was_removed = remote->is_removed;
        struct watch_instance *instance = remote->instance;
        const struct internal_breakpoint breakpoint = remote->breakpoint;

        take_paused_hits(remote, 0);
        tell_tally(remote, &text_event->tally);
        remote_watch_free(remote);
        if (!was_removed)
            instances_take_remote_end(process, instance, &breakpoint, text_event->text);
    }
}

bool remote_watch_take_stop(struct remote_watch *remote, pid_t tid)
{
    take_paused_hits(remote, tid);
    ARRAY_FOREACH (const pid_t, shown, remote->shown_hits)
        if (*shown == tid) {
            array_erase(remote->shown_hits, shown - ARRAY_DATA(pid_t, remote->shown_hits));
            return true;
        }
    return false;
}
