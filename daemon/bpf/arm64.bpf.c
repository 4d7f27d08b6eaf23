/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The BPF program for arm64. A slot traps before the access, and the kernel then steps the
 * instruction with every slot switched off. So `on_slot` only notes the access. `after_step` runs
 * in the kernel function that switches the slots back on: it reads the new value, and reports the
 * hit.
 *
 * perf never runs a program for the kernel's accesses to user memory. `on_watchpoint` notes those
 * that trap, and `after_call` looks for the changes of those that do not. */
#include "daemon/bpf/crash.bpf.h"
#include "daemon/bpf/kernel_memory.bpf.h"
#include "daemon/bpf/own_slots.bpf.h"
#include "daemon/bpf/stepped_slots.bpf.h"
#include "daemon/bpf/threads.bpf.h"

enum { SYNDROME_WRITE = 1 << 6, SHORT_FUNCTION = 24 };

static const struct port port = {.trapped_registers = ARM64_TPIDR,
                                 .known_registers = ARM64_TPIDR + 1,
                                 .needs_code = true,
                                 .covers_children = true};

ALWAYS_INLINE bool has_entered_clone(const void *user_registers)
{
    enum { SYSCALL_CLONE = 220 };
    const int32_t number = BPF_CORE_READ((const struct pt_regs *)user_registers, syscallno);

    return number == SYSCALL_CLONE || number == SYSCALL_CLONE3 || number == SYSCALL_CLONE_32_BIT;
}

ALWAYS_INLINE void finish_registers(const struct trap *trap)
{
    struct registers *registers = &trap->scratch->hit.registers;
    /* The kernel saves it at a context switch, so it is 0 from an exec until the next switch. */
    const uint64_t thread_pointer = trap->task->thread.uw.tp_value;

    registers->value[ARM64_TPIDR] = thread_pointer;
    registers->known = REGISTER_BIT(ARM64_TPIDR + (thread_pointer != 0)) - 1;
    trap->scratch->position = (struct position){.pc = registers->value[ARM64_PC],
                                                .sp = registers->value[ARM64_SP],
                                                .thread_pointer = thread_pointer,
                                                .signal_sp_offset = ARM64_SIGNAL_SP_OFFSET};
}

ALWAYS_INLINE bool read_old_signal_frame(struct scratch *scratch __attribute__((unused)),
                                         uint64_t at __attribute__((unused)),
                                         uint64_t word __attribute__((unused)))
{
    return false;
}

/* Adds the group of `slot` to the step, whose access is in `scratch->step`, and reads the old
 * values. Returns false if there is no such slot, or the step has that group already. */
VERIFIED_ONCE int join_step(struct scratch *scratch, struct open_step *open, uint32_t kind,
                            uint32_t slot)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    struct trap trap = {.scratch = scratch};

    if (!scratch || !dispatch_table || !slot || (open && group_at(open, kind)->slot))
        return false;
    scratch->step.slot = slot;
    scratch->step.group = slot_at(dispatch_table, slot)->group;
    if (open)
        *group_at(open, kind) = scratch->step;
    else
        scratch->step.flags |= STEP_FORGOTTEN;
    if (kind != GROUP_KERNEL_CODE && !(scratch->step.flags & STEP_FOREIGN) &&
        start_group_walk(scratch))
        bpf_loop(RING_SUBSCRIBERS_MAX, prepare_more, &trap, 0);
    return true;
}

/* An access to user memory concerns the slots of both the process and the whole machine, whichever
 * of them the kernel names. */
VERIFIED_ONCE int join_user_groups(struct scratch *scratch, struct open_step *open)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);

    if (!scratch || !open || !dispatch_table)
        return 0;
    scratch->step.flags &= ~(STEP_NAMED | STEP_FOREIGN);
    join_step(scratch, open, GROUP_MACHINE, dispatch_table->machine_slot);
    if (!open->groups[GROUP_PROCESS].slot)
        join_step(scratch, open, GROUP_PROCESS, find_own_slot());
    return 0;
}

/* Whether the kernel has trapped inside a BPF program. If that is one of ours, it is using the
 * scratch space, and may hold a ring's lock. `context` is the task's bpf_ctx at the trap. */
