/* Keeps track of the threads at whose end the kernel may write a probe's bytes. */
#include "daemon/engine/ending_threads.h"

#include <elf.h>
#include <linux/futex.h>
#include <linux/sched.h>

#include "base/clock.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/shared_address_space.h"

#define EXIT_PATIENCE (100 * MILLISECOND)
enum { EXIT_POLL_US = 20 };

struct ending {
    pid_t tid;
    uint64_t awaited_until; /* 0 until it has had its last stop */
};

struct ending_threads {
    struct probe *probe;
    /* The threads that are older than the probe. No tracer can read where their id words are. */
    UT_array *elders;
    bool suspects_all; /* a younger thread's id word may lie in the bytes too */
    UT_array *list;
    bool is_comparing;    /* the traps from before a thread had left are being taken */
    bool has_left_change; /* the bytes differed from the old value once a thread had left */
};

/* The word that the call has the kernel clear when a thread ends, whatever it then holds; or 0. */
static uint64_t find_id_word(const struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    const char *name = call_name(arch, &thread->call);
    const uint64_t *arguments = thread->call.arguments;
    /* Architectures differ in whether clone takes that word before the thread pointer. */
    const bool is_before = arch->elf_machine == EM_X86_64 || arch->elf_machine == EM_ALPHA;
    struct clone_args request = {0};

    if (!strcmp(name, "set_tid_address"))
        return arguments[0];
    if (!strcmp(name, "clone"))
        request = (struct clone_args){arguments[0], .child_tid = arguments[is_before ? 3 : 4]};
    else if (!strcmp(name, "clone3"))
        tracee_peek(thread->tracee, arguments[0], &request, CLONE_ARGS_SIZE_VER0);
    return (request.flags & CLONE_VM) && (request.flags & CLONE_CHILD_CLEARTID) ? request.child_tid
                                                                                : 0;
}

static bool may_name_bytes(const struct probe *probe, const struct thread *thread)
{
    return thread->call.is_compat || ranges_overlap(find_id_word(thread), sizeof(pid_t),
                                                    probe->state->address, probe->state->size);
}

struct ending_threads *ending_threads_new(struct probe *probe)
{
    struct ending_threads *endings = NEW(struct ending_threads);

    *endings = (struct ending_threads){probe, ARRAY_NEW(pid_t), .list = ARRAY_NEW(struct ending)};
    MEMORY_THREADS_FOREACH (thread, probe->target->tracee)
        array_push(endings->elders, &thread->tid);
    MEMORY_THREADS_FOREACH (thread, probe->target->tracee)
        if (thread->state == THREAD_BLOCKED &&
            thread->status >> STATUS_EVENT_SHIFT == PTRACE_EVENT_EXIT)
            ending_threads_note_exit(endings, thread);
        else if (thread->in_call)
            ending_threads_enter_call(endings, thread);
    return endings;
}

void ending_threads_free(struct ending_threads *endings)
{
    if (!endings)
        return;
    array_free(endings->elders);
    array_free(endings->list);
    free(endings);
}

/* A robust mutex holds the id of its owner. */
static bool holds_id_of(const struct probe *probe, const struct thread *thread)
{
    AUTO_FREE char *status = xasprintf("task/%d/status", thread->tid);
    const struct probe_state *state = probe->state;
    pid_t ids[PID_LEVELS];
    const size_t levels = proc_namespace_ids(thread->tracee->dir, status, "NSpid", ids);

    for (size_t at = -state->address % sizeof(pid_t); levels && at + sizeof(pid_t) <= state->size;
         at += sizeof(pid_t))
        if ((bytes_load(state->old.bytes + at, sizeof(pid_t), probe->target->arch->big_endian) &
             FUTEX_TID_MASK) == (uint64_t)ids[levels - 1])
            return true;
    return false;
}

static bool may_write_at_end(const struct ending_threads *endings, const struct thread *thread)
{
    ARRAY_FOREACH (const pid_t, tid, endings->elders)
        if (*tid == thread->tid)
            return true;
    return endings->suspects_all || endings->probe->has_unseen_calls ||
           holds_id_of(endings->probe, thread);
}

