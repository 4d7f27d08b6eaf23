/* Keeps a parent's pages open or closed as its vfork or CLONE_VM child needs. */
#include "daemon/engine/pages/shared_children.h"

#include "daemon/engine/pages/syscalls.h"

static bool is_in_vfork(const struct thread *thread)
{
    return thread->stop.kind == STOP_VFORK && thread->state != THREAD_GONE;
}

/* Returns the thread that is still inside the call that created the process, or NULL. */
static struct pages_thread *find_parent(const struct pages_space *space, pid_t pid)
{
    for (struct pages_thread *task = space->threads; task; task = task->hh.next) {
        const struct thread *thread = task->thread;

        if (thread->stop.detail == pid &&
            (is_in_vfork(thread) ||
             (thread->stop.kind == STOP_FORK && thread->state == THREAD_STOPPED)))
            return task;
    }
    return NULL;
}

void children_note_joined(struct pages_space *space, pid_t pid)
{
    struct pages_thread *parent = find_parent(space, pid);

    if (parent)
        call_release_pages(space, parent);
}

void children_acquire_for_untraced(struct pages_space *space, struct pages_thread *task)
{
    if (!is_in_vfork(task->thread))
        return;
    for (struct pages_process *process = space->processes; process; process = process->next)
        if (process->target->pid == task->thread->stop.detail)
            return;
    call_acquire_all_pages(space, task);
}

static bool is_in_clone(const struct thread *thread)
{
    return thread->state == THREAD_STOPPED ? thread->in_call && !thread_is_entering_call(thread)
                                           : is_in_vfork(thread);
}

/* The newest such thread is taken, since an older one may be waiting for it. */
struct pages_thread *children_finish_clone(struct pages_space *space)
{
    struct pages_thread *youngest = NULL;

    for (struct pages_thread *task = space->threads; task; task = task->hh.next)
        if (pages_process_is_present(task->process) && is_in_clone(task->thread))
            youngest = task;
    /* If the thread has acquired the pages, they are open already, and its child may still be
     * running. */
    if (!youngest || youngest->acquired.pages)
        return NULL;

    struct thread *thread = youngest->thread;
    const bool is_vfork = thread->stop.kind == STOP_VFORK || thread->stop.kind == STOP_VFORK_DONE;
    if (thread->waiting && (thread->stop.kind == STOP_FORK || thread->stop.kind == STOP_VFORK))
        return NULL;
    while (is_in_clone(thread) || thread->state == THREAD_IN_CALL)
        if (thread->state == THREAD_STOPPED)
            thread_continue(thread, PTRACE_SYSCALL);
        else
            tracer_wait(thread->tracee->tracer);
    if (!thread_takes_injection(thread))
        return NULL;
    /* A debugger still expects the event for the end of the vfork. */
    if (is_vfork)
        thread->stop.kind = STOP_VFORK_DONE;
    return youngest;
}
