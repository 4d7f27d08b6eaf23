/* Children that run in the same address space. */
#include "daemon/engine/pages/children.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "daemon/engine/pages/calls.h"

static bool is_in_vfork(const struct thread *thread)
{
    return thread->stop.kind == STOP_VFORK && thread->state != THREAD_GONE;
}

/* The thread that is still in the call that made the process, or NULL. */
static struct ward *find_parent(const struct guard *guard, pid_t pid)
{
    for (struct ward *ward = guard->wards; ward; ward = ward->hh.next) {
        const struct thread *thread = ward->thread;

        if (thread->stop.detail == pid &&
            (is_in_vfork(thread) ||
             (thread->stop.kind == STOP_FORK && thread->state == THREAD_STOPPED)))
            return ward;
    }
    return NULL;
}

void children_note_member(struct guard *guard, pid_t pid)
{
    struct ward *parent = find_parent(guard, pid);

    if (parent)
        call_release_pages(guard, parent);
}

void children_hold_for_untraced(struct guard *guard, struct ward *ward)
{
    if (!is_in_vfork(ward->thread))
        return;
    for (struct member *member = guard->members; member; member = member->next)
        if (member->target->pid == ward->thread->stop.detail)
            return;
    call_hold_all_pages(guard, ward);
}

/* `call` is execve, or execveat, whose descriptor is the first of five arguments. */
static bool runs_privileged_program(const struct guard *guard, const struct ward *ward)
{
    const struct memory memory = guard_memory(guard);
    const uint64_t *arguments = ward->call.arguments;
    const bool has_directory = !strcmp(guard->arch->syscall_name(ward->call.number), "execveat");
    const int directory = has_directory ? (int)arguments[0] : AT_FDCWD;
    char name[PATH_MAX + 1] = "";
    struct stat status;

    memory.read(&memory, arguments[has_directory], name, PATH_MAX);

    AUTO_FREE char *path = *name == '/'            ? xasprintf("/proc/%d/root%s", ward->tid, name)
                           : directory == AT_FDCWD ? xasprintf("/proc/%d/cwd/%s", ward->tid, name)
                                                   : xasprintf("/proc/%d/fd/%d%s%s", ward->tid,
                                                               directory, *name ? "/" : "", name);
    return !stat(path, &status) && S_ISREG(status.st_mode) &&
           ((status.st_mode & (S_ISUID | S_ISGID)) ||
            getxattr(path, "security.capability", NULL, 0) > 0);
}

bool children_leave_for_exec(struct guard *guard, struct ward *ward)
{
    const struct target *target = ward->member->target;

    if (ward->footprint.kind != CALL_EXEC || target->uses[BY_PAGES].probes ||
        !runs_privileged_program(guard, ward))
        return false;

    /* The exec may fail, and the process then goes on in this memory. */
    struct ward *parent = find_parent(guard, target->pid);
    if (!parent || target->tracee->threads->next) {
        guard_give_up(guard, "another process in the same memory runs a set-uid program, which "
                             "would gain no privilege if it were traced");
        return true;
    }
    if (!parent->hold.pages)
        call_hold_all_pages(guard, parent);
    tracee_freeze(target->tracee, FREEZE_CODE);
    if (ward->thread->state == THREAD_STOPPED && guard_apply(guard, ward, true))
        member_leave(ward->member);
    return true;
}

static bool is_in_clone(const struct thread *thread)
{
    return thread->state == THREAD_STOPPED ? thread->in_call && !thread_is_entering_call(thread)
                                           : is_in_vfork(thread);
}

/* The youngest is taken, since an older one may be waiting for it. */
struct ward *children_finish_clone(struct guard *guard)
{
    struct ward *youngest = NULL;

    for (struct ward *ward = guard->wards; ward; ward = ward->hh.next)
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
            thread_go(thread, PTRACE_SYSCALL);
        else
            tracer_wait(thread->tracee->tracer);
    if (!thread_takes_injection(thread))
        return NULL;
    /* A debugger waits to be told of that. */
    if (is_vfork)
        thread->stop.kind = STOP_VFORK_DONE;
    return youngest;
}
