/* The GDB manual's "Remote Protocol Support for Non-Stop Mode". The daemon holds a whole process at
 * each stop; the threads that were not meant are let go again at once. */
#include "client/gdb/nonstop.h"

#include <utlist.h>

#include "client/gdb/console.h"
#include "client/gdb/signal_numbers.h"
#include "client/gdb/stops.h"
#include "client/gdb/vcont.h"

/* The debugger fetches the whole queue in one go, so what is queued during one round is known to it
 * from the next on. */
enum { KNOWN_ALREADY = 0 };

static struct halt *halt(struct inferior *inferior, pid_t tid, uint64_t known_from)
{
    struct halt *halt = inferior_halt_of(inferior, tid);

    if (!halt) {
        halt = NEW(struct halt);
        halt->tid = tid;
        HASH_ADD_INT(inferior->halts, tid, halt);
    }
    halt->known_from = known_from;
    return halt;
}

static void halt_all(struct inferior *inferior, uint64_t known_from)
{
    const UT_array *threads = inferior_threads(inferior);

    ARRAY_FOREACH (const struct thread_name, thread, threads)
        halt(inferior, thread->tid, known_from);
    inferior->is_awaited = false;
}

void nonstop_halt_all(struct inferior *inferior)
{
    halt_all(inferior, KNOWN_ALREADY);
}

static void enqueue(struct server *server, pid_t pid, const UT_string *reply)
{
    struct queued_stop *stop = NEW(struct queued_stop);

    *stop = (struct queued_stop){pid, .reply = xstrdup(utstring_body(reply))};
    DL_APPEND(server->queued_stops, stop);
}

/* `tripped` may be NULL. */
static void stop_thread(struct server *server, struct inferior *inferior, pid_t tid,
                        int remote_signal, const struct point *tripped)
{
    struct halt *halted = halt(inferior, tid, server->debugger.round + 1);
    AUTO_TEXT(reply);

    put_thread_stop(server, &reply, inferior, tid, remote_signal);
    if (tripped)
        halted->early_watch = put_watch_reason(server, &reply, inferior, tid, tripped);
    enqueue(server, inferior->pid, &reply);
}

static void enqueue_news(struct server *server, struct inferior *inferior)
{
    const struct stop_event stop = inferior->stop;
    const uint64_t next_round = server->debugger.round + 1;

    inferior->has_news = false;
    /* Such a stop is unasked: the last thread that ran has ended. Or its breakpoint has gone. */
    if (stop.reason == STOPPED_BY_REQUEST || stops_is_stale(inferior))
        return;
    const bool has_forked = stop.reason == STOPPED_AT_FORK || stop.reason == STOPPED_AT_VFORK;
    struct inferior *child = has_forked ? server_find(server, (pid_t)stop.detail) : NULL;
    const pid_t pid = inferior->pid;
    stops_describe(server, inferior);
    enqueue(server, pid, &server->last_stop);
    if (child)
        halt_all(child, next_round);
    if (stop.reason != STOPPED_FOR_GOOD)
        halt(inferior, stop.tid, next_round)->early_watch = TAKE_AS(inferior->early_watch, 0);
}

/* Holds every process that lives, with nothing left untold. */
static struct error *hold_all(struct server *server)
{
    struct inferior *each, *next;

    DL_FOREACH (server->inferiors, each)
        TRY(server_hold(server, each));
    DL_FOREACH_SAFE (server->inferiors, each, next)
        if (each->has_news && !each->hidden_by)
            enqueue_news(server, each);
    return NULL;
}

struct error *nonstop_set(struct server *server, bool is_on)
{
    for (struct inferior *each = server->inferiors; each; each = each->next) {
        TRY(server_hold(server, each));
        inferior_forget_halts(each);
        if (is_on)
            nonstop_halt_all(each);
    }
    server_drop_queued_stops(server, ID_ALL);
    server->debugger.is_non_stop = is_on;
    return NULL;
}

/* 0 if there is none. */
static pid_t any_running_thread(struct inferior *inferior)
{
    const UT_array *threads = inferior_threads(inferior);

    ARRAY_FOREACH (const struct thread_name, thread, threads)
        if (!inferior_halt_of(inferior, thread->tid))
            return thread->tid;
    return 0;
}

/* `actions` are for the threads that have just been resumed. */
static struct error *go_on(struct server *server, struct inferior *inferior, UT_array *actions)
{
    inferior->is_awaited = utarray_len(actions) || any_running_thread(inferior);
    if (!inferior->is_awaited)
        return NULL;
    for (const struct halt *halt = inferior->halts; halt; halt = halt->hh.next)
        array_push(actions, &(struct thread_action){halt->tid, .stays = true});
    /* Finding it takes a stopped thread. */
    inferior_layout(inferior);
    return server_run(server, inferior, actions, RESUME_AMENDED);
}

