/* Enforces the timeouts of system calls that we have made the thread repeat. */
#include "daemon/tracee/syscall/timeout.h"

#include <elf.h>
#include <errno.h>
#include <sys/socket.h>

#include "arch/liveness.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/socket.h"
#include "daemon/tracee/syscall/completion_wait.h"
#include "daemon/tracee/syscall/countdown.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/terminal_read.h"
#include "daemon/tracee/syscall/time_value.h"
#include "daemon/tracee/thread/descriptor.h"
#include "daemon/tracee/thread/tracee.h"

enum timeout_kind {
    MILLISECONDS,
    TIMESPEC, /* two fields of the target's word size */
    TIMESPEC_64,
    IO_URING_WAIT, /* a struct io_uring_getevents_arg, which points to a TIMESPEC_64 */
    RECEIVES,      /* a socket's SO_RCVTIMEO, or a terminal's VTIME */
    SENDS,         /* a socket's SO_SNDTIMEO */
};

static const struct timed_call {
    const char *name;
    enum timeout_kind kind;
    int argument;
    int result; /* what the call returns when its time is up */
} timed_calls[] = {
    {"epoll_wait", MILLISECONDS, 3, 0},
    {"epoll_pwait", MILLISECONDS, 3, 0},
    {"epoll_pwait2", TIMESPEC_64, 3, 0},
    {"io_getevents", TIMESPEC, 4, 0},
    {"io_pgetevents", TIMESPEC, 4, 0},
    {"io_pgetevents_time64", TIMESPEC_64, 4, 0},
    {"io_uring_enter", IO_URING_WAIT, 4, -ETIME},
    {"rt_sigtimedwait", TIMESPEC, 2, -EAGAIN},
    {"rt_sigtimedwait_time64", TIMESPEC_64, 2, -EAGAIN},
    {"semtimedop", TIMESPEC, 3, -EAGAIN},
    {"semtimedop_time64", TIMESPEC_64, 3, -EAGAIN},
    {"read", RECEIVES, 0, -EAGAIN},
    {"readv", RECEIVES, 0, -EAGAIN},
    {"preadv2", RECEIVES, 0, -EAGAIN},
    {"recv", RECEIVES, 0, -EAGAIN},
    {"recvfrom", RECEIVES, 0, -EAGAIN},
    {"recvmsg", RECEIVES, 0, -EAGAIN},
    {"accept", RECEIVES, 0, -EAGAIN},
    {"accept4", RECEIVES, 0, -EAGAIN},
    {"connect", SENDS, 0, -EINPROGRESS},
    {"write", SENDS, 0, -EAGAIN},
    {"writev", SENDS, 0, -EAGAIN},
    {"pwritev2", SENDS, 0, -EAGAIN},
    {"send", SENDS, 0, -EAGAIN},
    {"sendto", SENDS, 0, -EAGAIN},
    {"sendmsg", SENDS, 0, -EAGAIN},
    {"sendmmsg", SENDS, 0, -EAGAIN},
    {"recvmmsg", RECEIVES, 0, -EAGAIN},
    {"recvmmsg_time64", RECEIVES, 0, -EAGAIN},
    {"sendfile", SENDS, 0, -EAGAIN},
    {"sendfile64", SENDS, 0, -EAGAIN},
};

static const struct timed_call *find_timed_call(const struct tracee *tracee,
                                                const struct system_call *call,
                                                uint64_t arguments[CALL_ARGUMENTS])
{
    const char *name = call_unwrap(tracee, call, arguments);

    for (size_t i = 0; i < COUNT_OF(timed_calls); i++)
        if (!strcmp(name, timed_calls[i].name))
            return &timed_calls[i];
    return NULL;
}

