/* Children that run in the same address space. */
#include "daemon/engine/pages/children.h"

#include "daemon/engine/pages/syscalls.h"

static bool is_in_vfork(const struct thread *thread)
{
    return thread->stop.kind == STOP_VFORK && thread->state != THREAD_GONE;
}

/* The thread that is still in the call that made the process, or NULL. */
static struct pages_thread *find_parent(const struct pages_process *process, pid_t pid)
{
    for (struct pages_thread *ward = process->wards; ward; ward = ward->hh.next) {
        const struct thread *thread = ward->thread;

        if (thread->stop.detail == pid &&
            (is_in_vfork(thread) ||
             (thread->stop.kind == STOP_FORK && thread->state == THREAD_STOPPED)))
            return ward;
    }
    return NULL;
}

void children_note_member(struct pages_process *process, pid_t pid)
{
    struct pages_thread *parent = find_parent(process, pid);

    if (parent)
        call_release_pages(process, parent);
}

void children_hold_for_untraced(struct pages_process *process, struct pages_thread *ward)
{
    if (!is_in_vfork(ward->thread))
        return;
    for (struct member *member = process->members; member; member = member->next)
        if (member->target->pid == ward->thread->stop.detail)
            return;
    call_hold_all_pages(process, ward);
}

static bool is_in_clone(const struct thread *thread)
{
    return thread->state == THREAD_STOPPED ? thread->in_call && !thread_is_entering_call(thread)
                                           : is_in_vfork(thread);
}

/* The youngest is taken, since an older one may be waiting for it. */
struct pages_thread *children_finish_clone(struct pages_process *process)
{
    struct pages_thread *youngest = NULL;

    for (struct pages_thread *ward = process->wards; ward; ward = ward->hh.next)
        if (member_is_present(ward->member) && is_in_clone(ward->thread))
            youngest = ward;
    /* If it holds the pages, they are open already, and its child may be running. */
    if (!youngest || youngest->hold.pages)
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
    /* A debugger waits to be told of that. */
    if (is_vfork)
        thread->stop.kind = STOP_VFORK_DONE;
    return youngest;
}