static void grant(struct server *server, struct inferior *inferior, pid_t tid,
                  const struct wish *wish, UT_array *actions)
{
    struct halt *halt = inferior_halt_of(inferior, tid);

    if (wish->action.stays && !halt)
        stop_thread(server, inferior, tid, 0, NULL);
    /* To the debugger, a thread runs until it has heard of the stop. */
    if (wish->action.stays || !halt || halt->known_from > server->debugger.round)
        return;
    if (points_is_lifted(inferior->points, TAKE_AS(halt->early_watch, 0)))
        return stop_thread(server, inferior, tid, REMOTE_SIGTRAP, NULL);
    const struct point *tripped = wish->action.signal ? NULL : trips_next(inferior, tid);
    if (tripped)
        return stop_thread(server, inferior, tid, REMOTE_SIGTRAP, tripped);
    trips_forget(inferior, tid);
    const struct thread_action action = wish_action(wish, tid);
    array_push(actions, &action);
    inferior_forget_signal(inferior, tid);
    HASH_DEL(inferior->halts, halt);
    free(halt);
}

/* gdb waits for an answer from each thread that it has asked to stop. */
static void tell_of_ended_threads(struct server *server, const UT_array *wishes)
{
    ARRAY_FOREACH (const struct wish, wish, wishes) {
        struct inferior *inferior = server_find(server, wish->whom.pid);

        if (!wish->action.stays || wish->whom.tid <= 0 || !inferior ||
            inferior_has_thread(inferior, wish->whom.tid))
            continue;
        AUTO_TEXT(reply);
        put_text(&reply, "w00;");
        put_thread_id(server, &reply, inferior->pid, wish->whom.tid);
        enqueue(server, inferior->pid, &reply);
    }
}

struct error *nonstop_resume(struct server *server, const UT_array *wishes)
{
    TRY(hold_all(server));
    server_settle_points(server);
    tell_of_ended_threads(server, wishes);
    for (struct inferior *each = server->inferiors; each; each = each->next) {
        AUTO(array_free) UT_array *actions = ARRAY_NEW(struct thread_action);
        const UT_array *threads = inferior_threads(each);

        if (each->hidden_by || !each->process)
            continue;
        ARRAY_FOREACH (const struct thread_name, thread, threads) {
            const struct wish *wish = wish_for(wishes, each, thread->tid);

            if (wish)
                grant(server, each, thread->tid, wish, actions);
        }
        TRY(go_on(server, each, actions));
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
        if (each->has_news && !each->hidden_by)
            enqueue_news(server, each);
    /* Here the debugger takes out only the breakpoints that it is done with. */
    server_settle_points(server);
    DL_FOREACH (server->inferiors, each) {
        AUTO(array_free) UT_array *none = ARRAY_NEW(struct thread_action);

        if (each->is_awaited && !each->is_running && each->process)
            TRY(go_on(server, each, none));
        if (each->is_running)
            inferior_forget_threads(each);
    }
    if (ran && !any_runs(server) && !server->queued_stops && server->debugger.knows_no_resumed) {
        AUTO_TEXT(reply);

        put_text(&reply, "N");
        enqueue(server, 0, &reply);
    }
    console_divert(server);
    if (server->queued_stops && !TAKE_AS(server->debugger.is_fetching_stops, true)) {
        AUTO_FREE char *notice = xasprintf("Stop:%s", server->queued_stops->reply);

        server_pop_queued_stop(server);
        link_notify(server->link, notice);
    }
    return NULL;
}

struct error *nonstop_list_stopped(struct server *server, UT_string *reply)
{
    TRY(hold_all(server));
    server_drop_queued_stops(server, ID_ALL);
    for (struct inferior *each = server->inferiors; each; each = each->next)
        for (const struct halt *halt = each->halts; halt; halt = halt->hh.next)
            if (!each->hidden_by)
                stop_thread(server, each, halt->tid, 0, NULL);
    nonstop_next_stop(server, reply);
    return NULL;
}

void nonstop_next_stop(struct server *server, UT_string *reply)
{
    server->debugger.is_fetching_stops = server->queued_stops;
    if (server->queued_stops) {
        put_text(reply, server->queued_stops->reply);
        server_pop_queued_stop(server);
    } else {
        server->debugger.round++;
        put_text(reply, "OK");
    }
}
