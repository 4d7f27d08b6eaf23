/* Builds and sends stop replies. See "Stop Reply Packets" in the GDB manual. */
#include "client/gdb/stops.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "client/gdb/console.h"
#include "client/gdb/signal_numbers.h"

void put_thread_id(const struct server *server, UT_string *data, pid_t pid, pid_t tid)
{
    if (server->debugger.knows_processes)
        utstring_printf(data, "p%x.", pid);
    utstring_printf(data, "%x", tid);
}

static void put_name(UT_string *data, struct inferior *inferior, pid_t tid)
{
    const UT_array *threads = inferior_threads(inferior);

    ARRAY_FOREACH (const struct thread_name, thread, threads) {
        if (thread->tid != tid)
            continue;
        text_append(data, "hexname:");
        put_hex_bytes(data, thread->name, strlen(thread->name));
        text_append(data, ";");
    }
}

/* Adds the other threads and their pcs, so that lldb does not query each thread at each stop. */
static void put_other_threads(UT_string *data, struct inferior *inferior)
{
    const UT_array *threads = inferior_threads(inferior);
    AUTO(json_decref) json_t *others = json_array();
    const char *lead = "threads:";
    bool knows_pcs = true;
    AUTO_TEXT(pcs);

    ARRAY_FOREACH (const struct thread_name, thread, threads) {
        utstring_printf(data, "%s%x", TAKE_AS(lead, ","), thread->tid);
        utstring_printf(&pcs, ",%" PRIx64, thread->pc);
        knows_pcs &= thread->pc != 0;
        if (thread->tid != inferior->stop.tid)
            json_array_append_new(
                others, json_pack("{siso}", "tid", thread->tid, "name", json_text(thread->name)));
    }
    if (!utarray_len(threads))
        return;
    /* With one thread, the cached list may have an old pc. The registers give the right one. */
    if (knows_pcs && utarray_len(threads) > 1)
        utstring_printf(data, ";thread-pcs:%s", utstring_body(&pcs) + 1);
    AUTO_FREE char *text = json_dumps(others, JSON_COMPACT);
    text_append(data, ";jstopinfo:");
    put_hex_bytes(data, text, strlen(text));
    text_append(data, ";");
}

void put_thread_stop(const struct server *server, UT_string *data, struct inferior *inferior,
                     pid_t tid, int remote_signal)
{
    const struct regmap *regmap = inferior_regmap(inferior);
    const struct arch *arch = regmap->arch;
    uint8_t bytes[REGISTER_BYTES_MAX];

    utstring_printf(data, "T%02x", remote_signal);
    /* Send no registers at an exec, because gdb still uses the old program's layout. */
    for (size_t i = 0; i < regmap->common_count && inferior->stop.reason != STOPPED_AT_EXEC; i++) {
        const struct remote_register *each = regmap_register(regmap, i);
        const int index = each->index;

        if (index < 0 ||
            (index != arch->pc && index != arch->sp && index != arch->fp && index != arch->link) ||
            !inferior_read_register(inferior, tid, each, bytes))
            continue;
        utstring_printf(data, "%02zx:", i);
        put_hex_bytes(data, bytes, each->bank->bits / 8);
        text_append(data, ";");
    }
    if (server->debugger.is_lldb)
        put_name(data, inferior, tid);
    if (server->disabled[WITHOUT_THREAD_IN_STOP])
        return;
    text_append(data, "thread:");
    put_thread_id(server, data, inferior->pid, tid);
    text_append(data, ";");
}

static void begin_stop(struct server *server, struct inferior *inferior, int remote_signal)
{
    utstring_clear(&server->last_stop);
    put_thread_stop(server, &server->last_stop, inferior, inferior->stop.tid, remote_signal);
    if (server->debugger.is_lldb)
        put_other_threads(&server->last_stop, inferior);
    if (!server->debugger.is_non_stop)
        server->debugger.general = (struct thread_id){inferior->pid, inferior->stop.tid};
}

void stops_describe_start(struct server *server, struct inferior *inferior)
{
    begin_stop(server, inferior, REMOTE_SIGTRAP);
}

bool stops_is_stale(const struct inferior *inferior)
{
    return inferior->stop.reason == STOPPED_AT_HIT && !inferior->is_at_named_watch &&
           z_points_is_removed(inferior->points, inferior->stop.event.watch);
}

