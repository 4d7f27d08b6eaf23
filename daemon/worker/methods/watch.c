/* The Varlink methods that attach to processes, and add and remove watches. */
#include <sys/socket.h>

#include "base/socket.h"
#include "daemon/engine/engine.h"
#include "daemon/worker/lifecycle.h"
#include "daemon/worker/methods/handlers.h"
#include "daemon/worker/queue.h"
#include "daemon/worker/revocation.h"
#include "daemon/worker/sharers.h"
#include "daemon/worker/stops.h"
#include "daemon/worker/watchpoint.h"
#include "proto/condition.h"

struct error *method_open_events(struct rpc_call *call)
{
    int format;

    TRY(json_take(call->parameters, "{si}", "format", &format));
    if (format != EVENT_FORMAT)
        return error_new(ERROR_UNSUPPORTED,
                         "the daemon is another version of debugd (" DEBUGD_VERSION
                         "): restart it, or use the client that came with it");
    if (call->fds->count != 1 || socket_option(call->fds->fds[0], SO_TYPE) != SOCK_STREAM ||
        queue_has_socket(call->worker->queue))
        return error_new(ERROR_INVALID, "pass one stream socket, once");
    queue_write_to(call->worker->queue, TAKE_FD(call->fds->fds[0]));
    call->reply = json_pack("{si}", "worker", getpid());
    return NULL;
}

static struct error *attach(const struct rpc_call *call, struct attachment **process)
{
    json_int_t pid = 0;

    TRY(json_take(call->parameters, "{s?I}", "pid", &pid));
    /* The worker has the client's user but not its sandbox, so it may see more than the client. */
    if (!call->fds->count && !call->worker->trusted)
        return error_new(ERROR_DENIED, "you may be in a sandbox (before Linux 6.5, one cannot "
                                       "tell), so a pid is not enough: pass the "
                                       "descriptors that prove that you could trace the process");
    if (!call->fds->count && (pid <= 0 || pid != (pid_t)pid))
        return error_new(ERROR_INVALID, "%lld is no process id", pid);
    /* One read of the socket can bring a call together with the descriptors of the next call. */
    if (pid && call->fds->count && !call->worker->host.pid_depth &&
        pidfd_pid(call->fds->fds[ACCESS_FDS_PIDFD]) != pid)
        return error_new(ERROR_INVALID,
                         "the descriptors are not those of process %lld: send a call that has some "
                         "only after the reply to this one",
                         pid);
    TRY(attachment_open(call->worker, (pid_t)pid, call->fds->count ? call->fds : NULL, process));
    if (is_unannounced_child(call->worker, (*process)->target.pid, (*process)->target.dir)) {
        attachment_close(*process, "", false);
        return error_new(ERROR_INVALID, "the process is a new child of one that is attached");
    }
    /* The descriptors may have been opened before the process changed its user or became
     * non-dumpable. */
    if (!target_is_forbidden(&(*process)->target))
        return NULL;
    pid = (*process)->target.pid;
    attachment_close(*process, "", false);
    return error_new(ERROR_DENIED, "process %lld is not yours to trace: run this with sudo", pid);
}

struct error *method_attach(struct rpc_call *call)
{
    struct attachment *process;
    int is_system_wide = false, crashes = false;

    TRY(json_take(call->parameters, "{s?bs?b}", "machine", &is_system_wide, "crashes", &crashes));
    TRY(is_system_wide ? attachment_open_system_wide(call->worker, &process)
                       : attach(call, &process));
    process->target.reports_crashes = crashes && !is_system_wide;
    call->reply = json_pack("{si}", "pid", process->target.pid);
    return NULL;
}

/* A process that is to be left stopped must not die of a signal that a thread was about to get. */
static void withdraw_crash_signals(const struct attachment *process)
{
    for (struct thread *thread = process->target.tracee->threads; thread; thread = thread->next)
        if (thread->state == THREAD_STOPPED && stop_is_crash(process, thread))
            thread_set_signal(thread, 0);
}

struct error *method_detach(struct rpc_call *call)
{
    struct attachment *process;
    int leave_stopped = false;

