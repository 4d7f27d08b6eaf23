/* Works out from a stepped instruction's operands whether it accessed watched bytes. */
#include "daemon/engine/step_access.h"

#include <elf.h>

enum { SEQUENCE_MAX = 32 };
/* An element can lie on two pages, and a fault on either can end a step. */
enum { GATHER_STEPS_MAX = 2 * ELEMENTS_MAX };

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

static bool read_set(const void *thread, unsigned type, void *bytes, size_t size)
{
    size_t got = size;
    AUTO(error_free) struct error *error = thread_read_set(thread, type, bytes, &got);

    return !error && got == size;
}

struct machine_state step_machine_state(const struct thread *thread, const struct memory *memory)
{
    return (struct machine_state){&thread->step.before, memory, read_set, thread};
}

bool step_find_elements(const struct thread *thread, struct elements *elements)
{
    const struct step *step = &thread->step;
    const struct machine_state state = step_machine_state(thread, NULL);

    if (step->decoded &&
        insn_find_elements(thread->tracee->arch, step->code, &step->insn, &state, elements))
        return true;
    *elements = (struct elements){0};
    return false;
}

bool step_accessed_elements(const struct thread *thread, struct elements *elements)
{
    const struct memory_operand *operand = &thread->step.insn.operands[0];
    uint8_t kept = 0;

    if (!step_find_elements(thread, elements))
        return false;
    if (!operand->knows_accessed)
        return true;
    for (size_t i = 0; i < elements->count; i++)
        if (operand->accessed >> i & 1)
            elements->addresses[kept++] = elements->addresses[i];
    elements->count = kept;
    elements->is_masked = false;
    return true;
}

static bool stays_on_scattered(struct thread *thread)
{
    const struct step *step = &thread->step;

    return thread->state == THREAD_STOPPED && step->decoded && insn_is_scattered(&step->insn) &&
           thread_pc(thread) == step->pc;
}

/* If a later element needs a page to be brought in, x86 delivers the step's trap in place of that
 * fault, with the pc still on the gather. */
enum step_result step_whole_instruction(struct thread *thread, enum step_method method)
{
    const uint64_t breakpoint = thread->breakpoint_to_pass;
    enum step_result result = thread_step_undisturbed(thread, method);

    for (int i = 0; i < GATHER_STEPS_MAX && result == STEP_DONE && !thread->waiting &&
                    stays_on_scattered(thread) && !thread->step.insn.repeats;
         i++) {
        thread->breakpoint_to_pass = breakpoint;
        result = thread_step_undisturbed(thread, method);
    }
    return result;
}

enum step_result step_note_elements(struct thread *thread, const struct elements *before,
                                    enum step_result result)
{
    struct step *step = &thread->step;
    struct memory_operand *operand = &step->insn.operands[0];
    const bool is_unfinished = stays_on_scattered(thread);
    struct elements after = {0};

    if (before->count && (!is_unfinished || step_find_elements(thread, &after))) {
        operand->knows_accessed = true;
        operand->accessed = before->pending & ~after.pending;
    }
    if (!is_unfinished || (result != STEP_NOTHING && result != STEP_DONE))
        return result;

    /* Without the elements, nothing tells how far the instruction got before its fault. */
    const bool has_faulted =
        (thread->signal == SIGSEGV || thread->signal == SIGBUS) && thread->info.si_code > 0;
    step->partial = true;
    return (operand->knows_accessed ? operand->accessed : has_faulted) ? STEP_DONE : result;
}

uint32_t doubtful_hit_flags(const struct probe *probe, uint32_t known, uint32_t doubtful)
{
    const uint32_t wanted = (probe->access == ACCESS_WRITE ? 0 : HIT_READ) |
                            (probe->access == ACCESS_READ ? 0 : HIT_WRITE);

    doubtful &= wanted;
    if (!doubtful || (known & wanted))
        return 0;
    return HIT_UNCERTAIN | (doubtful == (HIT_READ | HIT_WRITE) ? 0 : doubtful);
}

struct access_match step_examine(const struct probe *probe, const struct step *step,
                                 const struct registers *after)
{
    const struct insn *insn = &step->insn;
    struct access_match match = {.may_read = !step->decoded,
                                 .may_write = !step->decoded,
                                 .doubtful = step->decoded ? 0 : HIT_READ | HIT_WRITE};

    for (size_t i = 0; step->decoded && i < insn->operand_count; i++) {
        const struct memory_operand *operand = &insn->operands[i];
        uint64_t address, size;

        if (!find_range(probe->target->arch, step, after, operand, &address, &size)) {
            match.may_read |= operand->reads;
            match.may_write |= operand->writes;
            match.doubtful |= operand_flags(operand);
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

static struct access_match examine_thread(const struct probe *probe, struct thread *thread)
{
    const struct memory_operand *operand = &thread->step.insn.operands[0];
    struct elements elements;

    if (!step_accessed_elements(thread, &elements))
        return step_examine(probe, &thread->step, thread_registers(thread));
    for (size_t i = 0; i < elements.count; i++) {
        if (!ranges_overlap(elements.addresses[i], operand->size, probe->state->address,
                            probe->state->size))
            continue;
        if (!elements.is_masked)
            return (struct access_match){.flags = operand_flags(operand)};
        return (struct access_match){.may_read = operand->reads,
                                     .may_write = operand->writes,
                                     .doubtful = operand_flags(operand)};
    }
    return (struct access_match){0};
}

bool probe_on_step(struct probe *probe, struct thread *thread)
{
    struct access_match match = examine_thread(probe, thread);
    struct trap trap = {.thread = thread, .pc = thread->step.pc};
    struct insn store;

    if (match.flags && thread->step.insn.load_reserved && step_find_store(thread, &store) &&
        (has_stored(thread, &store) || probe_has_changed(probe))) {
        match.flags |= HIT_WRITE;
        trap.pc = probe->access == ACCESS_READ ? trap.pc : store.address;
    }
    if (match.may_write && probe_has_changed(probe))
        match.flags |= HIT_WRITE;

    const uint32_t doubt = doubtful_hit_flags(probe, match.flags, match.doubtful);
    match.flags |= doubt;
    if (!doubt &&
        !(match.flags & (probe->access == ACCESS_WRITE ? HIT_WRITE : HIT_READ | HIT_WRITE)))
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
