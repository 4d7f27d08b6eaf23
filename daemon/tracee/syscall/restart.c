/* Repeats the system calls that tracing has made fail with EINTR. */
#include "daemon/tracee/syscall/restart.h"

#include <errno.h>

#include "arch/syscalls.h"
#include "base/clock.h"
#include "base/proc.h"
#include "daemon/tracee/syscall/completion_wait.h"
#include "daemon/tracee/syscall/countdown.h"
#include "daemon/tracee/syscall/received_message.h"
#include "daemon/tracee/syscall/short_count.h"
#include "daemon/tracee/syscall/short_io.h"
#include "daemon/tracee/syscall/sleep_time.h"
#include "daemon/tracee/syscall/socket_error.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/timeout.h"
#include "daemon/tracee/syscall/transfer.h"
#include "daemon/tracee/syscall/transfer_call.h"
#include "daemon/tracee/thread/tracee.h"

/* glibc has handlers for these in every threaded program, but they are hardly ever sent. */
#define LIBC_SIGNALS (SIGNAL_BIT(32) | SIGNAL_BIT(33))

/* The calls that a stop makes fail with EINTR: see signal(7), "Interruption of system calls and
 * library functions by stop signals". Where a call's number is unknown, it is most likely one of
 * these. */
static bool fails_at_any_stop(const struct arch *arch, long number)
{
    static const char *const prefixes[] = {
        "epoll_",         "rt_sigtimedwait",
        "semop",          "semtimedop",
        "io_getevents",   "io_pgetevents",
        "io_uring_enter", "read",
        "write",          "preadv",
        "pwritev",        "recv",
        "send",           "accept",
        "connect",        "splice",
        "socketcall",     "ipc",
    };
    const char *name = number < 0 ? NULL : arch->syscall_name(number);

    for (size_t i = 0; name && i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return number < 0;
}

/* A driver or a FUSE server can fail any other call with EINTR, which asks the caller to try again.
 * It may also do so for reasons of its own. close has closed the file even then, and the result of
 * sigreturn is that of an earlier call. */
static bool is_safe_to_repeat(const struct thread *thread, const struct system_call *call)
{
    const struct arch *arch = thread->tracee->arch;
    const char *name = call_name(arch, call);

    return fails_at_any_stop(arch, call->number) ||
           (strcmp(name, "close") != 0 && !strstr(name, "sigreturn") &&
            thread_may_have_been_woken(thread));
}

/* arm64 and RISC-V decide on a restart before they stop for a signal. A tracer is too late to ask
 * for one there, and has to move the pc back itself. */
static bool needs_rewinding(const struct arch *arch)
{
    return !arch->failed_call && !calls_hide_number(arch);
}

/* On a CPU with no `failed_call`, the return from a signal handler to a call that it interrupted
 * looks just like the return of that call. But the kernel's copies of the number and arguments are
 * then those of sigreturn, so the call cannot be repeated. */
static bool may_be_back_from_handler(const struct thread *thread)
{
    const struct restart *restart = &thread->restart;

    if (thread->tracee->arch->failed_call || restart->was_asleep)
        return false;
    return restart->has_stopped ? restart->handler_has_interrupted
                                : thread_caught_signals(thread) & ~(FAULT_SIGNALS | LIBC_SIGNALS);
}

/* From now on the thread's calls are followed, until it has come back and makes the next one. Of
 * nested handlers only the outermost counts. */
static void note_handler(struct thread *thread, bool has_returned)
{
    struct restart *restart = &thread->restart;

    if (thread->tracee->arch->failed_call ||
        (restart->handler_has_interrupted && !restart->handler_has_returned))
        return;
    restart->handler_has_interrupted = true;
    restart->handler_has_returned = has_returned;
    restart->interrupted_sp = thread_sp(thread);
}

static bool has_seen_entry(const struct thread *thread)
{
    return thread_is_leaving_call(thread) && thread->call.number >= 0;
}

static bool find_call(struct thread *thread, struct system_call *call)
{
    const bool is_seen = has_seen_entry(thread);

    if (is_seen ? thread->call.end != thread_pc(thread) : may_be_back_from_handler(thread)) {
        struct restart *restart = &thread->restart;

        restart->is_in_doubt = !restart->has_stopped && needs_rewinding(thread->tracee->arch) &&
                               thread_recall_call(thread, &restart->call);
        note_handler(thread, true);
        return false;
    }
    *call = thread->call;
    return is_seen ? !call->is_compat : thread_recall_call(thread, call);
}

static bool is_for_handler(struct thread *thread)
{
    const int dir = thread->tracee->dir;
    const pid_t tid = thread->tid;
    const uint64_t pending = proc_signals(dir, tid, "SigPnd") | proc_signals(dir, tid, "ShdPnd");
    const uint64_t due = (pending ? pending & ~proc_signals(dir, tid, "SigBlk") : 0) |
                         (thread->signal ? SIGNAL_BIT(thread->signal) : 0);

    return due && (due & thread_caught_signals(thread));
}

static struct call_start ask_bpf(const struct thread *thread)
{
    const struct tracee *tracee = thread->tracee;

    return tracee->bpf_following == FOLLOWING_GRANTED
               ? tracee->tracer->find_call_start(tracee->tracer->context, thread)
               : (struct call_start){0};
}

static void recall_control_size(struct thread *thread, const struct system_call *call)
{
    const uint64_t address = message_control_of(thread->tracee, call).address;
    const struct call_start start = address ? ask_bpf(thread) : (struct call_start){0};

    if (start.time)
        thread->restart.control = (struct control_buffer){address, start.control_size};
}

static void recall_start(struct thread *thread, const struct system_call *call)
{
    thread->restart.began = ask_bpf(thread).time ?: sleep_time_began(thread, call);
    thread->restart.deadline = 0;
}

static void repeat(struct thread *thread, const struct system_call *call)
{
    const struct arch *arch = thread->tracee->arch;
    struct restart *restart = &thread->restart;

    if (!is_safe_to_repeat(thread, call) || (needs_rewinding(arch) && is_for_handler(thread)))
        return;
    restart->call = *call;
    if (!has_seen_entry(thread))
        recall_start(thread, call);
    if (timeout_ends_call(thread))
        return;
    restart->phase = RESTART_REPEATS;
    if (needs_rewinding(arch)) {
        thread_repeat_call(thread, call);
        return;
    }
    thread_replace_failure(thread, -RESTART_UNLESS_HANDLED);
    /* The kernel restarts the call only if it checks for signals on the way out, as an interrupt
     * makes it do. */
    if (thread_is_leaving_call(thread))
        thread_interrupt(thread);
}

/* The kernel restarts io_pgetevents and a read of a terminal by itself, but with all of the
 * timeout. */
static void keep_deadline(struct thread *thread, const struct system_call *call)
{
    struct restart *restart = &thread->restart;

    if (!call_has_timeout(thread, call) || is_for_handler(thread))
        return;
    restart->call = *call;
    if (!restart->began)
        recall_start(thread, call);
    if (!timeout_ends_call(thread))
        restart->phase = RESTART_BY_KERNEL;
}

static void complete(struct thread *thread, const struct system_call *call, uint64_t done)
{
    struct restart *restart = &thread->restart;

    short_count_note_minimum(thread, call, done);
    if (!short_io_exists(thread, call, done) || is_for_handler(thread))
        return;
    /* The timeout of such a wait runs on over all the parts. BPF tells the start of no other call
     * that has returned a count. */
    if (call_waits_for_completions(thread->tracee->arch, call->number)) {
        if (!restart->began)
            recall_start(thread, call);
        restart->call = *call;
        timeout_find(thread);
    } else if (!restart->began) {
        restart->began = sleep_time_began(thread, call);
    }
    restart->next_part_mode = PART_TRIES;
    short_io_begin(thread, call, done);
}

static void finish_call(struct thread *thread, const struct system_call *call)
{
    const int64_t result = thread_apparent_result(thread);

    if (!has_seen_entry(thread))
        recall_control_size(thread, call);
    if (result == -EINTR)
        repeat(thread, call);
    else if (is_restart_error(-result))
        keep_deadline(thread, call);
    else
        complete(thread, call, result);
}

void restart_doubted_call(struct thread *thread)
{
    const struct system_call call = thread->restart.call;

    finish_call(thread, &call);
}

void restart_if_cut_short(struct thread *thread)
{
    struct restart *restart = &thread->restart;
    struct system_call call;

    restart->is_in_doubt = false;
    if (restart->handler_has_interrupted && thread_is_leaving_call(thread))
        restart->handler_has_returned |= thread_sp(thread) == restart->interrupted_sp;
    if (restart->phase == RESTART_REST_ENTERED) {
        short_io_add_part(thread);
        if (restart->phase == RESTART_REST_DUE && is_for_handler(thread))
            restart->phase = RESTART_NONE;
        return;
    }
    if (has_seen_entry(thread) && !restart->shows_parts)
        socket_error_hand_back(thread);
    if (restart->phase == RESTART_REST_DUE || restart->phase == RESTART_REST_BROKEN)
        return;

    const int64_t result = thread_apparent_result(thread);
    const long number =
        has_seen_entry(thread) ? thread->call.number : thread_apparent_number(thread);
    const bool may_restart_timeout = is_restart_error(-result) && !restart->phase &&
                                     call_may_have_timeout(thread->tracee, number);
    if ((result == -EINTR || may_restart_timeout ||
         short_io_may_be_short(thread->tracee, number, result)) &&
        find_call(thread, &call))
        finish_call(thread, &call);
    if (!restart->phase)
        countdown_note_stop(thread);
}

void restart_after_shared_signal(struct tracee *tracee)
{
    tracee->diversion.shared_signals++;
    for (struct thread *thread = tracee->stopped; thread; thread = thread->next_stopped) {
        const struct restart *restart = &thread->restart;

        if (!thread->waiting || !thread_is_leaving_call(thread) || restart->phase)
            continue;
        if (restart->shows_parts)
            complete(thread, &restart->call, restart->count);
        else
            restart_if_cut_short(thread);
    }
}

void restart_note_mask_of_call(struct thread *thread)
{
    static const char *const names[] = {"sigsuspend", "ppoll", "pselect", "epoll_pwait"};
    const struct tracee *tracee = thread->tracee;
    const int64_t error = -thread_apparent_result(thread);

    thread->restart.unblocked_by_call = 0;
    if (!tracee->threads->next || (error != EINTR && !is_restart_error(error)))
        return;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strstr(call_name(tracee->arch, &thread->call), names[i]))
            thread->restart.unblocked_by_call = ~proc_signals(tracee->dir, thread->tid, "SigBlk");
}

