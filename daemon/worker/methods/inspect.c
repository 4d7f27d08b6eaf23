/* The Varlink methods that read and write a process's threads, registers, memory and stacks. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/sched_slice.h"
#include "daemon/engine/capture.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/inline.h"
#include "daemon/engine/probe.h"
#include "daemon/ipc/capture_limits.h"
#include "daemon/tracee/thread/uninterruptible.h"
#include "daemon/tracee/visit.h"
#include "daemon/worker/methods/handlers.h"
#include "daemon/worker/queue.h"
#include "proto/varlink.h"

#define UNINTERRUPTIBLE_PATIENCE (SECOND / 2)

/* The largest register set is that of arm64's matrix extension. */
enum { REGISTER_SET_MAX = 128 << 10 };

/* The threads of the process. If it is traced, those that are exiting are left out. */
static UT_array *thread_ids(const struct target *target)
{
    if (!target->tracee)
        return proc_threads(target->dir);

    UT_array *tids = ARRAY_NEW(pid_t);
    for (const struct thread *thread = target->tracee->threads; thread; thread = thread->next)
        if (thread->state != THREAD_GONE &&
            (thread->state != THREAD_BLOCKED || thread->stop.kind == STOP_VFORK))
            array_push(tids, &thread->tid);
    return tids;
}

struct error *method_list_threads(struct rpc_call *call)
{
    struct attachment *process;

    TRY(rpc_call_process(call, &process));
    AUTO(array_free) UT_array *tids = thread_ids(&process->target);
    json_t *threads = json_array();
    ARRAY_FOREACH (const pid_t, tid, tids) {
        /* The name is in `stat` too, but the kernel takes several times as long to write that
         * file. */
        AUTO_FREE char *path = xasprintf("task/%d/comm", *tid);
        size_t size = 0;
        AUTO_FREE char *name = proc_read(process->target.dir, path, &size);
        struct thread *thread =
            process->is_stopped ? tracer_find(call->worker->host.tracer, *tid) : NULL;
        const bool has_pc =
            thread && thread->state == THREAD_STOPPED && thread_registers(thread)->known;

        if (name && size)
            name[size - 1] = '\0';
        json_array_append_new(threads,
                              json_pack("{sisoso*}", "tid", *tid, "name", json_text(name ?: ""),
                                        "pc", has_pc ? json_word(thread_pc(thread)) : NULL));
    }
    call->reply = json_pack("{so}", "threads", threads);
    return NULL;
}

struct error *method_get_registers(struct rpc_call *call)
{
    struct thread *thread;
    int set = 0;

    TRY(rpc_call_thread(call, &thread));
    TRY(json_take(call->parameters, "{s?i}", "set", &set));
    if (!set) {
        call->reply = json_pack("{so}", "registers",
                                json_registers(thread->tracee->arch, thread_registers(thread)));
        return NULL;
    }

    void *bytes = call->worker->host.scratch;
    size_t size = REGISTER_SET_MAX;
    TRY(thread_read_set(thread, set, bytes, &size));
    call->reply = json_pack("{so}", "bytes", json_bytes(bytes, size));
    return NULL;
}

struct error *method_set_registers(struct rpc_call *call)
{
    AUTO_FREE uint8_t *bytes = NULL;
    struct thread *thread;
    json_t *named = NULL;
    const char *hex = NULL;
    size_t size;
    int set = 0;

    TRY(rpc_call_thread(call, &thread));
    TRY(json_take(call->parameters, "{s?os?is?s}", "registers", &named, "set", &set, "bytes",
                  &hex));
    if (named) {
        struct registers registers = *thread_registers(thread);

        TRY(json_parse_registers(thread->tracee->arch, named, &registers));
        return thread_set_registers(thread, &registers);
    }
    if (!set || !hex)
        return error_new(ERROR_INVALID, "pass registers, or a set and its bytes");
    TRY(json_parse_bytes(hex, &bytes, &size));
    return thread_write_set(thread, set, bytes, size);
}

static struct error *parse_address(const struct rpc_call *call, struct attachment **process,
                                   uint64_t *address)
{
    const char *text;

    TRY(rpc_call_process(call, process));
    TRY(json_take(call->parameters, "{ss}", "address", &text));
    return json_parse_word(text, address);
}

struct error *method_read_memory(struct rpc_call *call)
{
    struct attachment *process;
    uint64_t address;
    json_int_t size;

    TRY(parse_address(call, &process, &address));
    TRY(json_take(call->parameters, "{sI}", "size", &size));
    if (size < 0 || size > MEMORY_TRANSFER_MAX)
        return error_new(ERROR_INVALID, "one call reads at most %d bytes", MEMORY_TRANSFER_MAX);

    const struct memory memory = target_memory(&process->target);
    void *bytes = call->worker->host.scratch;
    const size_t got = memory.read(&memory, address, bytes, size);
    inline_hide_patches(&process->target, address, bytes, got);
    call->reply = json_pack("{so}", "bytes", json_bytes(bytes, got));
    return NULL;
}

struct error *method_open_memory(struct rpc_call *call)
{
    struct attachment *process;

    TRY(rpc_call_process(call, &process));

    const struct fd_list memory = {.fds = {process->target.mem}, .count = 1};
    if (call->fds->count != 1 || fcntl(call->fds->fds[0], F_SETFL, O_NONBLOCK) ||
        socket_send(call->fds->fds[0], "", 1, &memory) != 1)
        return error_new(ERROR_INVALID, "pass one empty Unix socket, and name a process");
    return NULL;
}