static void add_ending(struct ending_threads *endings, const struct thread *thread,
                       uint64_t awaited_until)
{
    for (size_t i = utarray_len(endings->list); i-- > 0;)
        if (ARRAY_DATA(struct ending, endings->list)[i].tid == thread->tid)
            array_erase(endings->list, i);
    if (may_write_at_end(endings, thread))
        array_push(endings->list, &(struct ending){thread->tid, awaited_until});
}

/* A thread has no stop for its exit if it calls exec, or if it is killed inside one of the other
 * two calls. Either ends its whole process, so only another one in the same memory can tell. */
static bool may_leave_without_stop(const struct probe *probe, const struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    const struct system_call *call = &thread->call;

    return target_next_sharer(probe->target, NULL) &&
           (call->is_compat || call_is_exec(arch, call) || call_is(arch, call, "exit") ||
            call_is(arch, call, "exit_group"));
}

void ending_threads_enter_call(struct ending_threads *endings, const struct thread *thread)
{
    if (!endings)
        return;
    endings->suspects_all |= may_name_bytes(endings->probe, thread);
    if (may_leave_without_stop(endings->probe, thread))
        add_ending(endings, thread, 0);
}

void ending_threads_suspect_all(struct ending_threads *endings)
{
    if (endings)
        endings->suspects_all = true;
}

/* A running thread could join this one without a system call, and write before we have compared the
 * bytes. So it is asked to stop, and is resumed once this one has left. */
void ending_threads_note_exit(struct ending_threads *endings, const struct thread *thread)
{
    if (!endings)
        return;
    add_ending(endings, thread, clock_now() + EXIT_PATIENCE);
    if (!utarray_len(endings->list) || endings->probe->has_unseen_calls)
        return;
    MEMORY_THREADS_FOREACH (other, thread->tracee)
        if (other->state == THREAD_RUNNING && !other->interrupted)
            thread_interrupt(other);
}

/* Whether the thread has left, or is back from an exec that failed. An exiting thread gives up its
 * memory just after the kernel's writes, and well before a wait tells of its end. */
static bool is_over(const struct probe *probe, pid_t tid)
{
    const struct tracee *own = probe->target->tracee;
    const struct thread *thread = tracer_find(own->tracer, tid);

    return !thread || thread->state == THREAD_GONE ||
           thread->tracee->breakpoints != own->breakpoints ||
           (thread->state == THREAD_STOPPED && !thread->in_call) ||
           (thread->state == THREAD_BLOCKED &&
            !proc_stat(thread->tracee->dir, tid, STAT_MEMORY_SIZE));
}

/* The clearing of the id word is what ends pthread_join, so the joiner's next write would often
 * come before the thread has left. That takes it only microseconds, once it has a CPU. */
static bool await_leaving(const struct probe *probe, const struct ending *ending)
{
    while (!is_over(probe, ending->tid)) {
        if (clock_now() >= ending->awaited_until)
            return false;
        usleep(EXIT_POLL_US);
    }
    return true;
}

bool ending_threads_settle(struct ending_threads *endings)
{
    if (!endings || !utarray_len(endings->list))
        return false;

    struct probe *probe = endings->probe;
    bool has_any_left = false;
    for (size_t i = utarray_len(endings->list); i-- > 0;)
        if (await_leaving(probe, &ARRAY_DATA(struct ending, endings->list)[i])) {
            array_erase(endings->list, i);
            has_any_left = true;
        }
    /* After unseen calls the next hit is uncertain anyway. */
    if (!has_any_left || probe->has_unseen_calls)
        return false;

    /* A store whose trap is still to come may have overwritten what the kernel wrote. */
    endings->is_comparing = true;
    const bool has_stopped = engines_take_traps(probe);
    endings->is_comparing = false;
    endings->has_left_change |= probe_has_changed(probe);
    return has_stopped;
}

bool ending_threads_cast_doubt(struct ending_threads *endings)
{
    return endings && (TAKE_AS(endings->has_left_change, false) || endings->is_comparing ||
                       utarray_len(endings->list));
}
