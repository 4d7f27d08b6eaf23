/* Looks for the signal frame that a thread may have just returned through. That frame is still
 * there, and holds the thread's present registers. */
#include "daemon/tracee/signal_return.h"

#include <signal.h>
#include <string.h>

#include "daemon/tracee/inject.h"
#include "daemon/tracee/syscall/restart.h"

enum {
    FRAME_SIZE_MAX = 128 << 10, /* with the largest vector registers */
    CHUNK = 4096,
    SAVED_REGISTERS = 31, /* a frame has at least these, in the order of struct registers */
    BELOW_STACK_POINTER = 64,
};

static bool has_frame_below(struct thread *thread, uint64_t top)
{
    const struct memory memory = breakpoints_memory(thread->tracee->breakpoints);
    const uint64_t start = (top - FRAME_SIZE_MAX) & -(uint64_t)CHUNK;
    AUTO_FREE uint8_t *bytes = xcalloc(1, top - start);

    for (uint64_t at = 0; at < top - start; at += CHUNK)
        memory.read(&memory, start + at, bytes + at, MIN(CHUNK, top - start - at));
    return memmem(bytes, top - start, thread_registers(thread)->value,
                  SAVED_REGISTERS * sizeof(uint64_t));
}

/* Only the thread itself can ask for that. Returns false if it could not be made to. */
static bool read_alternate_stack(struct thread *thread, uint64_t sp, stack_t *stack)
{
    const struct memory memory = breakpoints_memory(thread->tracee->breakpoints);
    const uint64_t place = sp - BELOW_STACK_POINTER;
    struct injector injector = {0};
    AUTO(injection_end) struct injection injection = {0};

    if (thread_seccomp(thread) != SECCOMP_HARMLESS)
        return false;
    injection_begin(&injection, &injector, thread, &(struct interruption){0});
    return !INJECT(&injection, "sigaltstack", 0, place) &&
           memory_read(&memory, place, stack, sizeof *stack);
}

void signal_return_rule_out(struct thread *thread)
{
    stack_t stack;

    if (!TAKE_AS(thread->restart.is_in_doubt, false) || thread->state != THREAD_STOPPED ||
        thread->signal || thread->in_job_stop)
        return;

    const uint64_t sp = thread_registers(thread)->value[thread->tracee->arch->sp];
    if (!has_frame_below(thread, sp) && read_alternate_stack(thread, sp, &stack) &&
        thread->state == THREAD_STOPPED &&
        !(stack.ss_size && has_frame_below(thread, (uintptr_t)stack.ss_sp + stack.ss_size)))
        restart_doubted_call(thread);
}
