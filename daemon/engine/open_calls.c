/* Keeps track of the system calls that may be writing a probe's bytes while other threads run. */
#include "daemon/engine/open_calls.h"

#include <linux/futex.h>
#include <sys/stat.h>

#include "daemon/engine/shared_address_space.h"
#include "daemon/engine/syscall_effect.h"

enum { FRAME_REACH = 32 << 10 };

struct open_call {
    pid_t tid;
    /* Its arguments are looked at only when a hit comes, so that calls without one cost nothing. */
    bool is_examined;
    bool is_overtaken;   /* another thread's hit has come */
    long harmless_sleep; /* the number of a sleep at whose start the bytes were as known; or
                            NOT_WAITING */
};

/* A thread that has stopped for a signal, and has had no call or hit since. */
struct signalled {
    pid_t tid;
    uint64_t interrupted_sp; /* at its latest signal */
    bool has_bytes_below;    /* they lay just below that at any of its signals */
};

struct open_calls {
    const struct probe *probe;
    UT_array *list;
    UT_array *frames;
    bool knows_inode;
    uint64_t inode; /* of the file that is mapped at the bytes, or 0 */
};

struct open_calls *open_calls_new(const struct probe *probe)
{
    struct open_calls *calls = NEW(struct open_calls);

    *calls = (struct open_calls){probe, ARRAY_NEW(struct open_call),
                                 .frames = ARRAY_NEW(struct signalled)};
    MEMORY_THREADS_FOREACH (thread, probe->target->tracee)
        if (thread->in_call)
            open_calls_enter(calls, thread);
    return calls;
}

void open_calls_free(struct open_calls *calls)
{
    if (!calls)
        return;
    array_free(calls->list);
    array_free(calls->frames);
    free(calls);
}

static void remove_call(struct open_calls *calls, const struct thread *thread)
{
    for (size_t i = calls ? utarray_len(calls->list) : 0; i-- > 0;)
        if (ARRAY_DATA(struct open_call, calls->list)[i].tid == thread->tid) {
            array_erase(calls->list, i);
            return;
        }
}

void open_calls_enter(struct open_calls *calls, const struct thread *thread)
{
    remove_call(calls, thread);
    if (calls)
        array_push(calls->list, &(struct open_call){thread->tid, .harmless_sleep = NOT_WAITING});
}

/* Also removes those of threads that have ended. */
static void remove_frames(struct open_calls *calls, const struct thread *thread)
{
    for (size_t i = calls ? utarray_len(calls->frames) : 0; i-- > 0;) {
        const pid_t tid = ARRAY_DATA(struct signalled, calls->frames)[i].tid;

        if (tid == thread->tid || !tracer_find(thread->tracee->tracer, tid))
            array_erase(calls->frames, i);
    }
}

void open_calls_leave(struct open_calls *calls, const struct thread *thread)
{
    remove_call(calls, thread);
    remove_frames(calls, thread);
}

void open_calls_note_signal(struct open_calls *calls, struct thread *thread)
{
    if (!calls)
        return;

    struct signalled latest = {thread->tid, thread_sp(thread), false};
    latest.has_bytes_below = latest.interrupted_sp - calls->probe->state->address - 1 < FRAME_REACH;
    ARRAY_FOREACH (const struct signalled, frame, calls->frames)
        latest.has_bytes_below |= frame->tid == thread->tid && frame->has_bytes_below;
    remove_frames(calls, thread);
    array_push(calls->frames, &latest);
}

/* A frame lies below the interrupted stack pointer or, on an alternate stack, above the handler's.
 * A thread's first hit gives the bytes' value again. */
static bool may_lie_in_frame(struct open_calls *calls, struct thread *self)
{
    const uint64_t address = calls->probe->state->address;
    bool may = false;

    ARRAY_FOREACH (const struct signalled, frame, calls->frames) {
        const uint64_t before = frame->interrupted_sp, sp = thread_sp(self);

        may |= frame->has_bytes_below || (frame->tid == self->tid && address - sp < FRAME_REACH &&
                                          before - sp + FRAME_REACH > 2 * FRAME_REACH);
    }
    remove_frames(calls, self);
    return may;
}

/* The table of calls counts these as writes, because they need pages that can be written. */
static bool only_needs_pages(const struct thread *thread, enum syscall_effect effect)
{
    const char *name = call_name(thread->tracee->arch, &thread->call);
    const unsigned operation = thread->call.arguments[1] & (uint32_t)FUTEX_CMD_MASK;

    if (!strcmp(name, "futex") || !strcmp(name, "futex_time64"))
        return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ||
               operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET;
    if (strstr(name, "fork") || !strncmp(name, "clone", strlen("clone")))
        return effect == EFFECT_ANYWHERE;
    return strstr(name, "mprotect") || !strcmp(name, "futex_waitv") || !strcmp(name, "futex_wait");
}

