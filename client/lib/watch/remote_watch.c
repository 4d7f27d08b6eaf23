/* The daemon's watches, and their records. */
#include "client/lib/watch/remote_watch.h"

#include <utlist.h>

#include "client/lib/watch/watch_instance.h"
#include "client/lib/target/system_wide.h"
#include "client/lib/session.h"
#include "client/lib/hit/stack_trim.h"
#include "client/lib/target/preload_libc.h"
#include "client/lib/target/fp_registers.h"

struct error *probe_add(struct process *process, const struct watch_request *request,
                        struct watch_reply *reply, struct probe **result)
{
    struct session *session = process->session;

    if (!session->probes && session->settings.stacks.depth && !session->machine)
        connection_set_chore(session->connection, (struct chore){warm_up, process});
    process->may_get_stopped |= request->stop != HOLD_NONE;
    TRY(call_add_watch(session->connection, process->handle, request, reply));
    process->may_get_stopped |= reply->engine != ENGINE_BPF;

    struct probe *probe = *result = NEW(struct probe);
    probe->id = reply->id;
    probe->engine = reply->engine;
    probe->is_unmapped = reply->is_unmapped;
    probe->process = process;
    probe->shown_hits = ARRAY_NEW(pid_t);
    HASH_ADD(hh, session->probes, id, sizeof probe->id, probe);
    DL_APPEND(process->probes, probe);
    return NULL;
}

void probe_bind(struct probe *probe, struct binding *binding)
{
    probe->binding = binding;
    DL_APPEND2(binding->probes, probe, prev_sibling, next_sibling);
}

static void unbind(struct probe *probe)
{
    if (probe->binding)
        DL_DELETE2(probe->binding->probes, probe, prev_sibling, next_sibling);
    probe->binding = NULL;
}

void probe_make_hook(struct probe *probe, const struct hook *hook)
{
    probe->is_hook = true;
    probe->hook = *hook;
    DL_DELETE(probe->process->probes, probe);
    DL_PREPEND(probe->process->probes, probe);
}

void probe_remove(struct probe *probe)
{
    /* It fails only if the watch has ended by itself, and then its last record comes anyway. */
    if (!probe->is_removed)
        error_free(call_remove_watch(probe->process->session->connection, probe->id));
    probe->is_removed = true;
    unbind(probe);
}

void probe_free(struct probe *probe)
{
    unbind(probe);
    HASH_DEL(probe->process->session->probes, probe);
    DL_DELETE(probe->process->probes, probe);
    if (probe->watch)
        probe->watch->probes--;
    for (size_t i = 0; probe->paused_hits && i < utarray_len(probe->paused_hits); i++)
        free(ARRAY_DATA(struct hit_event *, probe->paused_hits)[i]);
    array_free(probe->paused_hits);
    array_free(probe->shown_hits);
    free(probe->name);
    free(probe);
}

struct probe *probe_find(const struct session *session, uint32_t id)
{
    struct probe *probe;

    HASH_FIND(hh, session->probes, &id, sizeof id, probe);
    return probe;
}

bool probe_is_orphaned(const struct probe *probe)
{
    enum { EXITING = 4 }; /* the kernel's PF_EXITING, set before a joiner can free the copy */
    AUTO_FREE char *stat = probe->tid ? proc_read_stat(probe->process->dir, probe->tid) : NULL;

    return probe->tid && (!stat || (stat_field(stat, STAT_FLAGS) & EXITING));
}

static void tell_tally(const struct probe *probe, const struct tally *tally)
{
    if (probe->watch && (tally->filtered || tally->merged || tally->lost || tally->neighbours))
        SESSION_TELL(probe->process->session, tally, probe->watch, tally);
}

/* The daemon keeps an old value for each process, but a child of vfork writes its parent's bytes.
 */
static void warn_vfork_parent(const struct probe *probe)
{
    const struct process *child = probe->process;
    const struct process *parent =
        child->vfork_parent ? session_find_process(child->session, child->vfork_parent) : NULL;

    for (struct probe *other = parent ? parent->probes : NULL; other; other = other->next)
        other->doubts_old |= other->watch == probe->watch && other->object.size;
}

