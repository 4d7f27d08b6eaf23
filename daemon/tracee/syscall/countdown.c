/* Keeps the deadline of select, pselect and ppoll. */
#include "daemon/tracee/syscall/countdown.h"

#include "arch/syscalls.h"
#include "base/clock.h"
#include "base/proc.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/time_value.h"

static const struct counting_call {
    const char *name;
    int argument;
    enum time_format format;
} counting_calls[] = {
    {"select", 4, TIME_TIMEVAL},    {"_newselect", 4, TIME_TIMEVAL},
    {"pselect6", 4, TIME_TIMESPEC}, {"pselect6_time64", 4, TIME_TIMESPEC_64},
    {"ppoll", 2, TIME_TIMESPEC},    {"ppoll_time64", 2, TIME_TIMESPEC_64},
};

static const struct counting_call *find_counting_call(const struct arch *arch,
                                                      const struct system_call *call)
{
    const char *name = call_name(arch, call);

    /* i386's oldest select takes its arguments from memory. */
    if (arch->word_size == 4 && !strcmp(name, "select"))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(counting_calls); i++)
        if (!strcmp(name, counting_calls[i].name))
            return &counting_calls[i];
    return NULL;
}

/* The timeout is not read yet, because the pages engine writes a call's results late. A stop by job
 * control does not count in an untraced program either. */
void countdown_note_stop(struct thread *thread)
{
    struct countdown *countdown = &thread->restart.countdown;

    if (thread->in_job_stop) {
        *countdown = (struct countdown){0};
    } else if (!countdown->call_end && thread_apparent_result(thread) == -RESTART_UNLESS_HANDLED) {
        countdown->call_end = thread_pc(thread);
        countdown->sp = thread_sp(thread);
        countdown->stopped_at = clock_now();
    }
}

void countdown_after_entry(struct thread *thread)
{
    const struct tracee *tracee = thread->tracee;
    struct countdown *countdown = &thread->restart.countdown;
    /* A debugger may have had the thread call a function meanwhile. */
    const bool is_restart =
        TAKE_AS(countdown->call_end, 0) == thread->call.end && countdown->sp == thread_sp(thread);
    const struct counting_call *counting =
        is_restart ? find_counting_call(tracee->arch, &thread->call) : NULL;
    const uint64_t address = counting ? thread->call.arguments[counting->argument] : 0;
    const uint64_t left = address ? time_value_read(tracee, address, counting->format) : 0;

    if (!left) {
        countdown->deadline = 0;
        return;
    }

    const uint64_t now = clock_now();
    countdown->deadline = countdown->deadline ?: countdown->stopped_at + left;
    time_value_write(tracee, address, counting->format, MAX(countdown->deadline, now) - now);
}

uint64_t countdown_read_timeout(const struct tracee *tracee, const struct system_call *call)
{
    const struct counting_call *counting = find_counting_call(tracee->arch, call);

    return counting ? time_value_read(tracee, call->arguments[counting->argument], counting->format)
                    : 0;
}

/* The kernel ignores descriptors beyond the size of its table, for which the sets may have no room.
 * The pages engine may have given it copies of the sets, to which the registers then point. */
void countdown_empty_sets(struct thread *thread)
{
    const struct tracee *tracee = thread->tracee;
    const struct arch *arch = tracee->arch;
    const struct system_call *call = &thread->restart.call;

    if (!strstr(call_name(arch, call), "select"))
        return;

    AUTO_FREE char *status = xasprintf("task/%d/status", thread->tid);
    const size_t count =
        MIN((int)call->arguments[0], proc_number(tracee->dir, status, "FDSize", 0));
    const size_t size = howmany(count, 8 * arch->word_size) * arch->word_size;
    AUTO_FREE uint8_t *empty = xcalloc(size + 1, 1);

    for (int i = 1; i <= 3; i++) {
        const int index = arch->calls->arguments[i];

        if (call->arguments[i])
            tracee_poke(tracee,
                        calls_hide_number(arch) ? call->arguments[i]
                                                : thread_registers(thread)->value[index],
                        empty, size);
    }
}