static uint64_t read_io_uring_timeout(const struct tracee *tracee, uint32_t flags, uint64_t address)
{
    enum { TIMEOUT_OFFSET = 16 };
    uint64_t timeout;

    return (flags & (URING_EXT_ARG | URING_ABS_TIMER | URING_EXT_ARG_REG)) == URING_EXT_ARG &&
                   tracee_peek(tracee, address + TIMEOUT_OFFSET, &timeout, sizeof timeout)
               ? time_value_read(tracee, timeout, TIME_TIMESPEC_64)
               : 0;
}

uint64_t socket_timeout(int socket, int option)
{
    struct timeval timeout;

    if (getsockopt(socket, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof timeout}))
        return 0;
    return time_in_nanoseconds(timeout.tv_sec, timeout.tv_usec * 1000);
}

struct timeout {
    uint64_t duration; /* 0 if there is none */
    int result;
};

static struct timeout read_file_timeout(const struct thread *thread, const struct timed_call *timed,
                                        int fd)
{
    const mode_t type = descriptor_status(thread, fd).type;

    if (type == S_IFCHR && timed->kind == RECEIVES) {
        const struct terminal_wait wait = terminal_wait_of(thread, fd);

        return (struct timeout){.duration = wait.bytes ? 0 : wait.timeout};
    }

    AUTO_CLOSE int copy = descriptor_copy_socket(thread, fd, type);
    /* On a Unix socket, a connect that has timed out does not go on in the background. */
    const bool gives_up =
        timed->result == -EINPROGRESS && socket_option(copy, SO_DOMAIN) == AF_UNIX;
    return (struct timeout){
        socket_timeout(copy, timed->kind == RECEIVES ? SO_RCVTIMEO : SO_SNDTIMEO),
        gives_up ? -EAGAIN : timed->result};
}

static struct timeout read_timeout(const struct thread *thread, const struct system_call *call)
{
    const struct tracee *tracee = thread->tracee;
    uint64_t arguments[CALL_ARGUMENTS];
    const struct timed_call *timed = find_timed_call(tracee, call, arguments);

    if (!timed)
        return (struct timeout){0};

    const uint64_t argument = arguments[timed->argument];
    struct timeout timeout = {.result = timed->result};
    switch (timed->kind) {
    case MILLISECONDS:
        timeout.duration = MAX((int)argument, 0) * MILLISECOND;
        break;
    case TIMESPEC:
        timeout.duration = time_value_read(tracee, argument, TIME_TIMESPEC);
        break;
    case TIMESPEC_64:
        timeout.duration = time_value_read(tracee, argument, TIME_TIMESPEC_64);
        break;
    case IO_URING_WAIT:
        timeout.duration = read_io_uring_timeout(tracee, arguments[3], argument);
        break;
    default:
        return read_file_timeout(thread, timed, (int)argument);
    }
    return timeout;
}

bool call_may_have_timeout(const struct tracee *tracee, long number)
{
    uint64_t arguments[CALL_ARGUMENTS];

    return find_timed_call(tracee, &(struct system_call){.number = number}, arguments);
}

bool call_has_timeout(const struct thread *thread, const struct system_call *call)
{
    return read_timeout(thread, call).duration;
}

void timeout_find(struct thread *thread)
{
    struct restart *restart = &thread->restart;

    if (restart->deadline)
        return;

    const struct timeout timeout = read_timeout(thread, &restart->call);
    const uint64_t duration =
        timeout.duration ?: countdown_read_timeout(thread->tracee, &restart->call);
    restart->deadline = duration ? restart->began + duration : 0;
    restart->result_at_deadline = timeout.result;
}

void timeout_announce(const struct thread *thread)
{
    uint64_t *next = &thread->tracee->tracer->next_deadline;
    const uint64_t deadline = thread->restart.deadline;

    if (deadline && (!*next || deadline < *next))
        *next = deadline;
}

