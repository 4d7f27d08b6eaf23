/* The life of bytes on a stack. */
#include "client/lib/frames.h"

#include "debuginfo/symbols.h"
#include "debuginfo/unwind/unwind.h"

enum { RED_ZONE_MAX = 288, FRAME_SIZE_MAX = 8 << 20, FRAMES_MAX = 4096 };

/* Before its prologue, a function's locals lie below the stack pointer; parameters that were passed
 * on the stack lie in the caller's frame. Both last as long as the call. */
static bool is_own_variable(struct process *process, uint64_t address, uint64_t cfa)
{
    struct symbol global;

    return address - (cfa - FRAME_SIZE_MAX) < 2 * FRAME_SIZE_MAX &&
           !symbols_at(process->space, address, &global);
}

bool frames_find_exit(struct process *process, const struct thread_frame *frame, uint64_t address,
                      bool is_variable, struct hook *exit)
{
    const struct arch *arch = process->arch;
    struct registers registers = frame->registers, caller;
    const struct unwind_input input = {.registers = &registers, .memory = &process->memory};
    bool is_return_address = frame->is_return_address;
    uint64_t cfa;

    for (int depth = 0; depth < FRAMES_MAX; depth++, registers = caller) {
        const uint64_t bottom = registers.value[arch->sp] - (depth ? 0 : RED_ZONE_MAX);

        if (unwind_step(process->space, &input, &is_return_address, &caller, &cfa) != UNWIND_CALLER)
            return false;
        if ((is_variable && !depth && is_own_variable(process, address, cfa)) ||
            (address >= bottom && address < cfa && cfa - bottom < FRAME_SIZE_MAX)) {
            *exit = (struct hook){.address = caller.value[arch->pc],
                                  .lowest_sp = caller.value[arch->sp],
                                  .tid = frame->tid};
            return true;
        }
    }
    return false;
}
