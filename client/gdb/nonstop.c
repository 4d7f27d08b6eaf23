/* Implements "Remote Protocol Support for Non-Stop Mode" of the GDB manual. The daemon stops the
 * whole process at each event, so the other threads are resumed at once. */
#include "client/gdb/nonstop.h"

#include <utlist.h>

#include "client/gdb/console.h"
#include "client/gdb/signal_numbers.h"
#include "client/gdb/stops.h"
#include "client/gdb/vcont.h"

/* The debugger fetches all queued stops in one round. A stop that is queued during a round is known
 * to it from the next round on. This value marks a stop that it knows already. */
enum { KNOWN_ALREADY = 0 };

static struct thread_stop *mark_stopped(struct inferior *inferior, pid_t tid, uint64_t known_from)
{
    struct thread_stop *thread_stop = inferior_thread_stop_of(inferior, tid);

    if (!thread_stop) {
        thread_stop = NEW(struct thread_stop);
        thread_stop->tid = tid;
        HASH_ADD_INT(inferior->thread_stops, tid, thread_stop);
    }
    thread_stop->known_from = known_from;
    return thread_stop;
}

static void mark_all_stopped(struct inferior *inferior, uint64_t known_from)
{
    const UT_array *threads = inferior_threads(inferior);

    ARRAY_FOREACH (const struct thread_name, thread, threads)
        mark_stopped(inferior, thread->tid, known_from);
    inferior->is_awaited = false;
}

void nonstop_stop_all(struct inferior *inferior)
{
    mark_all_stopped(inferior, KNOWN_ALREADY);
}

static void enqueue(struct server *server, pid_t pid, const UT_string *reply)
{
    struct queued_stop *stop = NEW(struct queued_stop);

    *stop = (struct queued_stop){pid, .reply = xstrdup(utstring_body(reply))};
    DL_APPEND(server->queued_stops, stop);
}

/* Marks the thread as stopped, and queues its stop reply. The last argument is the watchpoint that
 * it triggered, or NULL. */
static void stop_thread(struct server *server, struct inferior *inferior, pid_t tid,
                        int remote_signal, const struct z_point *triggered)
{
    struct thread_stop *stopped = mark_stopped(inferior, tid, server->debugger.round + 1);
    AUTO_TEXT(reply);

    put_thread_stop(server, &reply, inferior, tid, remote_signal);
    if (triggered)
        stopped->early_watch = put_watch_reason(server, &reply, inferior, tid, triggered);
    enqueue(server, inferior->pid, &reply);
}

static void enqueue_pending_stop(struct server *server, struct inferior *inferior)
{
    const struct stop_event stop = inferior->stop;
    const uint64_t next_round = server->debugger.round + 1;

    inferior->has_pending_stop = false;
    /* Do not report a stop that only means that the last running thread has ended, or a hit of a
     * breakpoint that has since been removed. */
    if (stop.reason == STOPPED_BY_REQUEST || stops_is_stale(inferior))
        return;
    const bool has_forked = stop.reason == STOPPED_AT_FORK || stop.reason == STOPPED_AT_VFORK;
    struct inferior *child = has_forked ? server_find(server, (pid_t)stop.detail) : NULL;
    const pid_t pid = inferior->pid;
    stops_describe(server, inferior);
    enqueue(server, pid, &server->last_stop);
    if (child)
        mark_all_stopped(child, next_round);
    if (stop.reason != STOPPED_BY_EXIT)
        mark_stopped(inferior, stop.tid, next_round)->early_watch =
            TAKE_AS(inferior->early_watch, 0);
}

/* Stops every process, and queues the stops that have not been reported. */
static struct error *hold_all(struct server *server)
{
    struct inferior *each, *next;

    DL_FOREACH (server->inferiors, each)
        TRY(server_hold(server, each));
    DL_FOREACH_SAFE (server->inferiors, each, next)
        if (each->has_pending_stop && !each->hidden_by)
            enqueue_pending_stop(server, each);
    return NULL;
}

struct error *nonstop_set(struct server *server, bool is_on)
{
    for (struct inferior *each = server->inferiors; each; each = each->next) {
        TRY(server_hold(server, each));
        inferior_forget_thread_stops(each);
        if (is_on)
            nonstop_stop_all(each);
    }
    server_drop_queued_stops(server, ID_ALL);
    server->debugger.is_non_stop = is_on;
    return NULL;
}

/* Returns 0 if all threads are stopped. */
static pid_t any_running_thread(struct inferior *inferior)
{
    const UT_array *threads = inferior_threads(inferior);

    ARRAY_FOREACH (const struct thread_name, thread, threads)
        if (!inferior_thread_stop_of(inferior, thread->tid))
            return thread->tid;
    return 0;
}

/* Resumes the threads that the debugger believes to be running. `actions` are for those that it has
 * just resumed. */
static struct error *resume_running_threads(struct server *server, struct inferior *inferior,
                                            UT_array *actions)
{
    inferior->is_awaited = utarray_len(actions) || any_running_thread(inferior);
    if (!inferior->is_awaited)
        return NULL;
    for (const struct thread_stop *thread_stop = inferior->thread_stops; thread_stop;
         thread_stop = thread_stop->hh.next)
        array_push(actions, &(struct thread_action){thread_stop->tid, .stays = true});
    /* Build the register map now, because that needs a stopped thread. */
    inferior_regmap(inferior);
    return server_run(server, inferior, actions, RESUME_AMENDED);
}