struct error *method_write_memory(struct rpc_call *call)
{
    AUTO_FREE uint8_t *bytes = NULL;
    struct attachment *process;
    uint64_t address;
    const char *hex;
    size_t size;

    TRY(parse_address(call, &process, &address));
    TRY(json_take(call->parameters, "{ss}", "bytes", &hex));
    TRY(json_parse_bytes(hex, &bytes, &size));

    struct target *target = &process->target;
    inline_withdraw(target);
    const bool written = target->tracee
                             ? breakpoints_write(target->tracee->breakpoints, address, bytes, size)
                             : pwrite(target->mem, bytes, size, (off_t)address) == (ssize_t)size;
    engines_on_client_write(target, address, size);
    return written
               ? NULL
               : error_new(ERROR_UNAVAILABLE, "cannot write %zu bytes at %#" PRIx64, size, address);
}

struct capture {
    const struct target *target;
    UT_array *records; /* of struct event * */
};

/* The main thread is visited last, but its record goes first. */
static void keep_record(struct capture *capture, pid_t tid, const struct event *record)
{
    struct event *copy = xmemdup(record, record->size);

    utarray_insert(capture->records, &copy,
                   tid == capture->target->pid ? 0 : utarray_len(capture->records));
}

static struct event *copy_thread(const struct target *target, pid_t tid,
                                 const struct registers *registers)
{
    struct hit_event *record = target->host->scratch;

    *record = (struct hit_event){.event.type = EVENT_THREAD,
                                 .flags = HIT_EXACT,
                                 .tid = tid,
                                 .pc = registers->value[target->arch->pc],
                                 .registers = *registers};
    capture_thread(target, record, THREAD_STACK_MAX - RED_ZONE * 2);
    return &record->event;
}

static void capture_stack(struct thread *thread, void *context)
{
    struct capture *capture = context;

    keep_record(capture, thread->tid,
                copy_thread(capture->target, thread->tid, thread_registers(thread)));
}

/* Copies the stack of a thread that cannot be stopped. False if it has woken meanwhile. */
static bool capture_without_stop(struct capture *capture, pid_t tid)
{
    const struct target *target = capture->target;
    struct registers before, after;

    if (!uninterruptible_registers(target->arch, target->dir, tid, &before))
        return false;

    struct event *record = copy_thread(target, tid, &before);
    if (!uninterruptible_registers(target->arch, target->dir, tid, &after) ||
        memcmp(before.value, after.value, sizeof after.value) != 0)
        return false;
    keep_record(capture, tid, record);
    return true;
}

static struct error *capture_untraced(struct capture *capture)
{
    const struct target *target = capture->target;
    AUTO(array_free)
    UT_array *left_out = uninterruptible_threads(target->dir, UNINTERRUPTIBLE_PATIENCE);

    for (size_t i = utarray_len(left_out); i-- > 0;)
        if (!capture_without_stop(capture, ARRAY_DATA(pid_t, left_out)[i]))
            array_erase(left_out, i);

    const size_t captured = utarray_len(left_out);
    /* With a long time slice, a thread that we resume need not wait for our CPU. */
    sched_slice_set_long(true);
    struct error *error = tracee_visit_threads(target->host->tracer, target->pid, target->dir,
                                               left_out, capture_stack, capture);
    sched_slice_set_long(false);
    for (size_t i = captured; i < utarray_len(left_out); i++)
        capture_without_stop(capture, ARRAY_DATA(pid_t, left_out)[i]);
    return error;
}

struct error *method_capture_stacks(struct rpc_call *call)
{
    struct attachment *process;

    TRY(rpc_call_process(call, &process));
    if (queue_size(call->worker->queue) > QUEUE_MAX)
        return error_new(ERROR_AGAIN, "read the events that are waiting first");

    const struct target *target = &process->target;
    AUTO(array_free) UT_array *records = ARRAY_NEW(struct event *);
    struct capture capture = {target, records};
    struct error *error = NULL;

    inline_withdraw(&process->target);
    inline_displace_rival(target);
    if (target->tracee) {
        tracee_freeze(target->tracee, FREEZE_ALL);
        for (struct thread *thread = target->tracee->threads; thread; thread = thread->next)
            if (thread->state == THREAD_STOPPED)
                capture_stack(thread, &capture);
            else if (thread->state == THREAD_BLOCKED)
                capture_without_stop(&capture, thread->tid);
    } else {
        error = capture_untraced(&capture);
    }
    ARRAY_FOREACH (struct event *const, record, records) {
        if (!error)
            target_emit(target, *record);
        free(*record);
    }
    TRY(error);
    if (!utarray_len(records))
        return error_new(ERROR_GONE, "process %d has ended", target->pid);
    call->reply = json_pack("{si}", "threads", (int)utarray_len(records));
    return NULL;
}

struct error *method_trim_stacks(struct rpc_call *call)
{
    struct attachment *process;
    json_int_t gap;

    TRY(rpc_call_process(call, &process));
    TRY(json_take(call->parameters, "{sI}", "gap", &gap));
    if (gap < 0 || gap > USUAL_STACK_MAX)
        return error_new(ERROR_INVALID, "a gap has 0 to %d bytes", USUAL_STACK_MAX);
    process->target.stack_gap = gap;
    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (probe, &process->target, engine_id)
            probe->state->stack_gap = gap;
    return NULL;
}