uint64_t timeouts_enforce(struct tracer *tracer)
{
    const uint64_t now = clock_now();

    if (tracer->next_deadline && tracer->next_deadline <= now) {
        tracer->next_deadline = 0;
        for (struct thread *thread = tracer->threads; thread; thread = thread->hh.next) {
            if (thread->state != THREAD_IN_CALL || !thread->restart.deadline)
                continue;
            if (thread->restart.deadline > now)
                timeout_announce(thread);
            else
                thread_interrupt(thread);
        }
    }
    return tracer->next_deadline ? tracer->next_deadline - now : 0;
}

bool timeout_ends_call(struct thread *thread)
{
    const struct restart *restart = &thread->restart;
    const bool is_over = restart->deadline && restart->deadline <= clock_now();

    if (is_over) {
        countdown_empty_sets(thread);
        thread_replace_failure(thread, restart->result_at_deadline);
    }
    return is_over;
}

static void check_call_site(const struct mapping *mapping, void *context)
{
    struct call_site *site = context;

    if (site->end > mapping->start && site->end <= mapping->end)
        site->is_in_libc = mapping_is_named(mapping, "libc.so") ||
                           mapping_is_named(mapping, "libc-2.") ||
                           mapping_is_named(mapping, "ld-musl-");
}

/* Many threads wait at the same place, so the last answer is kept. */
static bool is_made_by_libc(struct tracee *tracee, const struct system_call *call)
{
    if (tracee->last_timed_site.end != call->end) {
        tracee->last_timed_site = (struct call_site){.end = call->end};
        proc_mappings(tracee->dir, check_call_site, &tracee->last_timed_site);
    }
    return tracee->last_timed_site.is_in_libc;
}

/* The callers of a shared C library expect to lose the register. Elsewhere the code has to show
 * that, which it can only for x86-64's r10: no function takes an argument in that, so the one that
 * makes the call has changed it already. Such code may also use its red zone. */
static bool may_change_argument(struct tracee *tracee, const struct system_call *call,
                                const struct timed_call *timed)
{
    const struct memory code = breakpoints_memory(tracee->breakpoints);

    return is_made_by_libc(tracee, call) ||
           (tracee->arch->elf_machine == EM_X86_64 && timed->kind == MILLISECONDS &&
            register_is_dead(tracee->decoder, &code, call->end,
                             tracee->arch->calls->arguments[timed->argument]));
}

/* The program's own struct must not change, so a copy goes into the far end of the red zone. The C
 * library's wrappers keep nothing there, and no signal's frame can overwrite it before the call
 * has read it. Returns its address, or 0. */
static uint64_t write_timespec(struct thread *thread, uint64_t time)
{
    const struct arch *arch = thread->tracee->arch;
    const uint64_t place = thread_sp(thread) - red_zone_size(arch);

    return red_zone_size(arch) && time_value_write(thread->tracee, place, TIME_TIMESPEC_64, time)
               ? place
               : 0;
}

/* Nobody can put the argument back after the call, so it is changed only where nothing reads it
 * again. On Alpha the register holds the flag for a failure. */
void timeout_shorten(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    const struct restart *restart = &thread->restart;
    uint64_t arguments[CALL_ARGUMENTS];
    const struct timed_call *timed =
        restart_repeats_call(restart) && !calls_hide_number(arch)
            ? find_timed_call(thread->tracee, &restart->call, arguments)
            : NULL;

    if (!timed || timed->kind > TIMESPEC_64)
        return;
    timeout_find(thread);

    const int index = arch->calls->arguments[timed->argument];
    struct registers registers = *thread_registers(thread);
    /* A debugger may have changed the registers. */
    if (!restart->deadline || registers.value[index] != arguments[timed->argument] ||
        restart->call.end - thread_pc(thread) > arch->calls->code_size ||
        !may_change_argument(thread->tracee, &restart->call, timed))
        return;

    const uint64_t now = clock_now(), left = MAX(restart->deadline, now) - now;
    if (timed->kind == MILLISECONDS)
        registers.value[index] = howmany(left, MILLISECOND);
    else
        registers.value[index] = write_timespec(thread, left) ?: registers.value[index];
    thread_put_registers(thread, &registers);
}
