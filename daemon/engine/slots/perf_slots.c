/* The back end that gets slots from perf, and has them stop their thread with SIGSTOP. Unlike
 * SIGTRAP, that signal cannot be blocked and cannot kill the program. And closing the descriptor
 * frees the slot, even if the worker is killed. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "daemon/engine/slots/backend.h"

static struct error *open_slot(const struct target *target, struct thread *thread,
                               struct slot *slot)
{
    AUTO(fd_list_close) struct fd_list event = {0};
    const struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = thread->tid};
    struct sigcont_pipe *sigcont = &thread->tracee->sigcont_pipe;

    if (!target->arch->slots.traps_after)
        return error_new(ERROR_UNSUPPORTED, "the kernel offers no hardware slots of this kind");
    TRY(target_ask_broker(
        target,
        (struct broker_request){BROKER_OPEN_SLOT, .tid = thread->tid, .access = slot->access,
                                .address = slot->range.address, .size = slot->range.size},
        NULL, &event));
    /* The pipe's signal comes while the process is still traced, and so interrupts calls such as
     * epoll_wait. That is worth it only for a hot variable, whose thread is often at a trap. */
    if (!event.count ||
        (target->wants_inline && (!sigcont_pipe_open(sigcont, thread->tracee->pid) ||
                                  !sigcont_pipe_follow(sigcont, &event.fds[0]))))
        return error_errno("cannot set up a perf slot");

    const int fd = event.fds[0];
    if (fcntl(fd, F_SETOWN_EX, &owner) || fcntl(fd, F_SETSIG, SIGSTOP) ||
        fcntl(fd, F_SETFL, O_ASYNC) || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
        return error_errno("cannot make a perf slot stop its thread");
    slot->handle = TAKE_FD(event.fds[0]);
    return NULL;
}

static void close_slot(UNUSED struct thread *thread, struct slot *slot)
{
    close(TAKE_FD(slot->handle));
}

/* Traps are taken from the event's count and not from the signal, because a SIGCONT cancels a
 * pending SIGSTOP. */
static uint64_t count_new_traps(const struct slot *slot)
{
    uint64_t count;

    return read(slot->handle, &count, sizeof count) == sizeof count ? count - slot->count : 0;
}

static uint64_t fired(UNUSED struct thread *thread, struct slot *slot)
{
    const uint64_t traps = count_new_traps(slot);

    slot->count += traps;
    return traps;
}

static bool is_pending(UNUSED const struct thread *thread, const struct slot *slot)
{
    return count_new_traps(slot);
}

const struct slot_backend perf_slots = {
    .open = open_slot, .close = close_slot, .fired = fired, .is_pending = is_pending};