uint32_t put_watch_reason(const struct server *server, UT_string *data, struct inferior *inferior,
                          pid_t tid, const struct z_point *point)
{
    static const char *const reasons[] = {
        [POINT_WRITE] = "watch", [POINT_READ] = "rwatch", [POINT_ACCESS] = "awatch"};

    utstring_printf(data, "%s:%" PRIx64 ";", reasons[point->key.type], point->key.address);
    watch_stops_mark_reported(inferior->watch_stops, tid, point->key.address);
    return inferior_regmap(inferior)->description->steps_after_watch && !server->debugger.is_lldb
               ? point->watch.id
               : 0;
}

static void describe_hit(struct server *server, struct inferior *inferior)
{
    const struct debugger *debugger = &server->debugger;
    const pid_t tid = inferior->stop.tid;
    const struct z_point *point = z_points_find_watch(inferior->points, inferior->stop.event.watch);
    const bool is_watch = point && point->key.type >= POINT_WRITE;
    const struct z_point *triggered =
        is_watch ? watch_stops_next(inferior->watch_stops, inferior->points, tid) : NULL;
    /* A read watchpoint has trapped a write, or the trap was no access at all. Report it as
     * `hwbreak`: gdb resumes silently from a hardware breakpoint that it does not know. */
    const bool is_no_read = is_watch && point->key.type != POINT_WRITE && !triggered &&
                            inferior->is_at_ignored_access && debugger->knows_hwbreak;

    /* A monitor command's watch has already printed its hit. gdb stops for it with signal 0. */
    begin_stop(server, inferior, point || debugger->is_lldb ? REMOTE_SIGTRAP : 0);
    if (is_watch && !is_no_read)
        inferior->early_watch =
            put_watch_reason(server, &server->last_stop, inferior, tid, triggered ?: point);
    else if (point && point->key.type == POINT_SOFTWARE && debugger->knows_swbreak)
        text_append(&server->last_stop, "swbreak:;");
    else if (point && point->key.type != POINT_SOFTWARE && debugger->knows_hwbreak)
        text_append(&server->last_stop, "hwbreak:;");
}

/* If the SIGTRAP came from a breakpoint instruction that is not ours, moves the pc back to it. A
 * gdb that uses `swbreak` expects that for every breakpoint instruction. */
static bool rewind_to_trap(const struct server *server, struct inferior *inferior)
{
    const struct process *process = inferior->process;
    const struct stop_event *stop = &inferior->stop;

    if (!process || stop->detail != SIGTRAP || !server->debugger.knows_swbreak ||
        !process->arch->breakpoint_advance)
        return false;
    const uint64_t trap =
        stop->registers.value[process->arch->pc] - process->arch->breakpoint_advance;
    if (!inferior_has_trap_at(inferior, trap))
        return false;
    AUTO(error_free) struct error *error = inferior_set_pc(inferior, stop->tid, trap);
    return !error;
}

static void describe_signal(struct server *server, struct inferior *inferior)
{
    const int signal = (int)inferior->stop.detail;
    const bool is_at_trap = rewind_to_trap(server, inferior);

    array_push(inferior->signalled, &(struct reported_signal){inferior->stop.tid, signal});
    begin_stop(server, inferior, signal_to_remote(signal));
    if (is_at_trap)
        text_append(&server->last_stop, "swbreak:;");
}

static void describe_fork(struct server *server, struct inferior *inferior)
{
    struct inferior *child = server_find(server, (pid_t)inferior->stop.detail);

    begin_stop(server, inferior, REMOTE_SIGTRAP);
    if (!child)
        return;
    child->hidden_by = 0;
    text_append(&server->last_stop, inferior->stop.reason == STOPPED_AT_FORK ? "fork:" : "vfork:");
    put_thread_id(server, &server->last_stop, child->pid, child->pid);
    text_append(&server->last_stop, ";");
}

static void describe_exec(struct server *server, struct inferior *inferior)
{
    char path[PATH_MAX];
    const ssize_t length =
        inferior->process ? readlinkat(inferior->process->dir, "exe", path, sizeof path) : 0;

    begin_stop(server, inferior, REMOTE_SIGTRAP);
    if (server->debugger.is_lldb) {
        text_append(&server->last_stop, "reason:exec;");
    } else if (server->debugger.knows_execs) {
        text_append(&server->last_stop, "exec:");
        put_hex_bytes(&server->last_stop, path, MAX(length, 0));
        text_append(&server->last_stop, ";");
    }
}

