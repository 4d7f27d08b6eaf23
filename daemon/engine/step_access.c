/* Works out from a stepped instruction's operands whether it accessed watched bytes. */
#include "daemon/engine/step_access.h"

#include <elf.h>

enum { SEQUENCE_MAX = 32 };

static bool find_range(const struct arch *arch, const struct step *step,
                       const struct registers *after, const struct memory_operand *operand,
                       uint64_t *address, uint64_t *size)
{
    *size = insn_operand_size(operand, &step->before);
    if (operand->stepped)
        return insn_stepped_range(arch, &step->insn, operand, &step->before, after, address, size);
    return !operand->scattered && insn_operand_address(arch, &step->insn, operand, &step->before,
                                                       REGISTERS_BEFORE, address);
}

bool step_operand_range(struct thread *thread, const struct memory_operand *operand,
                        uint64_t *address, uint64_t *size)
{
    return find_range(thread->tracee->arch, &thread->step, thread_registers(thread), operand,
                      address, size);
}

struct access_match step_examine(const struct probe *probe, const struct step *step,
                                 const struct registers *after)
{
    const struct insn *insn = &step->insn;
    struct access_match match = {.may_read = !step->decoded, .may_write = !step->decoded};

    for (size_t i = 0; step->decoded && i < insn->operand_count; i++) {
        const struct memory_operand *operand = &insn->operands[i];
        uint64_t address, size;

        if (!find_range(probe->target->arch, step, after, operand, &address, &size)) {
            match.may_read |= operand->reads;
            match.may_write |= operand->writes;
            continue;
        }
        if (!ranges_overlap(address, size, probe->state->address, probe->state->size))
            continue;
        if (operand->reads)
            match.flags |= HIT_READ | (operand->inexact ? HIT_UNCERTAIN : 0);
        /* A conditional store that is stepped by itself has most likely lost its reservation, and
         * failed. */
        if (operand->writes && (operand->inexact || insn->store_conditional))
            match.may_write = true;
        else if (operand->writes)
            match.flags |= HIT_WRITE;
    }
    return match;
}

bool step_find_store(struct thread *thread, struct insn *store)
{
    const struct memory memory = breakpoints_memory(thread->tracee->breakpoints);
    struct insn insn = thread->step.insn;
    bool found = false;

    for (int i = 0; i < SEQUENCE_MAX; i++) {
        if (!decoder_read(thread->tracee->decoder, &memory, insn.address + insn.length, &insn,
                          NULL))
            break;
        if (insn.store_conditional && (!found || insn.address + insn.length == thread_pc(thread))) {
            *store = insn;
            found = true;
        }
    }
    return found;
}

/* Whether the step has ended just after a store-conditional that did not say that it failed. On
 * RISC-V and arm64 a failure leaves a number other than 0 in the instruction's one result. */
static bool has_stored(struct thread *thread, const struct insn *store)
{
    const uint16_t machine = thread->tracee->arch->elf_machine;

    if (store->address + store->length != thread_pc(thread))
        return false;
    return (machine != EM_RISCV && machine != EM_AARCH64) || !store->writes ||
           !thread_registers(thread)->value[__builtin_ctzll(store->writes)];
}

bool probe_on_step(struct probe *probe, struct thread *thread)
{
    struct access_match match = step_examine(probe, &thread->step, thread_registers(thread));
    struct trap trap = {.thread = thread, .pc = thread->step.pc};
    struct insn store;

    if (match.flags && thread->step.insn.load_reserved && step_find_store(thread, &store) &&
        (has_stored(thread, &store) || probe_has_changed(probe))) {
        match.flags |= HIT_WRITE;
        trap.pc = probe->access == ACCESS_READ ? trap.pc : store.address;
    }
    if (match.may_write && probe_has_changed(probe))
        match.flags |= HIT_WRITE;
    if (!(match.flags & (probe->access == ACCESS_WRITE ? HIT_WRITE : HIT_READ | HIT_WRITE)))
        return false;
    if (probe->access == ACCESS_READ && !(match.flags & HIT_READ)) {
        probe_remember(probe);
        probe->state->drops.filtered++;
        return true;
    }
    trap.flags = match.flags | HIT_EXACT;
    probe_on_trap(probe, &trap);
    return true;
}
