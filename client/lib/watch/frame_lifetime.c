/* Unwinds a stack to find the frame that contains an address, and to see whether it still
 * exists. */
#include "client/lib/watch/frame_lifetime.h"

#include "client/lib/hit/hit.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/unwind/unwind.h"

enum { RED_ZONE_MAX = 288, FRAME_SIZE_MAX = 8 << 20, FRAMES_MAX = 4096 };
/* How far above the CFA a parameter can lie. It is small because on Alpha the program is mapped
 * right above the stack. */
enum { PARAMETERS_MAX = 32 << 10 };

/* Before its prologue has run, a function's locals lie below the stack pointer, and parameters that
 * were passed on the stack lie in the caller's frame. Both live as long as this call. */
static bool is_own_variable(struct process *process, uint64_t address, uint64_t cfa)
{
    struct symbol global;

    return address - (cfa - FRAME_SIZE_MAX) < FRAME_SIZE_MAX + PARAMETERS_MAX &&
           !symbols_at(process->space, address, &global);
}

static bool find_holder(struct process *process, struct unwind_input input, bool is_return_address,
                        uint64_t address, bool is_variable, struct internal_breakpoint *exit)
{
    const struct arch *arch = process->arch;
    struct registers registers = *input.registers, caller;
    uint64_t cfa;

    input.registers = &registers;
    for (int depth = 0; depth < FRAMES_MAX; depth++, registers = caller) {
        const uint64_t bottom = registers.value[arch->sp] - (depth ? 0 : RED_ZONE_MAX);

        if (unwind_step(process->space, &input, &is_return_address, &caller, &cfa) != UNWIND_CALLER)
            return false;
        /* Skip a signal frame: with an alternate stack it spans two stacks and everything between
         * them. */
        if (!is_return_address)
            continue;
        if ((is_variable && !depth && is_own_variable(process, address, cfa)) ||
            (address >= bottom && address < cfa && cfa - bottom < FRAME_SIZE_MAX)) {
            exit->address = caller.value[arch->pc];
            exit->lowest_sp = caller.value[arch->sp];
            return true;
        }
    }
    return false;
}

bool frame_find_exit(struct process *process, const struct thread_frame *frame, uint64_t address,
                     bool is_variable, struct internal_breakpoint *exit)
{
    const struct unwind_input input = {.registers = &frame->registers, .memory = &process->memory};

    exit->tid = frame->tid;
    return find_holder(process, input, frame->is_return_address, address, is_variable, exit);
}

bool frame_was_left(struct process *process, const struct internal_breakpoint *exit,
                    const struct hit_event *record)
{
    struct record_stack copy;
    struct internal_breakpoint holder;
    uint64_t start;

    record_stack_init(&copy, record, UNWIND_AUTO);
    if (record->tid != exit->tid ||
        !find_holder(process, copy.input, false, exit->lowest_sp - 1, false, &holder))
        return false;
    /* A return address that points to no code was overwritten, perhaps by this very hit. That is no
     * sign of another frame. */
    if (holder.address != exit->address &&
        address_space_instruction_boundary(process->space, holder.address - 1, &start))
        return true;
    return holder.lowest_sp != exit->lowest_sp;
}