ALWAYS_INLINE bool has_interrupted_bpf(const void *context)
{
    const struct cpu_state *cpu = look_up(&cpus, 0);

    return context || !cpu || cpu->is_in_after_call;
}

ALWAYS_INLINE enum group_kind kind_of(const struct perf_event *event, uint32_t subscriber_flags)
{
    enum { EXECUTE = 4 };

    if (!(subscriber_flags & SUBSCRIBER_KERNEL))
        return subscriber_flags & SUBSCRIBER_MACHINE ? GROUP_MACHINE : GROUP_PROCESS;
    return BPF_CORE_READ(event, attr.bp_type) == EXECUTE ? GROUP_KERNEL_CODE : GROUP_KERNEL;
}

ALWAYS_INLINE bool has_other_group(struct open_step *open, uint32_t kind,
                                   const struct scratch *scratch)
{
    return group_at(open, kind)->slot && !is_in_group(scratch->slot, group_at(open, kind)->group);
}

/* Notes the trap of the slot in `scratch->slot`. This runs once for each slot that contains the
 * accessed byte. */
VERIFIED_ONCE int note_trap(struct scratch *scratch, uint32_t kind)
{
    struct trap trap = {.scratch = scratch};

    if (!scratch)
        return 0;

    struct open_step *open =
        find_open_step(scratch->step.flags & STEP_IN_KERNEL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    const uint32_t flags = scratch->step.flags |= STEP_NAMED;
    scratch->step.skips = scratch->skips;
    open_step(open, scratch);
    if (open && kind == GROUP_PROCESS &&
        ((flags & STEP_FOREIGN) || has_other_group(open, kind, scratch)))
        kind = GROUP_OTHER_PROCESS;
    if (join_step(scratch, open, kind, scratch->slot)) {
        if (kind >= GROUP_MACHINE)
            join_user_groups(scratch, open);
        return 0;
    }
    /* A trap for which the step has no room is left uncounted, and so comes out as lost. */
    if (!open || (flags & STEP_FOREIGN) || has_other_group(open, kind, scratch))
        return 0;
    if (!(group_at(open, kind)->flags & STEP_NAMED)) {
        group_at(open, kind)->slot = scratch->slot;
        group_at(open, kind)->flags |= STEP_NAMED;
    }
    bpf_loop(BPF_SLOT_SUBSCRIBERS_MAX, count_more, &trap, 0);
    return 0;
}

/* Returns 1 to have the kernel switch the slot off on this CPU: the broker has given each event of
 * a system-wide slot a limit of one sample. That needs no help from user space. */
SEC("perf_event")
int on_slot(struct bpf_perf_event_data_kern *context)
{
    const struct perf_event *event = BPF_CORE_READ(context, event);
    const struct slot_event slot_event = read_slot_event(context);
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    const struct task_struct *task = bpf_get_current_task_btf();
    struct trap trap;

    if (!dispatch_table)
        return 0;

    struct bpf_slot *slot = slot_at(dispatch_table, slot_event.cookie.slot);
    const int verdict = slot->flags & SLOT_IS_BLOCKED ? 1 : 0;
    /* A trap that is left alone comes out as lost. */
    if (has_interrupted_bpf(task->bpf_ctx) || !slot_trap_begin(&trap, context, &slot_event))
        return verdict;

    const enum group_kind kind = kind_of(event, trap.subscriber_flags);
    describe_access(trap.scratch, BPF_CORE_READ(event, hw.info.trigger));
    if (kind <= GROUP_KERNEL)
        unwind_kernel(context, trap.scratch);
    if (kind == GROUP_PROCESS && is_in_forked_child((uint64_t)event)) {
        add_count(&slot->foreign_traps, 1 + trap.scratch->skips);
        trap.scratch->step.flags |= STEP_FOREIGN;
    }
    note_trap(trap.scratch, kind);
    return verdict;
}

/* The broker chooses the kernel function that handles a data slot's trap, whose arguments are the
 * address, the syndrome and the registers. The kernel's accesses to user memory trap only while the
 * broker has debug exceptions switched on for kernel mode. */
SEC("fentry")
int on_watchpoint(const uint64_t *arguments)
{
    const struct pt_regs *registers = (const struct pt_regs *)arguments[2];

    if (!is_kernel_mode(registers->pstate) || (int64_t)without_tag(arguments[0]) < 0)
        return 0;

    const uint32_t cpu = bpf_get_smp_processor_id();
    struct trap trap = {.scratch = claim_scratch(cpu, 1), .task = bpf_get_current_task_btf()};
    const struct bpf_tramp_run_ctx *own = (const void *)trap.task->bpf_ctx;
    struct scratch *scratch = trap.scratch;
    if (!scratch || has_interrupted_bpf(BPF_CORE_READ(own, saved_run_ctx)))
        return 0;

    struct open_step *open = find_open_step(true, 0);
    const bool is_write = arguments[1] & SYNDROME_WRITE;
    bpf_probe_read_kernel(scratch->trapped, ARM64_TPIDR * sizeof(uint64_t), registers);
    trap_begin(&trap, scratch->trapped, cpu);
    describe_access(scratch, arguments[0]);
    scratch->step.access = is_write ? HIT_WRITE : HIT_READ;
    scratch->step.flags |= is_write ? 0 : STEP_ONLY_READS;
    open_step(open, scratch);
    join_user_groups(scratch, open);
    return 0;
}

/* For an access that the kernel has made to user memory. */
ALWAYS_INLINE void take_system_call(struct scratch *scratch)
{
    const struct pt_regs *user = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());

    take_user_registers(scratch);
    scratch->hit.syscall = user->syscallno;
    scratch->hit.address = user->orig_x0;
    scratch->hit.event.time = scratch->hit.event.time ?: bpf_ktime_get_ns();
}

