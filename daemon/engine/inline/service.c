/* Borrows a thread of a frozen process to make system calls, in a way that survives our death. */
#include "daemon/engine/inline/service.h"

#include "arch/x86/inline/calls.h"
#include "arch/x86/inline/condition.h"
#include "arch/x86/x86.h"
#include "daemon/engine/shared_address_space.h"

enum { CALL_SIZE = 2, NR_RT_SIGPROCMASK = 14, NR_RESTART_SYSCALL = 219 };

void thread_leave_call(struct thread *thread)
{
    while (thread->state == THREAD_STOPPED && thread->in_call && thread->stop.kind != STOP_VFORK) {
        const struct stop stop = thread->stop;
        const bool is_unhandled = thread->waiting && stop.kind != STOP_CALL_ENTRY;

        thread_interrupt(thread);
        thread_continue(thread, PTRACE_SYSCALL);
        wait_until_frozen(thread, FREEZE_ALL);
        if (is_unhandled && stop.kind != STOP_PAUSED && thread->state == THREAD_STOPPED)
            tracer_enqueue(thread, stop.kind, stop.detail);
    }
}

/* How much there is to go wrong if this thread is borrowed and the worker dies. */
static int rank(struct thread *thread)
{
    if (thread->state != THREAD_STOPPED || (thread->in_call && thread->stop.kind == STOP_VFORK))
        return INT_MAX;
    return 8 * !!thread->signal + 4 * thread->in_call + 2 * !!thread->restart.phase +
           thread_is_in_call(thread);
}

struct thread *service_choose_thread(const struct tracee *tracee)
{
    struct thread *best = NULL;
    int best_rank = INT_MAX;

    MEMORY_THREADS_FOREACH (thread, tracee) {
        const int own = best_rank ? rank(thread) : INT_MAX;

        if (own < best_rank) {
            best = thread;
            best_rank = own;
        }
    }
    if (best)
        thread_leave_call(best);
    return best && thread_takes_injection(best) && thread_registers(best)->known ? best : NULL;
}

/* The registers with which the kernel would resume the thread. */
static struct registers as_resumed(struct registers registers)
{
    uint64_t *value = registers.value;

    if (registers_await_restart(&arch_x86_64, &registers)) {
        value[X86_RAX] = (int64_t)value[X86_RAX] == -LAST_RESTART_ERROR ? NR_RESTART_SYSCALL
                                                                        : value[X86_ORIG_RAX];
        value[X86_RIP] -= CALL_SIZE;
    }
    value[X86_ORIG_RAX] = UINT64_MAX;
    return registers;
}

/* A system call, and then what the kernel would do on resuming the thread. */
static void write_code(struct assembler *code, struct registers registers, uint64_t mask)
{
    enum { CHANGED = 0x0fd7 }; /* the registers that a function may change, and rsp */
    const uint64_t *value = registers.value;

    ASSEMBLE(code, 0x0f, 0x05);
    /* Signals come in again here, so the thread must be on its own stack. */
    assemble_constant(code, INLINE_RSP, value[X86_RSP]);
    /* The number, SIG_SETMASK, no old mask, its size, and the mask's address. */
    ASSEMBLE(code, 0xb8, NR_RT_SIGPROCMASK, 0, 0, 0, 0xbf, 2, 0, 0, 0, 0x31, 0xd2, 0x41, 0xba, 8, 0,
             0, 0);
    const struct distance to_mask = ASSEMBLE_JUMP(code, 4, 0x48, 0x8d, 0x35);
    ASSEMBLE(code, 0x0f, 0x05, 0x66, 0xb8, value[X86_EFLAGS] >> 11 & 1, value[X86_EFLAGS]);
    assemble_set_flags(code);
    for (int number = 0; number < INLINE_GENERAL; number++)
        if ((CHANGED >> number & 1) && number != INLINE_RSP)
            assemble_constant(code, number, value[inline_register_indexes[number]]);
    ASSEMBLE(code, 0xff, 0x25, 0, 0, 0, 0); /* a jump to the address that follows */
    assemble_number(code, value[X86_RIP], sizeof(uint64_t));
    assembler_resolve(code, to_mask, assembler_here(code));
    assemble_number(code, mask, sizeof mask);
}