static void apply_vcont(struct server *server, struct inferior *inferior, pid_t tid,
                        const struct vcont_action *vcont, UT_array *actions)
{
    struct thread_stop *thread_stop = inferior_thread_stop_of(inferior, tid);

    if (vcont->action.stays && !thread_stop)
        stop_thread(server, inferior, tid, 0, NULL);
    /* Until the debugger has fetched a thread's stop, its vCont must not resume that thread. */
    if (vcont->action.stays || !thread_stop || thread_stop->known_from > server->debugger.round)
        return;
    if (z_points_is_removed(inferior->points, TAKE_AS(thread_stop->early_watch, 0)))
        return stop_thread(server, inferior, tid, REMOTE_SIGTRAP, NULL);
    const struct z_point *triggered =
        vcont->action.signal ? NULL
                             : watch_stops_next(inferior->watch_stops, inferior->points, tid);
    if (triggered)
        return stop_thread(server, inferior, tid, REMOTE_SIGTRAP, triggered);
    watch_stops_forget(inferior->watch_stops, inferior->points, tid);
    const struct thread_action action = vcont_action(vcont, tid);
    array_push(actions, &action);
    inferior_forget_signal(inferior, tid);
    HASH_DEL(inferior->thread_stops, thread_stop);
    free(thread_stop);
}

/* gdb waits for a reply about each thread that it has asked to stop, even one that has ended. */
static void report_ended_threads(struct server *server, const UT_array *vconts)
{
    ARRAY_FOREACH (const struct vcont_action, vcont, vconts) {
        struct inferior *inferior = server_find(server, vcont->thread.pid);

        if (!vcont->action.stays || vcont->thread.tid <= 0 || !inferior ||
            inferior_has_thread(inferior, vcont->thread.tid))
            continue;
        AUTO_TEXT(reply);
        text_append(&reply, "w00;");
        put_thread_id(server, &reply, inferior->pid, vcont->thread.tid);
        enqueue(server, inferior->pid, &reply);
    }
}

struct error *nonstop_resume(struct server *server, const UT_array *vconts)
{
    TRY(hold_all(server));
    server_settle_points(server);
    report_ended_threads(server, vconts);
    for (struct inferior *each = server->inferiors; each; each = each->next) {
        AUTO(array_free) UT_array *actions = ARRAY_NEW(struct thread_action);
        const UT_array *threads = inferior_threads(each);

        if (each->hidden_by || !each->process)
            continue;
        ARRAY_FOREACH (const struct thread_name, thread, threads) {
            const struct vcont_action *vcont = vcont_for(vconts, each, thread->tid);

            if (vcont)
                apply_vcont(server, each, thread->tid, vcont, actions);
        }
        TRY(resume_running_threads(server, each, actions));
    }
    return NULL;
}

struct error *nonstop_interrupt(struct server *server)
{
    TRY(hold_all(server));
    for (struct inferior *each = server->inferiors; each; each = each->next) {
        const pid_t tid = each->hidden_by ? 0 : any_running_thread(each);

        if (tid) {
            stop_thread(server, each, tid, REMOTE_SIGINT, NULL);
            break;
        }
    }
    return NULL;
}

static bool any_runs(const struct server *server)
{
    const struct inferior *each = server->inferiors;

    while (each && !each->is_awaited)
        each = each->next;
    return each;
}

struct error *nonstop_poll(struct server *server)
{
    const bool ran = any_runs(server);
    struct inferior *each, *next;

    DL_FOREACH_SAFE (server->inferiors, each, next)
        if (each->has_pending_stop && !each->hidden_by)
            enqueue_pending_stop(server, each);
    /* In non-stop mode gdb removes only the breakpoints that it is done with, so apply that now. */
    server_settle_points(server);
    DL_FOREACH (server->inferiors, each) {
        AUTO(array_free) UT_array *none = ARRAY_NEW(struct thread_action);

        if (each->is_awaited && !each->is_running && each->process)
            TRY(resume_running_threads(server, each, none));
        if (each->is_running)
            inferior_forget_threads(each);
    }
    if (ran && !any_runs(server) && !server->queued_stops && server->debugger.knows_no_resumed) {
        AUTO_TEXT(reply);

        text_append(&reply, "N");
        enqueue(server, 0, &reply);
    }
    console_divert(&server->console);
    if (server->queued_stops && !TAKE_AS(server->debugger.is_fetching_stops, true)) {
        AUTO_FREE char *notice = xasprintf("Stop:%s", server->queued_stops->reply);

        server_pop_queued_stop(server);
        transport_notify(server->transport, notice);
    }
    return NULL;
}

struct error *nonstop_list_stopped(struct server *server, UT_string *reply)
{
    TRY(hold_all(server));
    server_drop_queued_stops(server, ID_ALL);
    for (struct inferior *each = server->inferiors; each; each = each->next)
        for (const struct thread_stop *thread_stop = each->thread_stops; thread_stop;
             thread_stop = thread_stop->hh.next)
            if (!each->hidden_by)
                stop_thread(server, each, thread_stop->tid, 0, NULL);
    nonstop_next_stop(server, reply);
    return NULL;
}

void nonstop_next_stop(struct server *server, UT_string *reply)
{
    server->debugger.is_fetching_stops = server->queued_stops;
    if (server->queued_stops) {
        text_append(reply, server->queued_stops->reply);
        server_pop_queued_stop(server);
    } else {
        server->debugger.round++;
        text_append(reply, "OK");
    }
}