/* Reports the step to the subscribers of one of its groups. */
VERIFIED_ONCE int close_group(struct open_step *open, const struct step_end *end, uint32_t kind)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    const uint32_t cpu = bpf_get_smp_processor_id();
    struct trap trap = {.scratch = claim_scratch(cpu, 1),
                        .task = bpf_get_current_task_btf(),
                        .subscriber_flags = kind < GROUP_PROCESS ? SUBSCRIBER_MACHINE : 0};
    struct scratch *scratch = trap.scratch;

    if (!open || !scratch || !dispatch_table)
        return 0;

    const struct access_step *step = &scratch->step;
    trap_begin(&trap, open->registers, cpu);
    scratch->step = *group_at(open, kind);
    scratch->skips = step->skips;
    judge_step(scratch, end, kind);
    if (kind < GROUP_PROCESS && (step->flags & STEP_NAMED) && (step->flags & STEP_BLOCKED) &&
        is_in_group(step->slot, step->group))
        slot_at(dispatch_table, step->slot)->flags = SLOT_IS_BLOCKED;
    if (kind <= GROUP_KERNEL)
        scratch->flags |= HIT_IN_KERNEL;
    else if (step->flags & STEP_IN_KERNEL)
        take_system_call(scratch);
    if (kind == GROUP_KERNEL_CODE && !(step->flags & STEP_HAS_RUN)) {
        if (start_group_walk(scratch))
            bpf_loop(BPF_SLOT_SUBSCRIBERS_MAX, merge_more, &trap, 0);
    } else if ((step->flags & (STEP_FOREIGN | STEP_BLOCKED)) != STEP_FOREIGN) {
        handle_group(scratch);
    }
    return 0;
}

/* The broker chooses the kernel function, whose name has changed over time. It runs with interrupts
 * off, after every single step. */
SEC("fentry")
int after_step(const uint64_t *arguments)
{
    const struct pt_regs *now = (const struct pt_regs *)arguments[0];
    const struct step_end end = {now->pc, now->sp, now->orig_x0 - SEQUENCE_OUTCOME_BASE};
    struct open_step *open = find_open_step(is_kernel_mode(now->pstate), 0);

    if (!open || !open->is_open)
        return 0;
    open->is_open = false;
    close_snapshots(open);
    for (uint32_t kind = 0; kind < GROUP_KINDS; kind++)
        if (open->groups[kind].slot)
            close_group(open, &end, kind);
    return 0;
}

