/* Passes a watch's hits, counts, notices and end on to the front end. */
#include "client/lib/watch/dispatch.h"

#include "client/lib/hit/hit.h"
#include "client/lib/hit/hit_source.h"
#include "client/lib/hit/stack_trim.h"
#include "client/lib/target/context.h"
#include "client/lib/target/fp_registers.h"
#include "client/lib/target/system_wide.h"
#include "client/lib/watch/goroutine.h"
#include "client/lib/watch/owner_watch.h"
#include "client/lib/watch/reconcile.h"
#include "client/lib/watch/value_watch.h"

static void tell_drops(const struct remote_watch *remote, const struct drop_counts *drops)
{
    /* The hits of an owner's word are no accesses to the watched bytes. */
    if (remote->is_companion && !remote->paused_hits)
        return;
    if (remote->watch && (drops->filtered || drops->merged || drops->lost || drops->neighbours))
        SESSION_TELL(remote->process->session, drops, remote->watch, drops);
}

/* Returns whether the hit was shown. `fp_registers` may be NULL, and so may `change`, which
 * replaces the hit's values. */
static bool report_hit(struct remote_watch *remote, const struct hit_event *record,
                       const struct fp_registers *fp_registers, const struct value_change *change)
{
    struct session *session = remote->process->session;
    struct drop_counts drops = change ? (struct drop_counts){0} : record->drops;
    const struct process *process = session->system_wide
                                        ? system_wide_find_process(session->system_wide, record)
                                        : remote->process;
    const enum hit_owner owner =
        record->flags & HIT_NEARBY ? hit_find_owner(process, record) : HIT_OWNER_OWN;
    const struct hit_source source = {.watch = remote->watch,
                                      .what = remote->watch->what,
                                      .id = remote->id,
                                      .access = remote->watch->settings.access,
                                      .engine = remote->engine,
                                      .process = remote->process,
                                      .object = &remote->object,
                                      .name = remote->name,
                                      .inline_depth = remote->inline_depth};
    const struct hit *hit =
        remote->is_void || owner == HIT_OWNER_NEIGHBOUR || (record->flags & HIT_REJECTED)
            ? NULL
            : hit_read(session->hit_reader, &source, process, owner, record, fp_registers);
    if (!session->system_wide)
        stack_trim_learn(remote->process, record);
    if (!hit && owner != HIT_OWNER_NEIGHBOUR)
        drops.filtered += 1 + record->repeats;
    tell_drops(remote, &drops);
    if (hit && change) {
        struct hit changed = *hit;

        value_change_apply(change, remote, &changed);
        SESSION_TELL(session, hit, &changed);
    } else if (hit) {
        SESSION_TELL(session, hit, hit);
    }
    return hit;
}

/* The callback of value_watch_take. */
static bool report_change(struct remote_watch *remote, const struct hit_event *record,
                          const struct value_change *change)
{
    if (!change)
        tell_drops(remote, &(struct drop_counts){.filtered = 1});
    return change && remote->watch && report_hit(remote, record, NULL, change);
}

/* `fp_registers` may be NULL. */
static void take_hit(struct remote_watch *source, const struct hit_event *record,
                     const struct fp_registers *fp_registers)
{
    struct remote_watch *remote = source->is_companion ? source->principal : source;
    bool is_shown = false;

    if (!remote)
        return;
    if (remote->instance && !instance_check_frame(remote->instance, record))
        remote->is_void = true;
    if (source->is_companion && !source->paused_hits) {
        owner_watch_take_hit(remote, record);
    } else if (remote->is_in_go && goroutine_repeats_arrival(remote, record)) {
        tell_drops(remote, &record->drops);
    } else if (remote->value && !remote->is_void) {
        tell_drops(remote, &record->drops);
        is_shown = value_watch_take(remote, record, report_change);
    } else {
        is_shown = report_hit(remote, record, fp_registers, NULL);
    }
    if (is_shown && (record->flags & HIT_STOPS))
        array_push(source->shown_hits, &record->tid);
}

/* Reports the hits that were waiting for thread `tid` to stop. With 0, reports all of them without
 * their floating-point arguments, since no stop will come any more. */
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

void dispatch_event(struct remote_watch *remote, const struct event *event)
{
    const struct watch_event *text_event = (const struct watch_event *)event;
    struct process *process = remote->process;

    /* A hit can come before EVENT_MAPPED, if a stack has grown or another thread has made the
     * mapping. */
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
    } else if (event->type == EVENT_DROPS) {
        tell_drops(remote, &text_event->drops);
    } else if (event->type == EVENT_NOTICE) {
        /* The thread-local copy of an ended thread is freed memory, so a change there is not worth
         * a notice. */
        if (remote_watch_is_orphaned(remote))
            remote_watch_remove(remote);
        else if (remote->is_companion && !remote->paused_hits)
            return;
        else if (remote->watch || (remote->is_internal && !remote->breakpoint.size))
            SESSION_TELL(process->session, notice, remote->watch, text_event->text);
        else if (remote->is_internal && remote->is_user_only && !remote->is_removed)
            SESSION_TELL(process->session, notice, NULL,
                         "a followed pointer may have changed unseen, as by the kernel: its watch "
                         "moves only when the program next writes it");
    } else if (event->type == EVENT_ENDED) {
        const bool was_removed = remote->is_removed || remote->is_companion;
        struct watch_instance *instance = remote->instance;
        const struct internal_breakpoint breakpoint = remote->breakpoint;

        take_paused_hits(remote, 0);
        if (remote->value)
            value_watch_finish(remote, report_change);
        if (remote->companion && !process->has_ended)
            remote_watch_remove(remote->companion);
        tell_drops(remote, &text_event->drops);
        remote_watch_free(remote);
        if (!was_removed)
            instances_take_remote_end(process, instance, &breakpoint, text_event->text);
    }
}

bool dispatch_stop(struct remote_watch *remote, pid_t tid)
{
    take_paused_hits(remote, tid);
    ARRAY_FOREACH (const pid_t, shown, remote->shown_hits)
        if (*shown == tid) {
            array_erase(remote->shown_hits, shown - ARRAY_DATA(pid_t, remote->shown_hits));
            return true;
        }
    return false;
}