    TRY(rpc_call_attached(call, &process));
    TRY(json_take(call->parameters, "{s?b}", "leaveStopped", &leave_stopped));
    if (!leave_stopped) {
        attachment_dismiss(process);
        return NULL;
    }
    TRY(revocation_check(process) ?: target_trace(&process->target, FREEZE_ALL));
    if (process->target.tracee)
        withdraw_crash_signals(process);
    attachment_close(process, "removed", true);
    return NULL;
}

static struct error *parse_place(json_t *parameters, struct watchpoint *watch)
{
    struct probe *probe = &watch->pattern;
    const char *address, *access = NULL, *engine = NULL, *placement = NULL;
    json_int_t size = 0, tid = 0, owner = 0;
    int is_thread_local = false, may_use_pages = false, may_await_mapping = false;

    TRY(json_take(parameters, "{sss?Is?ss?ss?ss?Is?bs?bs?b}", "address", &address, "size", &size,
                  "access", &access, "engine", &engine, "placement", &placement, "tid", &tid,
                  "threadLocal", &is_thread_local, "mayUsePages", &may_use_pages, "awaitMapping",
                  &may_await_mapping));
    TRY(json_take(parameters, "{s?I}", "owner", &owner));
    TRY(json_parse_word(address, &probe->own_state.address));
    TRY(parse_choice(access_names, "access", access, &probe->access));
    TRY(parse_choice(engine_names, "engine", engine, &watch->engine));
    TRY(parse_choice(placement_names, "placement", placement, &probe->placement));
    if (size < 0 || (size == 0) != (probe->access == ACCESS_EXECUTE))
        return error_new(ERROR_INVALID, "data needs a positive size, and code takes none");
    if (!is_thread_local && probe->own_state.address + size < probe->own_state.address)
        return error_new(ERROR_INVALID, "the bytes run past the last address");
    if (tid < 0 || tid != (pid_t)tid)
        return error_new(ERROR_INVALID, "%lld is no thread id", tid);
    if (owner < 0 || owner != (pid_t)owner || (owner && (is_thread_local || tid)))
        return error_new(ERROR_INVALID,
                         "`owner` is a thread id, and excludes `tid` and `threadLocal`");

    const bool is_on_copies = is_thread_local || owner;
    if (size ? probe->placement == PLACEMENT_SOFTWARE : is_on_copies)
        return error_new(ERROR_INVALID, "only code has software breakpoints, and only data is "
                                        "thread-local");
    if (watch->engine == ENGINE_PAGES && (is_on_copies || !size))
        return error_new(ERROR_UNSUPPORTED, "%s: leave out --engine pages",
                         size ? "thread-local storage shares pages with rseq areas, and the kernel "
                                "kills a process if it cannot write there"
                              : "page protection catches only accesses to data");
    /* The inline engine works on top of the usual one. */
    probe->wants_inline = watch->engine == ENGINE_INLINE;
    probe->may_advise_inline = watch->engine == ENGINE_AUTO;
    watch->engine = probe->wants_inline ? ENGINE_AUTO : watch->engine;
    probe->own_state.size = size;
    probe->own_state.flags |= size && probe->access != ACCESS_WRITE ? PROBE_READS : 0;
    probe->tid = (pid_t)tid;
    probe->owner = (pid_t)owner;
    probe->may_use_pages = may_use_pages && !is_on_copies;
    probe->may_await_mapping = may_await_mapping && !is_on_copies;
    watch->is_thread_local = is_thread_local;
    return NULL;
}

static struct error *parse_filters(json_t *parameters, struct probe *probe)
{
    struct probe_state *state = &probe->own_state;
    AUTO_FREE uint8_t *bits = NULL;
    const size_t size = MIN(state->size, VALUE_MAX);
    const char *mask = NULL;
    json_t *condition = NULL;
    size_t mask_size;
    int changes = false;