void service_begin(struct service *service, struct tracee *tracee, uint64_t slack)
{
    struct thread *thread = service_choose_thread(tracee);
    AUTO(assembler_done) struct assembler code;

    *service = (struct service){.injection.has_failed = true, .injector.site = slack};
    assembler_init(&code, slack);
    if (!thread || !tracee_peek(tracee, slack, service->slack, sizeof service->slack))
        return;
    /* The filter may have come by a call that has no hook. */
    service->injector.suspends_seccomp = thread_seccomp(thread) != SECCOMP_HARMLESS;
    if (service->injector.suspends_seccomp && !thread_may_suspend_seccomp(thread))
        return;
    service->registers = *thread_registers(thread);
    write_code(&code, as_resumed(service->registers), thread_signal_mask(thread));
    if (utstring_len(&code.code) > SERVICE_CODE_SIZE ||
        !tracee_poke(tracee, slack, utstring_body(&code.code), utstring_len(&code.code)))
        return;

    /* The injection starts and ends with the thread in that code, so its mask is covered too. */
    struct registers parked = service->registers;
    parked.value[X86_RIP] = slack + CALL_SIZE;
    parked.value[X86_ORIG_RAX] = UINT64_MAX;
    thread_put_registers(thread, &parked);
    service->thread = thread;
    injection_begin(&service->injection, &service->injector, thread, &(struct interruption){0});
}

struct diverted {
    struct thread *thread;
    struct registers registers;
};

/* Only the kernel can decide between a restart and a signal's handler. And a vfork child is using
 * its parent's stack. */
static bool can_divert(struct thread *thread)
{
    return thread->state == THREAD_STOPPED && !(thread->signal && thread_is_in_call(thread)) &&
           !(thread->in_call && thread->stop.kind == STOP_VFORK) && thread_registers(thread)->known;
}

static bool push(const struct tracee *tracee, struct registers *registers, uint64_t word)
{
    registers->value[X86_RSP] -= sizeof word;
    return tracee_poke(tracee, registers->value[X86_RSP], &word, sizeof word);
}

/* A call that the thread is entering becomes a sched_yield, and is made after the wait. */
static bool divert(struct thread *thread, uint64_t region)
{
    struct registers registers = as_resumed(*thread_registers(thread));
    const uint64_t number = thread_registers(thread)->value[X86_ORIG_RAX];
    const bool is_entering = thread_is_entering_call(thread);
    uint64_t *value = registers.value;

    value[X86_RSP] -= INLINE_ABI_RED_ZONE;
    if (!push(thread->tracee, &registers, value[X86_RIP] - (is_entering ? CALL_SIZE : 0)) ||
        (is_entering && !push(thread->tracee, &registers, number)))
        return false;
    value[X86_RIP] = region + (is_entering ? ENTRY_AWAIT_SWAP_BEFORE_CALL : ENTRY_AWAIT_SWAP);
    if (is_entering)
        value[X86_ORIG_RAX] = NR_SCHED_YIELD;
    thread_put_registers(thread, &registers);
    return true;
}

UT_array *service_divert_others(const struct service *service, uint64_t region)
{
    UT_array *all = ARRAY_NEW(struct diverted);

    for (struct thread *thread = service->thread ? service->thread->tracee->threads : NULL; thread;
         thread = thread->next) {
        if (thread == service->thread || !can_divert(thread))
            continue;

        const struct diverted diverted = {thread, *thread_registers(thread)};
        if (divert(thread, region))
            array_push(all, &diverted);
    }
    return all;
}

void service_end_diversion(UT_array *all)
{
    ARRAY_FOREACH (const struct diverted, diverted, all)
        if (diverted->thread->state == THREAD_STOPPED)
            thread_put_registers(diverted->thread, &diverted->registers);
    array_free(all);
}

void service_call(struct service *service, uint64_t function, uint64_t first, uint64_t second,
                  uint64_t stack, const int32_t *result)
{
    struct registers registers = service->injection.registers;
    const uint64_t back = service->injector.site + CALL_SIZE;

    registers.value[X86_RIP] = function;
    registers.value[X86_RDI] = first;
    registers.value[X86_RSI] = second;
    registers.value[X86_RSP] = stack - sizeof back;
    if (!service->injection.has_failed &&
        tracee_poke(service->thread->tracee, stack - sizeof back, &back, sizeof back))
        injection_run(&service->injection, &registers, result);
}

void service_end(struct service *service)
{
    struct thread *thread = TAKE(service->thread);

    if (!thread)
        return;
    injection_end(&service->injection);
    if (thread->state != THREAD_STOPPED || thread_pc(thread) != service->injector.site + CALL_SIZE)
        return;
    thread_put_registers(thread, &service->registers);
    tracee_poke(thread->tracee, service->injector.site, service->slack, sizeof service->slack);
}
