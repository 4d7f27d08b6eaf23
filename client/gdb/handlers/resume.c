/* Handles the packets that continue and step. In all-stop mode, the reply is sent at the next
 * stop. */
#include "client/gdb/dispatch.h"
#include "client/gdb/nonstop.h"
#include "client/gdb/signal_numbers.h"
#include "client/gdb/stops.h"
#include "client/gdb/vcont.h"

static void add_action(UT_array *actions, const struct vcont_action *vcont, pid_t tid)
{
    if (!vcont)
        return;
    ARRAY_FOREACH (const struct thread_action, action, actions)
        if (action->tid == tid)
            return;
    const struct thread_action action = vcont_action(vcont, tid);
    array_push(actions, &action);
}

/* Lists the threads that need an action: those that are named, that step, or that stopped with a
 * signal. Returns whether all other threads run too. */
static bool plan(const UT_array *vconts, struct inferior *inferior, UT_array *actions)
{
    const struct vcont_action *rest = vcont_for(vconts, inferior, ID_ALL);

    ARRAY_FOREACH (const struct vcont_action, vcont, vconts)
        if (vcont->thread.tid > 0 && vcont_covers(vcont, inferior) &&
            inferior_has_thread(inferior, vcont->thread.tid))
            add_action(actions, vcont_for(vconts, inferior, vcont->thread.tid), vcont->thread.tid);
    ARRAY_FOREACH (const struct reported_signal, held, inferior->signalled)
        add_action(actions, vcont_for(vconts, inferior, held->tid), held->tid);
    if (rest && (rest->action.signal || rest->action.steps)) {
        const UT_array *threads = inferior_threads(inferior);

        ARRAY_FOREACH (const struct thread_name, thread, threads)
            add_action(actions, rest, thread->tid);
    }
    return rest;
}

static struct error *run(struct server *server, struct inferior *inferior, const UT_array *vconts)
{
    AUTO(array_free) UT_array *actions = ARRAY_NEW(struct thread_action);
    const bool all_run = plan(vconts, inferior, actions);
    const struct memory code = inferior_memory(inferior);

    ARRAY_FOREACH (struct thread_action, action, actions)
        if (action->end)
            range_step_begin(
                &inferior->range_step, inferior->process, &code,
                inferior_registers(inferior, action->tid)->value[inferior->process->arch->pc],
                action);
    TRY(server_run(server, inferior, actions, all_run ? RESUME_ALL : RESUME_ONLY_NAMED));
    for (size_t i = utarray_len(inferior->signalled); i-- > 0;)
        if (vcont_for(vconts, inferior,
                      ARRAY_DATA(struct reported_signal, inferior->signalled)[i].tid))
            array_erase(inferior->signalled, i);
    return NULL;
}

static bool is_resumed(const UT_array *vconts, struct inferior *inferior)
{
    ARRAY_FOREACH (const struct vcont_action, vcont, vconts)
        if (!inferior->hidden_by && vcont_covers(vcont, inferior) &&
            (vcont->thread.tid <= 0 || inferior_has_thread(inferior, vcont->thread.tid)))
            return true;
    return false;
}

/* With Ctrl-C pending, reports it in place of a step, which would always end before the interrupt
 * arrived. A step that delivers a signal must still be made. */
static void interrupt_at_once(struct inferior *inferior, const UT_array *vconts)
{
    const struct vcont_action *vcont = vcont_for(vconts, inferior, inferior->stop.tid);

    if (vcont && vcont->action.steps && !vcont->action.signal) {
        inferior->stop.reason = STOPPED_BY_REQUEST;
        inferior->has_pending_stop = true;
    }
}

/* If the last instruction triggered another watchpoint too, reports that in place of resuming. A
 * thread that is resumed with a signal must really run. */
static void report_next_watch_stop(struct inferior *inferior, const UT_array *vconts)
{
    const struct vcont_action *vcont = vcont_for(vconts, inferior, inferior->stop.tid);
    const struct z_point *point =
        watch_stops_next(inferior->watch_stops, inferior->points, inferior->stop.tid);

    if (!point || !vcont || vcont->action.signal)
        return watch_stops_forget(inferior->watch_stops, inferior->points, inferior->stop.tid);
    inferior->stop.reason = STOPPED_AT_HIT;
    inferior->stop.event.watch = point->watch.id;
    inferior->has_pending_stop = true;
}

/* If one thread steps off the breakpoint that it has hit, lets the daemon step over it, which saves
 * removing and inserting it. */
static void pass_breakpoint(struct inferior *inferior, UT_array *vconts)
{
    struct vcont_action *vcont = utarray_front(vconts);
    const struct stop_event *stop = &inferior->stop;

    if (utarray_len(vconts) != 1 || vcont->thread.tid != stop->tid || !vcont->action.steps ||
        vcont->action.end || vcont->action.signal || stop->reason != STOPPED_AT_HIT)
        return;
    const uint64_t pc = inferior_registers(inferior, stop->tid)->value[inferior->process->arch->pc];
    vcont->action.passes = z_points_keep_for_step(inferior->points, stop->event.watch, pc);
}

static struct error *resume(struct request *request, UT_array *vconts)
{
    struct server *server = request->server;
    bool any = false, has_pending_stop = false;

