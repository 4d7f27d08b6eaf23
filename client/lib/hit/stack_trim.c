/* Measures the gap between a thread's outermost frame and its thread pointer. */
#include "client/lib/hit/stack_trim.h"

#include "client/lib/hit/hit.h"
#include "client/lib/target/context.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/elf/module.h"

enum { TRIES_MAX = 8, FRAMES_MAX = 4096, MARGIN = 128 };

/* Returns the stack pointer of the outermost frame, if the stack starts with two frames of the C
 * library, as one from pthread_create does. Otherwise returns 0: it may be a coroutine's stack,
 * which can lie anywhere inside a thread's. */
static uint64_t find_first_sp(const struct process *process, const struct hit_event *record)
{
    const struct arch *arch = process->arch;
    struct registers registers = record->registers, caller;
    struct record_stack copy;
    struct symbol creator;
    bool is_return_address = false;
    unsigned in_libc = 0;

    if (!process->interpreter || !symbols_find_exact(process->space, "pthread_create", &creator))
        return 0;
    record_stack_init(&copy, record, UNWIND_AUTO);
    copy.input.registers = &registers;
    for (int depth = 0; depth < FRAMES_MAX; depth++, registers = caller) {
        struct loaded_module loaded = {0};
        uint64_t cfa;

        address_space_module_at(process->space, registers.value[arch->pc], &loaded);
        in_libc = loaded.module == creator.module ? in_libc + 1 : 0;

        const enum unwind_result result =
            unwind_step(process->space, &copy.input, &is_return_address, &caller, &cfa);
        if (result != UNWIND_CALLER)
            return result == UNWIND_OUTERMOST && in_libc >= 2 ? registers.value[arch->sp] : 0;
    }
    return 0;
}

void stack_trim_learn(struct process *process, const struct hit_event *record)
{
    const uint64_t end = record->stacks[0].address + record->stacks[0].size;

    if (process->trim_tries == TRIES_MAX || record->tid == process->handle ||
        !record->stacks[0].size || record->stacks[1].size ||
        !register_known(&record->registers, process->arch->thread_pointer) ||
        end != record->registers.value[process->arch->thread_pointer])
        return;
    process->trim_tries++;

    const uint64_t first_sp = find_first_sp(process, record);
    if (!first_sp || first_sp + MARGIN >= end)
        return;
    process->trim_tries = TRIES_MAX;
    /* This fails only if the process or the daemon has gone, and an event reports that. */
    error_free(rpc_trim_stacks(process->session->rpc, process->handle, end - first_sp - MARGIN));
}