/* A driver or a FUSE server can fail these with EINTR. */
static bool uses_file(const char *name)
{
    static const char *const words[] = {
        "open",   "creat", "stat",  "access", "link",  "dir",      "mknod",
        "rename", "chmod", "chown", "utime",  "xattr", "truncate", "fallocate",
        "sync",   "flock", "fcntl", "ioctl",  "lseek",
    };

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(name, words[i]))
            return true;
    return false;
}

bool restart_is_needed_if_interrupted(const struct thread *thread)
{
    return thread_is_entering_call(thread) && !thread->call.is_compat &&
           (thread->restart.phase == RESTART_REST_ENTERED ||
            fails_at_any_stop(thread->tracee->arch, thread->call.number) ||
            uses_file(call_name(thread->tracee->arch, &thread->call)) ||
            transfer_is_possible(thread->tracee, thread->call.number));
}

void restart_before_signal(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    struct restart *restart = &thread->restart;

    if (!thread->signal || restart->phase == RESTART_REST_BROKEN ||
        (!restart->phase && !restart->countdown.call_end && arch->failed_call) ||
        !(thread_caught_signals(thread) & SIGNAL_BIT(thread->signal)))
        return;
    restart->countdown.call_end = 0;
    if (thread_is_at_call(thread) || thread_is_past_call(thread))
        note_handler(thread, false);
    if (TAKE_AS(restart->phase, RESTART_NONE) != RESTART_REPEATS || !needs_rewinding(arch) ||
        thread_pc(thread) != restart->call.end - arch->calls->code_size)
        return;

    struct registers registers = *thread_registers(thread);
    registers.value[arch->pc] = restart->call.end;
    registers.value[arch->result] = -EINTR;
    thread_put_registers(thread, &registers);
}