    if (server->debugger.is_non_stop)
        return nonstop_resume(server, vconts) ?: reply_ok(request);
    for (struct inferior *each = server->inferiors; each; each = each->next) {
        each->is_awaited = is_resumed(vconts, each);
        if (each->is_awaited && z_points_is_removed(each->points, TAKE_AS(each->early_watch, 0))) {
            each->stop.reason = STOPPED_AFTER_STEP;
            each->has_pending_stop = true;
        }
        if (each->is_awaited && !each->has_pending_stop)
            report_next_watch_stop(each, vconts);
        if (each->is_awaited && server->debugger.has_interrupted && !each->has_pending_stop)
            interrupt_at_once(each, vconts);
        any |= each->is_awaited || !each->process;
        has_pending_stop |= each->has_pending_stop && (each->is_awaited || !each->process);
    }
    if (!any)
        return error_new(ERROR_GONE, "there is no such thread");
    for (struct inferior *each = server->inferiors; each && !has_pending_stop; each = each->next)
        if (each->is_awaited)
            pass_breakpoint(each, vconts);
    if (!has_pending_stop)
        server_settle_points(server);
    for (struct inferior *each = server->inferiors; each && !has_pending_stop; each = each->next)
        if (each->is_awaited)
            TRY(run(server, each, vconts));
    request->has_no_reply = server->debugger.is_waiting = true;
    if (server->debugger.has_interrupted)
        stops_interrupt(server);
    return NULL;
}

static int parse_signal(struct parser *parser)
{
    const int signal = signal_from_remote(parse_int(parser));

    parser->failed |= signal < 0;
    return MAX(signal, 0);
}

static struct thread_action parse_action(struct parser *parser)
{
    struct thread_action action = {0};

    if (parse_accept(parser, "r")) {
        parse_range(parser, &action.start, &action.end);
        action.steps = 1;
        if (action.end <= action.start)
            action.start = action.end = 0;
    } else if (parse_accept(parser, "C") || (action.steps = parse_accept(parser, "S"))) {
        action.signal = parse_signal(parser);
    } else if (!(action.steps = parse_accept(parser, "s")) &&
               !(action.stays = parse_accept(parser, "t"))) {
        parse_expect(parser, "c");
    }
    return action;
}

static struct error *resume_each(struct request *request)
{
    AUTO(array_free) UT_array *vconts = ARRAY_NEW(struct vcont_action);

    do {
        struct vcont_action vcont = {{ID_ALL, ID_ALL}, parse_action(&request->in)};

        if (parse_accept(&request->in, ":"))
            vcont.thread = parse_thread(&request->in);
        request->in.failed |= vcont.action.stays && !request->server->debugger.is_non_stop;
        array_push(vconts, &vcont);
    } while (parse_accept(&request->in, ";"));
    TRY(parse_end(&request->in));
    return resume(request, vconts);
}

/* The packets c, C, s and S. If Hc chose a thread, only that one runs; otherwise all do. */
static struct error *resume_one(struct request *request)
{
    AUTO(array_free) UT_array *vconts = ARRAY_NEW(struct vcont_action);
    const struct debugger *debugger = &request->server->debugger;
    const bool is_alone = debugger->resumed.tid > 0;
    struct inferior *inferior;

    request->in.at--;
    struct vcont_action vcont = {is_alone ? debugger->resumed : debugger->general,
                                 parse_action(&request->in)};
    const bool jumps = parse_accept(&request->in, ";") || parse_has_more(&request->in);
    const uint64_t address = jumps ? parse_number(&request->in) : 0;
    TRY(parse_end(&request->in));
    TRY(server_choose(request->server, &vcont.thread, &inferior));
    if (jumps)
        TRY(inferior_set_pc(inferior, vcont.thread.tid, address));
    array_push(vconts, &vcont);
    if (!is_alone)
        array_push(vconts, &(struct vcont_action){.thread = {ID_ALL, ID_ALL}});
    return resume(request, vconts);
}

static struct error *list_actions(struct request *request)
{
    text_append(&request->reply, "vCont;c;C;t;s;S;r");
    return NULL;
}

static struct error *interrupt(struct request *request)
{
    if (request->server->debugger.is_non_stop)
        TRY(nonstop_interrupt(request->server));
    else
        stops_interrupt(request->server);
    return reply_ok(request);
}

static struct error *reply_next_stop(struct request *request)
{
    nonstop_next_stop(request->server, &request->reply);
    return NULL;
}

/* The `?` packet. For a new debugger the reply is built now, in the format that it has
 * negotiated. */
static struct error *repeat_stop(struct request *request)
{
    struct server *server = request->server;
    struct inferior *inferior;

    if (server->debugger.is_non_stop)
        return nonstop_list_stopped(server, &request->reply);
    if (!utstring_len(&server->last_stop)) {
        AUTO(error_free) struct error *none = server_current(server, &inferior, NULL);

        if (!none)
            stops_describe_start(server, inferior);
    }
    text_append(&request->reply, server->inferiors ? utstring_body(&server->last_stop) : "W00");
    return NULL;
}

const struct handler resume_handlers[] = {
    {"vCont;", resume_each},
    {"vCont?", list_actions},
    {"c", resume_one},
    {"C", resume_one},
    {"s", resume_one},
    {"S", resume_one},
    {"vCtrlC", interrupt},
    {"?", repeat_stop},
    {"vStopped", reply_next_stop},
    {0},
};
