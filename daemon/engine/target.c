/* A process as the engines see it. */
#include "daemon/engine/target.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/proc.h"

void target_reload(struct target *target)
{
    AUTO_CLOSE int live = proc_open_live(target->dir);

    target->arch = arch_of_process(target->dir) ?: arch_host();
    target->first_sp = proc_stat(live, 0, STAT_FIRST_SP);
    /* Untraced, we may have no right to it but the client's own descriptor. */
    if (target->tracee) {
        cleanup_close(&target->mem);
        target->mem = openat(live, "mem", O_RDWR | O_CLOEXEC);
    }
}

struct error *target_trace(struct target *target, enum freeze how)
{
    if (target->tracee) {
        tracee_freeze(target->tracee, how);
        return NULL;
    }
    TRY(target_ask_broker(target, (struct broker_request){.operation = BROKER_MAY_STOP}, NULL,
                          NULL));
    TRY(tracee_seize(target->host->tracer, target->pid, target->dir, how, &target->tracee));
    target_reload(target);
    return NULL;
}

struct memory target_memory(const struct target *target)
{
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

struct error *target_ask_broker(const struct target *target, struct broker_request request,
                                uint64_t *value, struct fd_list *received)
{
    request.pid = target->pid;
    return broker_call(target->host->broker, &request, NULL, value, received);
}

void target_emit(const struct target *target, struct event *event)
{
    event->pid = target->pid;
    event->time = event->time ?: clock_now();
    target->host->listener->emit(target->host->context, event);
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