void restart_after_entry(struct thread *thread)
{
    struct restart *restart = &thread->restart;
    const bool is_repeated = restart_repeats_call(restart);
    const enum restart_phase phase = TAKE_AS(restart->phase, RESTART_NONE);

    restart->shows_parts = false;
    restart->handler_has_interrupted &= !TAKE_AS(restart->handler_has_returned, false);
    restart->shared_signals = thread->tracee->diversion.shared_signals;
    thread_read_call(thread, &thread->call);
    countdown_after_entry(thread);
    if (phase != RESTART_REST_LOADED)
        restart->control = message_control_of(thread->tracee, &thread->call);
    if (is_repeated && thread->call.end == restart->call.end) {
        restart->call = thread->call;
        timeout_find(thread);
        return;
    }
    if (phase == RESTART_REST_LOADED) {
        restart->phase = RESTART_REST_ENTERED;
        return;
    }
    transfer_note_file(thread);
    restart->began = clock_now();
    restart->deadline = restart->final_count = 0;
}

void restart_before_unseen_calls(struct thread *thread)
{
    struct restart *restart = &thread->restart;

    restart->countdown = (struct countdown){0};
    if (restart->phase)
        return;
    restart->control = (struct control_buffer){0};
    restart->file = (struct file_identity){0};
    restart->began = 0;
}