/* `wide` may be NULL. */
static void take_hit(struct probe *probe, const struct hit_event *record,
                     const struct wide_registers *wide)
{
    struct session *session = probe->process->session;
    struct tally tally = record->tally;

    if (probe->binding && !binding_admits(probe->binding, record))
        probe->is_void = true;

    const struct process *process =
        session->machine ? machine_find_culprit(session->machine, record) : probe->process;
    const enum aim aim = record->flags & HIT_NEARBY ? hit_find_aim(process, record) : AIM_OWN;
    const struct hit *hit = probe->is_void || aim == AIM_NEIGHBOUR || (record->flags & HIT_REJECTED)
                                ? NULL
                                : hit_read(session->hit_reader, probe, process, aim, record, wide);
    if (!session->machine)
        trim_learn(probe->process, record);
    probe->doubts_old = false;
    warn_vfork_parent(probe);
    tally.filtered += !hit && aim != AIM_NEIGHBOUR;
    tell_tally(probe, &tally);
    if (!hit)
        return;
    if (record->flags & HIT_STOPS)
        array_push(probe->shown_hits, &record->tid);
    SESSION_TELL(session, hit, hit);
}

/* Those of one thread that has stopped, or with 0 all, whose stops will never come. */
static void take_paused_hits(struct probe *probe, pid_t tid)
{
    AUTO(wide_thread_done) struct wide_thread thread = {probe->process, .tid = tid};
    const struct wide_registers wide = wide_thread_registers(&thread);

    for (size_t i = 0; probe->paused_hits && i < utarray_len(probe->paused_hits);) {
        struct hit_event *record = ARRAY_DATA(struct hit_event *, probe->paused_hits)[i];

        if (tid && record->tid != tid) {
            i++;
            continue;
        }
        array_erase(probe->paused_hits, i);
        if (probe->watch)
            take_hit(probe, record, tid ? &wide : NULL);
        free(record);
    }
}

void probe_take_event(struct probe *probe, const struct event *event)
{
    const struct watch_event *news = (const struct watch_event *)event;
    struct process *process = probe->process;

    /* A hit can come first, where a stack has grown or another thread has made the mapping. */
    if (event->type == EVENT_MAPPED || event->type == EVENT_HIT)
        probe->is_unmapped = false;
    if (probe->binding && (event->type == EVENT_MAPPED ||
                           (event->type == EVENT_HIT && probe->binding->state == WATCH_PENDING)))
        binding_take_mapping(probe->binding, event->type == EVENT_HIT);
    if (event->type == EVENT_HIT) {
        const struct hit_event *record = (const struct hit_event *)event;

        if (probe->paused_hits && (record->flags & HIT_STOPS))
            array_push(probe->paused_hits, &(void *){xmemdup(event, event->size)});
        else if (probe->watch)
            take_hit(probe, record, NULL);
    } else if (event->type == EVENT_TALLY) {
        tell_tally(probe, &news->tally);
    } else if (event->type == EVENT_NOTICE) {
        /* What becomes of an ended thread's bytes is no news. */
        if (probe_is_orphaned(probe))
            probe_remove(probe);
        else if (probe->watch || (probe->is_hook && !probe->hook.size))
            SESSION_TELL(process->session, notice, probe->watch, news->text);
    } else if (event->type == EVENT_ENDED) {
        const bool was_asked = probe->is_removed;
        struct binding *binding = probe->binding;
        const struct hook hook = probe->hook;

        take_paused_hits(probe, 0);
        tell_tally(probe, &news->tally);
        probe_free(probe);
        if (!was_asked)
            bindings_take_loss(process, binding, &hook, news->text);
    }
}

bool probe_take_stop(struct probe *probe, pid_t tid)
{
    take_paused_hits(probe, tid);
    ARRAY_FOREACH (const pid_t, shown, probe->shown_hits)
        if (*shown == tid) {
            array_erase(probe->shown_hits, shown - ARRAY_DATA(pid_t, probe->shown_hits));
            return true;
        }
    return false;
}
