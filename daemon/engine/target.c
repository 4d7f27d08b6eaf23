/* A watched process as the engines see it: its memory, its tracing, and the events about it. */
#include "daemon/engine/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>

#include "base/clock.h"
#include "base/proc.h"
#include "daemon/engine/inline.h"

pid_t host_client_number(const struct engine_host *host, pid_t id)
{
    if (!host->pid_depth)
        return id;

    AUTO_FREE char *status = xasprintf("/proc/%d/status", id);
    pid_t ids[PID_LEVELS];
    return proc_namespace_ids(AT_FDCWD, status, "NSpid", ids) > host->pid_depth
               ? ids[host->pid_depth]
               : 0;
}

void target_reload(struct target *target)
{
    AUTO_CLOSE int live = proc_open_live(target->dir);

    target->arch = arch_of_process(target->dir) ?: arch_host();
    target->first_sp = proc_stat(live, 0, STAT_FIRST_SP);
    /* Unless we are its tracer, Yama may deny us this file, so the client's descriptor is kept. */
    if (target->tracee) {
        cleanup_close(&target->mem);
        target->mem = openat(live, "mem", O_RDWR | O_CLOEXEC);
    }
}

struct error *target_trace(struct target *target, enum freeze how)
{
    if (target->pid == WHOLE_MACHINE)
        return error_new(ERROR_INVALID, "the whole machine cannot be stopped: name a process");
    if (target->tracee) {
        tracee_freeze(target->tracee, how);
        return NULL;
    }
    inline_displace_rival(target);
    TRY(target_ask_broker(target, (struct broker_request){.operation = BROKER_MAY_STOP}, NULL,
                          NULL));
    TRY(tracee_seize(target->host->tracer, target->pid, target->dir, how, &target->tracee));
    /* After an exec the client's addresses are those of the old
     * program, and a breakpoint at one of them would corrupt the new one. */
    if (proc_memory_is_gone(target->mem)) {
        tracee_release(TAKE(target->tracee), false);
        return error_new(ERROR_GONE, "process %d has started another program: attach again",
                         target->pid);
    }
    target_reload(target);
    return NULL;
}

static size_t read_kernel(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct target *machine = memory->context;
    const struct broker_request request = {BROKER_PEEK, .address = address, .size = size};
    struct broker_reply reply;

    if (!is_kernel_address(address))
        return 0;
    AUTO(error_free) struct error *error = broker_query(machine->host->broker, &request, &reply);
    if (!error)
        memcpy(buffer, reply.bytes, size);
    return error ? 0 : size;
}

struct memory target_memory(const struct target *target)
{
    if (target->pid == WHOLE_MACHINE)
        return (struct memory){.read = read_kernel, .context = target};
    return target->tracee ? breakpoints_memory(target->tracee->breakpoints)
                          : proc_memory(&target->mem);
}

struct error *target_unmapped(const struct target *target, uint64_t address)
{
    return error_new(ERROR_UNAVAILABLE,
                     "nothing is mapped at %#" PRIx64 " in process %d: /proc/%d/maps lists what "
                     "is, and a position-independent program has other addresses in each run",
                     address, target->pid, target->pid);
}

void target_forbid(struct target *target)
{
    target->is_forbidden = true;
    source_pause(target->host->access_check);
    source_start(target->host->access_check, 0);
}

/* Whether we have lost the right to trace the process. Reading its `exe` link takes the ptrace
 * check, apart from Yama's, which only concerns attaching. The link is also denied once the process
 * has exited, but then its memory reads as empty. */
static bool is_denied(const struct target *target)
{
    char byte;

    if (readlinkat(target->dir, "exe", &byte, 1) > 0)
        return false;

    const bool is_main_denied = errno == EACCES;
    AUTO_CLOSE int live = proc_open_live(target->dir);
    return (live < 0 ? is_main_denied : readlinkat(live, "exe", &byte, 1) < 0 && errno == EACCES) &&
           pread(target->mem, &byte, 1, 0) != 0;
}

bool target_is_forbidden(struct target *target)
{
    if (target->host->access_check && !target->is_forbidden && is_denied(target))
        target_forbid(target);
    return target->is_forbidden;
}

struct error *target_ask_broker(const struct target *target, struct broker_request request,
                                uint64_t *value, struct fd_list *received)
{
    request.pid = target->pid;
    return broker_call(target->host->broker, &request, NULL, value, received);
}

static bool shows_state(const struct event *event)
{
    return event->type == EVENT_THREAD || event->type == EVENT_STEP ||
           event->type == EVENT_MAPPING ||
           (event->type == EVENT_STOP && ((const struct stop_event *)event)->registers.known);
}

void target_emit(const struct target *target, struct event *event)
{
    if (shows_state(event) && target_is_forbidden((struct target *)target))
        return;
    event->pid = target->pid ?: event->pid;
    event->time = event->time ?: clock_now();
    target->host->callbacks->emit(target->host->context, event);
}

void target_emit_text(const struct target *target, const struct event *head, size_t size,
                      const char *text)
{
    const size_t length = strlen(text), whole = event_padded(size + length + 1);
    AUTO_FREE struct event *event = xcalloc(1, whole);

    memcpy(mempcpy(event, head, size), text, length);
    event->size = whole;
    target_emit(target, event);
}

void target_notice(const struct target *target, const char *format, ...)
{
    const struct watch_event head = {.event.type = EVENT_NOTICE};
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    target_emit_text(target, &head.event, sizeof head, text);
}

void target_emit_mapping(const struct target *target, pid_t pid, const struct mapping *mapping)
{
    const struct mapping_event head = {.event = {.type = EVENT_MAPPING, .pid = pid},
                                       .start = mapping->start,
                                       .end = mapping->end,
                                       .offset = mapping->offset,
                                       .inode = mapping->inode,
                                       .protection = mapping->protection,
                                       .shared = mapping->shared};

    target_emit_text(target, &head.event, offsetof(struct mapping_event, path), mapping->path);
}