/* Runs after the system calls of every process, and returns at once for those without perf events.
 * The worker checks whether the call can have made a change that this finds. */
SEC("tp_btf/sys_exit")
int after_call(const uint64_t *arguments)
{
    const struct pt_regs *user = (const struct pt_regs *)arguments[0];
    struct trap trap = {.task = bpf_get_current_task_btf()};

    if (!trap.task->perf_event_ctxp || user->syscallno < 0)
        return 0;

    const uint32_t slot = find_own_slot(), cpu = bpf_get_smp_processor_id();
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    volatile struct cpu_state *state = look_up(&cpus, 0);
    struct scratch *scratch = trap.scratch = claim_scratch(cpu, 1);
    if (!slot || !scratch || !state || !dispatch_table)
        return 0;
    state->is_in_after_call = true;
    __asm__ volatile("" : : : "memory");
    scratch->step = (struct access_step){
        .slot = slot, .group = slot_at(dispatch_table, slot)->group, .flags = STEP_AFTER_CALL};
    trap_begin(&trap, scratch->trapped, cpu);
    take_system_call(scratch);
    handle_group(scratch);
    state->is_in_after_call = false;
    return 0;
}

VERIFIED_ONCE int warn_subscriber(struct scratch *scratch)
{
    struct trap trap;

    if (next_subscriber(scratch, &trap) && !(trap.subscriber_flags & SUBSCRIBER_REFUSED))
        raise_alarm(trap.probe, trap.bpf_client, ALARM_STEP_CANCELLED);
    return 0;
}

static long warn_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    warn_subscriber(trap->scratch);
    return ends_group_walk(trap->scratch) != 0;
}

/* A tracer that resumes the thread in the middle of the step cancels the step, and the kernel then
 * never switches that thread's slots back on. This warns the clients. Our own workers finish the
 * step first. */
SEC("fentry/user_disable_single_step")
int on_step_cancelled(const uint64_t *arguments)
{
    struct open_step *open = bpf_task_storage_get(&user_steps, (void *)arguments[0], NULL, 0);

    if (!open || !open->is_open)
        return 0;

    /* The tracer can be preempted here. */
    struct trap trap = {.scratch = claim_spare_scratch()};
    if (!trap.scratch)
        return 0;
    open->is_open = false;
    for (uint32_t kind = GROUP_MACHINE; kind < GROUP_KINDS; kind++) {
        trap.scratch->step = open->groups[kind];
        if (trap.scratch->step.slot && !(trap.scratch->step.flags & STEP_FOREIGN) &&
            start_group_walk(trap.scratch))
            bpf_loop(RING_SUBSCRIBERS_MAX, warn_more, &trap, 0);
    }
    trap.scratch->busy = 0;
    return 0;
}

/* Any short function with one compare-and-swap would do. It is never called. */
extern bool refcount_dec_if_one(struct refcount_struct *count) __ksym __weak;

static long find_compare_and_swap(uint32_t index, uint64_t *is_found)
{
    const uint64_t pc = (uint64_t)refcount_dec_if_one + (uint64_t)index * ARM64_INSN_SIZE;

    *is_found = arm64_is_compare_and_swap(read_instruction(pc, true));
    return *is_found != 0;
}

/* Reads kernel memory, and tells what the kernel can do. The broker runs it directly. */
SEC("syscall")
int on_peek(struct bpf_peek *peek)
{
    static const char symbol_format[] = "%ps";
    const uint64_t address = peek->address;
    uint64_t has_lse = false;
    char symbol[2] = "";

    peek_kernel(peek);
    bpf_snprintf(symbol, sizeof symbol, symbol_format, (__u64 *)&address, sizeof address);
    bpf_loop(SHORT_FUNCTION, find_compare_and_swap, &has_lse, 0);
    peek->has_symbol = symbol[0] != '0';
    peek->is_built_for_lse = has_lse;
    /* Before Linux 6.10 the program replaced the event's handler, and each trap was a sample. */
    peek->can_limit_events = !bpf_core_field_exists(struct perf_event, orig_overflow_handler);
    return 0;
}