    TRY(json_take(parameters, "{s?bs?ss?o}", "changes", &changes, "mask", &mask, "condition",
                  &condition));
    state->flags |= changes && state->size ? PROBE_CHANGES : 0;
    memset(state->mask.bytes, 0xff, size);
    if (mask) {
        TRY(json_parse_bytes(mask, &bits, &mask_size));
        if (mask_size != state->size || mask_size > VALUE_MAX)
            return error_new(ERROR_INVALID, "a mask has the watch's size, of at most %d",
                             VALUE_MAX);
        memcpy(state->mask.bytes, bits, mask_size);
    }
    TRY(condition_from_json(condition, probe->condition));
    return condition_check(probe->condition, state->size);
}

static struct error *parse_reporting(json_t *parameters, struct watchpoint *watch)
{
    struct probe *probe = &watch->pattern;
    const char *stop = NULL;
    json_int_t stack_bytes = 0, unfolded_last = -1;
    int stops_after_calls = true, may_widen = false, is_user_only = false;

    TRY(json_take(parameters, "{s?Is?ss?bs?bs?b}", "stackBytes", &stack_bytes, "stop", &stop,
                  "stopAfterCalls", &stops_after_calls, "nearby", &may_widen, "userOnly",
                  &is_user_only));
    probe->is_user_only = is_user_only;
    TRY(json_take(parameters, "{s?I}", "fold", &unfolded_last));
    probe->folds = unfolded_last >= 0;
    probe->unfolded_last = MAX(unfolded_last, 0);
    probe->may_widen = may_widen && !stop && probe->access == ACCESS_WRITE;
    TRY(parse_choice(hold_names, "stop", stop, &watch->scope));
    probe->own_state.stack_limit = MIN(MAX(stack_bytes, 0), HIT_STACK_MAX);
    probe->own_state.flags |= stop ? PROBE_STOPS : 0;
    probe->stops_after_calls = stop && stops_after_calls && !is_user_only && probe->own_state.size;
    return NULL;
}

static json_t *describe(const struct watchpoint *watch)
{
    const struct probe *probe = watchpoint_first_probe(watch);
    const struct tracee *tracee = probe->target->tracee;
    static const char *const sharing[] = {[SHARES_NOTHING] = "",
                                          [SHARES_SAME_BYTES] = ", shared",
                                          [SHARES_WITH_NEIGHBOUR] = ", shared with a neighbour"};
    AUTO_FREE char *slots = xasprintf("%u hardware slot%s%s", probe->slots,
                                      probe->slots == 1 ? "" : "s", sharing[probe->sharing]);
    const char *means = probe->slots ? slots : probe->how, *reason = engines_fallback_reason(probe);
    AUTO_FREE char *how = reason ? xasprintf("%s, by ptrace: %s", means, reason) : xstrdup(means);

    return json_pack(
        "{sisssssiso*so*}", "watch", watch->id, "engine", engine_names[engine_of(probe)], "how",
        how, "threads", watch->pattern.tid ? 1 : (int)attachment_count_threads(watch->process),
        "unmapped", probe->awaits_mapping && !probe->mapped_size ? json_true() : NULL,
        "ptraceSlots", probe->slots && tracee && tracee->has_trapping_slots ? json_true() : NULL);
}

struct error *method_add_watch(struct rpc_call *call)
{
    struct attachment *process;
    struct condition condition;
    struct watchpoint wanted = {.scope = STOP_SCOPE_NONE, .pattern.condition = &condition}, *watch;
    const char *label = "";

    TRY(rpc_call_process(call, &process));
    TRY(parse_place(call->parameters, &wanted));
    TRY(parse_filters(call->parameters, &wanted.pattern));
    TRY(parse_reporting(call->parameters, &wanted));
    TRY(json_take(call->parameters, "{s?s}", "label", &label));
    TRY(watchpoint_add(process, &wanted, &watch));
    watchpoint_list(watch, label);
    call->reply = describe(watch);
    return NULL;
}

struct error *method_remove_watch(struct rpc_call *call)
{
    json_int_t id;

    TRY(json_take(call->parameters, "{sI}", "watch", &id));
    struct watchpoint *watch = id == (uint32_t)id ? watchpoint_find(call->worker, id) : NULL;
    if (!watch)
        return error_new(ERROR_GONE, "there is no watch %lld; it may have ended", id);
    watchpoint_end(watch, "removed");
    return NULL;
}