static void describe_exit(struct server *server, struct inferior *inferior)
{
    const int status = inferior->stop.detail < 0 ? SIGKILL : (int)inferior->stop.detail;

    utstring_clear(&server->last_stop);
    if (WIFEXITED(status))
        utstring_printf(&server->last_stop, "W%02x", WEXITSTATUS(status));
    else
        utstring_printf(&server->last_stop, "X%02x", signal_to_remote(WTERMSIG(status)));
    if (server->debugger.knows_processes)
        utstring_printf(&server->last_stop, ";process:%x", inferior->pid);
    if (!server->transport->is_stdio)
        server_announce(server, "\nChild %s %d",
                        WIFEXITED(status) ? "exited with status" : "terminated with signal",
                        WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    server_remove(server, inferior);
}

void stops_describe(struct server *server, struct inferior *inferior)
{
    const struct stop_event *stop = &inferior->stop;

    switch (stop->reason) {
    case STOPPED_BY_REQUEST:
        begin_stop(server, inferior, server->debugger.has_interrupted ? REMOTE_SIGINT : 0);
        /* If gdb did not interrupt, this stop means that all the threads that were resumed have
         * ended. */
        if (!server->debugger.has_interrupted && server->debugger.knows_no_resumed) {
            utstring_clear(&server->last_stop);
            text_append(&server->last_stop, "N");
        }
        break;
    case STOPPED_AT_HIT:
        return describe_hit(server, inferior);
    case STOPPED_BY_SIGNAL:
        return describe_signal(server, inferior);
    case STOPPED_AT_FORK:
    case STOPPED_AT_VFORK:
        return describe_fork(server, inferior);
    case STOPPED_AFTER_VFORK:
        begin_stop(server, inferior, REMOTE_SIGTRAP);
        return text_append(&server->last_stop, "vforkdone:;");
    case STOPPED_AT_EXEC:
        return describe_exec(server, inferior);
    case STOPPED_BY_EXIT:
        return describe_exit(server, inferior);
    default:
        begin_stop(server, inferior, REMOTE_SIGTRAP);
        if (server->debugger.is_lldb)
            text_append(&server->last_stop, "reason:trace;");
    }
}

static struct error *report(struct server *server, struct inferior *inferior)
{
    for (struct inferior *other = server->inferiors; other; other = other->next) {
        other->is_awaited = false;
        TRY(server_hold(server, other));
    }
    inferior->has_pending_stop = false;
    /* If another stop came before the interrupt, gdb may resume silently. So Ctrl-C stays
     * pending. */
    const bool ends_interrupt = inferior->stop.reason == STOPPED_BY_REQUEST || !inferior->process;
    stops_describe(server, inferior);
    if (ends_interrupt)
        server->debugger.has_interrupted = false;
    console_flush(&server->console, server->transport);
    transport_send(server->transport, utstring_body(&server->last_stop),
                   utstring_len(&server->last_stop));
    server->debugger.is_waiting = false;
    return NULL;
}

/* Lets the threads go on with what they were doing before a filtered hit. */
static struct error *run_on(struct server *server, struct inferior *inferior)
{
    AUTO(array_free) UT_array *actions = ARRAY_NEW(struct thread_action);

    if (inferior->runs_only_named) {
        const UT_array *threads = inferior_threads(inferior);

        ARRAY_FOREACH (const struct thread_name, thread, threads)
            if (!inferior_action_of(inferior, thread->tid))
                array_push(actions, &(struct thread_action){thread->tid, .stays = true});
    }
    return server_run(server, inferior, actions, RESUME_AMENDED);
}

struct error *stops_poll(struct server *server)
{
    if (!server->debugger.is_waiting)
        return NULL;
    for (struct inferior *each = server->inferiors; each; each = each->next)
        if (each->has_pending_stop && !each->hidden_by && (each->is_awaited || !each->process))
            return report(server, each);
    for (struct inferior *each = server->inferiors; each; each = each->next) {
        if (!each->is_at_filtered_hit || !each->is_awaited || !each->process)
            continue;
        if (server->debugger.has_interrupted)
            return report(server, each);
        TRY(run_on(server, each));
    }
    console_flush(&server->console, server->transport);
    return NULL;
}

void stops_interrupt(struct server *server)
{
    server->debugger.has_interrupted = true;
    for (struct inferior *each = server->inferiors; each; each = each->next) {
        if (each->is_running) {
            error_free(process_interrupt(each->process));
            break;
        }
    }
}