static bool is_open(const struct thread *thread)
{
    return thread && thread->state != THREAD_GONE && thread->call.number >= 0 &&
           (thread->in_call || thread_has_left_call(thread));
}

static void note_mapped_file(const struct mapping *mapping, void *context)
{
    struct open_calls *calls = context;
    const struct probe_state *state = calls->probe->state;

    if (mapping->inode &&
        ranges_overlap(mapping->start, mapping->end - mapping->start, state->address, state->size))
        calls->inode = mapping->inode;
}

void open_calls_forget_mapping(struct open_calls *calls)
{
    if (calls)
        calls->inode = calls->knows_inode = false;
}

/* The argument with the descriptor of the file that the call changes, or -1. */
static int find_changed_file(const char *name)
{
    if (!strcmp(name, "splice") || !strcmp(name, "copy_file_range"))
        return 2;
    return strstr(name, "write") || strstr(name, "ftruncate") || strstr(name, "sendfile") ||
                   !strcmp(name, "fallocate")
               ? 0
               : -1;
}

/* Even a private mapping shows the changes to its file, until the page is first written. */
static bool may_change_mapped_file(struct open_calls *calls, const struct thread *thread)
{
    const char *name = call_name(thread->tracee->arch, &thread->call);
    const int argument = find_changed_file(name);
    struct stat file;

    if (argument < 0 && strncmp(name, "truncate", strlen("truncate")) != 0)
        return false;
    if (!TAKE_AS(calls->knows_inode, true))
        proc_mappings(calls->probe->target->dir, note_mapped_file, calls);
    if (!calls->inode || argument < 0)
        return calls->inode;

    AUTO_FREE char *link =
        xasprintf("task/%d/fd/%d", thread->tid, (int)thread->call.arguments[argument]);
    return !fstatat(thread->tracee->dir, link, &file, 0) && S_ISREG(file.st_mode) &&
           file.st_ino == calls->inode;
}

static bool may_write(struct open_calls *calls, struct thread *thread)
{
    const enum syscall_effect effect = probe_effect_of_thread(calls->probe, thread);

    return effect != EFFECT_NONE ? !only_needs_pages(thread, effect)
                                 : may_change_mapped_file(calls, thread);
}

static struct thread *thread_of(const struct open_calls *calls, const struct open_call *call)
{
    return tracer_find(calls->probe->target->host->tracer, call->tid);
}

/* Leaves only the calls that can write the bytes, and that of `self`. */
static void drop_harmless(struct open_calls *calls, const struct thread *self)
{
    for (size_t i = utarray_len(calls->list); i-- > 0;) {
        struct open_call *call = &ARRAY_DATA(struct open_call, calls->list)[i];
        struct thread *thread = thread_of(calls, call);

        if (self && thread == self)
            continue;
        if (is_open(thread) && (call->is_examined || may_write(calls, thread)))
            call->is_examined = true;
        else
            array_erase(calls->list, i);
    }
}

/* A thread that waits for a device sleeps uninterruptibly, and counts as awake. */
static long identify_sleep(const struct thread *thread)
{
    return proc_identify_wait(thread->tracee->dir, thread->tid, 'S');
}

bool open_calls_cast_doubt(struct open_calls *calls, struct thread *self, bool has_changed)
{
    if (!calls)
        return false;

    bool is_in_doubt = !thread_has_left_call(self) && may_lie_in_frame(calls, self);
    drop_harmless(calls, self);
    ARRAY_FOREACH (struct open_call, call, calls->list) {
        const struct thread *thread = thread_of(calls, call);

        if (thread == self) {
            is_in_doubt |= call->is_overtaken && !has_changed;
        } else if (!thread_is_entering_call(thread) &&
                   (call->harmless_sleep == NOT_WAITING ||
                    call->harmless_sleep != identify_sleep(thread))) {
            is_in_doubt = call->is_overtaken = true;
        }
    }
    return is_in_doubt;
}

bool open_calls_may_race(const struct open_calls *calls, struct thread *thread)
{
    return calls && thread->call.number >= 0 &&
           (thread->tracee->threads->next || target_next_sharer(calls->probe->target, NULL)) &&
           probe_syscall_effect(calls->probe, &thread->call, NULL, thread_call_result(thread)) ==
               EFFECT_BY_ARGUMENT &&
           !only_needs_pages(thread, EFFECT_BY_ARGUMENT);
}

void open_calls_note_sleepers(struct open_calls *calls)
{
    if (!calls)
        return;
    drop_harmless(calls, NULL);
    ARRAY_FOREACH (struct open_call, call, calls->list) {
        const long sleep = identify_sleep(thread_of(calls, call));

        if (sleep != NOT_WAITING && sleep != call->harmless_sleep &&
            !probe_has_changed(calls->probe))
            call->harmless_sleep = sleep;
    }
}
