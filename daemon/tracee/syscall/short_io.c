/* Completes a blocking write, or another transfer, that tracing has made return short. */
#include "daemon/tracee/syscall/short_io.h"

#include <errno.h>

#include "daemon/tracee/syscall/borrowed_stack.h"
#include "daemon/tracee/syscall/completion_wait.h"
#include "daemon/tracee/syscall/filtered_part.h"
#include "daemon/tracee/syscall/short_count.h"
#include "daemon/tracee/syscall/socket_error.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/transfer.h"
#include "daemon/tracee/syscall/transfer_call.h"

bool short_io_may_be_short(const struct tracee *tracee, long number, int64_t result)
{
    return result > 0 ? transfer_is_possible(tracee, number)
                      : !result && call_waits_for_completions(tracee->arch, number);
}

bool short_io_exists(const struct thread *thread, const struct system_call *call, uint64_t done)
{
    return transfer_find_part(thread, call, done, &(struct transfer_part){0});
}

void short_io_begin(struct thread *thread, const struct system_call *call, uint64_t done)
{
    if (thread->tracee->detaches_at_once || (done && done == thread->restart.final_count) ||
        !short_count_is_ours(thread, call, done))
        return;
    thread->restart.phase = RESTART_REST_DUE;
    thread->restart.call = *call;
    thread->restart.count = done;
}

void short_io_load(struct thread *thread)
{
    struct restart *restart = &thread->restart;
    struct transfer_part part;

    if (restart->phase != RESTART_REST_DUE)
        return;
    restart->borrowed.size = 0;
    if (thread_has_bytes_left(thread) &&
        transfer_find_part(thread, &restart->call, restart->count, &part) &&
        transfer_prepare_part(thread, &part, restart->count)) {
        thread_repeat_call(thread, &part.call);
        restart->part = part.call;
        restart->phase = RESTART_REST_LOADED;
    } else {
        restart->phase = RESTART_NONE;
    }
}

static void show_own_call(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    const struct register_flag *failure = &arch->calls->failure;
    struct registers registers = *thread_registers(thread);

    borrowed_stack_restore(thread);
    call_load(arch, &thread->restart.call, &registers);
    registers.value[arch->pc] = thread->restart.call.end;
    /* Otherwise a later stop would pair our call's number with the program's arguments. */
    if (arch->calls->entered_number != REGISTER_NONE)
        registers.value[arch->calls->entered_number] = thread->restart.call.number;
    /* This clears the failure flag, which on Alpha is a whole register. */
    if (failure->mask)
        registers.value[failure->index] &= calls_hide_number(arch) ? 0 : ~(uint64_t)failure->mask;
    registers.value[arch->result] = thread->restart.count;
    thread_put_registers(thread, &registers);
}

void short_io_unload(struct thread *thread)
{
    if (thread->restart.phase != RESTART_REST_LOADED || thread->status == CALL_SIGNAL)
        return;
    show_own_call(thread);
    thread->restart.phase = RESTART_REST_DUE;
}

void short_io_add_part(struct thread *thread)
{
    struct restart *restart = &thread->restart;
    const int64_t result = thread_call_result(thread);
    const bool has_waited = restart->part_mode == PART_WAITS;
    const bool would_block = restart->part_mode == PART_TRIES && result == -EAGAIN;
    const bool may_go_on = would_block ||
                           short_io_may_be_short(thread->tracee, restart->call.number, result) ||
                           result == -EINTR || is_restart_error(-result);
    struct transfer_part part;

    filtered_part_end(thread);
    restart->phase = RESTART_NONE;
    socket_error_note(thread, result);
    /* A debugger has changed the pc. */
    if (thread_pc(thread) != restart->call.end)
        return;
    restart->last_part = MAX(result, 0);
    transfer_find_part(thread, &restart->call, restart->count, &part);
    restart->was_part_idle =
        has_waited || restart->last_part <= (part.starts_again ? restart->count : 0);
    restart->count = transfer_add_part(thread, &part, restart->count, restart->last_part);
    if (has_waited)
        restart->next_part_mode = result > 0 ? PART_BLOCKS : PART_WAITS;
    else
        restart->next_part_mode = would_block ? PART_WAITS : PART_TRIES;
    show_own_call(thread);
    restart->shows_parts = true;
    /* A part that fails may raise SIGPIPE, whose stop must not lead to another part. */
    if (!may_go_on)
        restart->final_count = restart->count;
    else if (short_io_exists(thread, &restart->call, restart->count))
        short_io_begin(thread, &restart->call, restart->count);
}

void short_io_show(struct thread *thread)
{
    if (thread->restart.shows_parts)
        show_own_call(thread);
}

int64_t short_io_own_result(const struct thread *thread, int64_t shown)
{
    return thread->restart.shows_parts ? (int64_t)thread->restart.last_part : shown;
}
