/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The BPF program for x86-64, and for the i386 programs that run there. A slot traps after the
 * access, and runs this program once. Each page fault runs it too, so that it can read the old
 * value of a page that has just been brought in. */
#include "daemon/bpf/after_call.bpf.h"
#include "daemon/bpf/crash.bpf.h"
#include "daemon/bpf/kernel_copy.bpf.h"
#include "daemon/bpf/kernel_memory.bpf.h"
#include "daemon/bpf/own_reads.bpf.h"
#include "daemon/bpf/traced_calls.bpf.h"

enum { USER_MODE = 3, I386_DATA_SEGMENT = 0x2b, RESULT_DURING_CALL = -38 /* -ENOSYS */ };

static const struct port port = {.trapped_registers = X86_FS_BASE,
                                 .known_registers = X86_FS_BASE + 1,
                                 .covers_children = true,
                                 .has_inline_engine = true};

ALWAYS_INLINE bool has_entered_clone(const void *user_registers)
{
    struct finished_call call = {.number = -1};
    uint16_t segment = 0;

    bpf_probe_read_kernel(&call.number, sizeof call.number,
                          (const uint64_t *)user_registers + X86_ORIG_RAX);
    bpf_probe_read_kernel(&segment, sizeof segment, (const uint64_t *)user_registers + X86_CS);
    call.is_i386 = segment == I386_CODE_SEGMENT;
    return is_clone(&call);
}

ALWAYS_INLINE void keep_trapped_registers(struct scratch *scratch)
{
    __builtin_memcpy(scratch->trapped, scratch->hit.registers.value,
                     X86_FS_BASE * sizeof(uint64_t));
}

/* Converts the registers to i386's table, which a 32-bit program's hits use. */
VERIFIED_ONCE int narrow_registers(struct scratch *scratch)
{
    if (!scratch)
        return 0;

    const struct task_struct *task = bpf_get_current_task_btf();
    struct registers *registers = &scratch->hit.registers;
    if (!(scratch->flags & HIT_KERNEL))
        keep_trapped_registers(scratch);
    i386_narrow_registers(registers, task->thread.gsbase);
    scratch->position = (struct position){.pc = registers->value[I386_EIP],
                                          .sp = registers->value[I386_ESP],
                                          .thread_pointer = registers->value[I386_GS_BASE],
                                          .signal_sp_offset = I386_SIGNAL_SP_OFFSET,
                                          .is_narrow = true};
    return 0;
}

ALWAYS_INLINE void finish_registers(const struct trap *trap)
{
    struct scratch *scratch = trap->scratch;
    struct registers *registers = &scratch->hit.registers;

    registers->value[X86_FS_BASE] = trap->task->thread.fsbase;
    registers->known = REGISTER_BIT(X86_FS_BASE + 1) - 1;
    scratch->position = (struct position){.pc = registers->value[X86_RIP],
                                          .sp = registers->value[X86_RSP],
                                          .thread_pointer = registers->value[X86_FS_BASE],
                                          .signal_sp_offset = X86_SIGNAL_SP_OFFSET};
    /* A 64-bit program can run 32-bit code too, and its hits keep the 64-bit table. */
    if ((uint16_t)registers->value[X86_CS] == I386_CODE_SEGMENT &&
        !(trap->subscriber_flags & SUBSCRIBER_MACHINE) && trap->task->mm->start_stack <= UINT32_MAX)
        narrow_registers(scratch);
}

/* On i386, a handler without SA_SIGINFO gets such a frame. `saved` is the end of its sigcontext. */
ALWAYS_INLINE bool read_old_signal_frame(struct scratch *scratch, uint64_t at, uint64_t word)
{
    struct {
        uint32_t cs, flags, sp, ss;
    } saved;

    if (!scratch->position.is_narrow || (uint16_t)word != I386_CODE_SEGMENT ||
        !read_user(NULL, at, &saved, sizeof saved) || (uint16_t)saved.ss != I386_DATA_SEGMENT)
        return false;
    scratch->end = saved.sp;
    return true;
}

ALWAYS_INLINE const uint64_t *trapped_registers(const struct scratch *scratch)
{
    return (scratch->flags & HIT_KERNEL) || scratch->position.is_narrow
               ? scratch->trapped
               : scratch->hit.registers.value;
}

/* One debug exception runs this program once for each slot that the access touched, with the same
 * registers. This gives each exception on the CPU a number, so that the runs can be merged. */
VERIFIED_ONCE int number_exception(struct scratch *scratch)
{
    if (!scratch)
        return 0;

    const uint64_t hash = scratch->thread_hash ?: hash_thread_state(&scratch->hit);
    uint32_t *slots = scratch->exception_slots;
    bool is_new = hash != scratch->exception_hash;

    for (int i = SLOTS_PER_EXCEPTION - 1; i >= 0; i--)
        is_new |= slots[i] == scratch->slot;
    for (int i = SLOTS_PER_EXCEPTION - 1; i > 0; i--)
        slots[i] = is_new ? 0 : slots[i - 1];
    slots[0] = scratch->slot;
    scratch->exception += is_new;
    scratch->exception_hash = hash;
    scratch->has_exception = true;
    return 0;
}

VERIFIED_ONCE int string_goes_on(const struct scratch *scratch, const struct probe_state *state)
{
    if (!scratch || !state)
        return false;

    const uint64_t *registers = trapped_registers(scratch);
    const bool reads = state->flags & PROBE_READS;
    uint32_t code = 0;

    if (scratch->flags & (HIT_KERNEL | HIT_IN_KERNEL))
        bpf_probe_read_kernel(&code, sizeof code, (const void *)registers[X86_RIP]);
    else
        read_user(NULL, registers[X86_RIP], &code, sizeof code);
    return x86_string_goes_on(code, registers, reads, state->address, state->size);
}

/* A quick test that spares reading the instruction: rsi and rdi are seldom near the bytes. */
ALWAYS_INLINE bool may_be_in_string(const struct trap *trap)
{
    const struct scratch *scratch = trap->scratch;
    const struct probe_state *state = &trap->probe->state;
    const uint64_t *registers = scratch->hit.registers.value;

    return (scratch->flags & HIT_KERNEL) || scratch->position.is_narrow ||
           registers[X86_RDI] - state->address + 8 <= state->size + 16 ||
           registers[X86_RSI] - state->address + 8 <= state->size + 16;
}

/* The hit's old value is uncertain if the page has come back without a fault that we saw, or if a
 * read from io_submit has completed since the bytes were last compared. */
VERIFIED_ONCE int check_old_value(struct bpf_probe *probe)
{
    const uint64_t completions = count_aio_completions();

    if (!probe)
        return 0;
    if (probe->is_absent || probe->aio_completions != completions)
        probe->state.pending_flags |= HIT_UNCERTAIN;
    probe->is_absent = false;
    probe->aio_completions = completions;
    return 0;
}

ALWAYS_INLINE bool is_near(uint64_t cursor, const struct probe_state *state)
{
    return cursor - state->address + 64 < state->size + 128;
}

/* Handles a trap of the slot by which a watch for reads sees the kernel. Returns false if it is no
 * access of the program's.
 *
 * That slot also traps the reads of our other BPF programs. They come outside the body of a system
 * call, and with page faults disabled. */
VERIFIED_ONCE int take_kernel_access(struct scratch *scratch, struct bpf_probe *probe,
                                     uint32_t bpf_client)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const volatile uint64_t *user = (const volatile uint64_t *)bpf_task_pt_regs(task);

    if (!scratch || !probe)
        return false;
    if (scratch->hit.syscall >= 0 && (int64_t)user[X86_RAX] == RESULT_DURING_CALL)
        set_last_trap_before_call(key_of_call_exit(task->pid, bpf_client, probe), CALL_HAS_TRAPPED);
    else if (task->pagefault_disabled && !has_changed(scratch, probe))
        return false;
    /* The kernel's routines copy from rsi to rdi. A fast string instruction can trap late. */
    if ((int64_t)scratch->trapped[X86_RSI] < 0 &&
        (is_near(scratch->trapped[X86_RDI], &probe->state) ||
         scratch->trapped[X86_RDI] - probe->state.address < PAGE))
        scratch->hit.flags |= HIT_WRITE;
    return true;
}

/* The address that a copy by the kernel has got to. */
ALWAYS_INLINE uint64_t copy_cursor(const struct scratch *scratch, const struct probe_state *state)
{
    const uint64_t to = scratch->trapped[X86_RDI], from = scratch->trapped[X86_RSI];

    return !to && (int64_t)from >= 0 && is_near(from, state) ? from : to;
}

ALWAYS_INLINE bool take_access(struct trap *trap)
{
    struct probe_state *state = &trap->probe->state;
    struct scratch *scratch = trap->scratch;

    count_run(trap);
    if ((scratch->flags & HIT_KERNEL) && (state->flags & PROBE_READS) &&
        !(trap->subscriber_flags & SUBSCRIBER_MACHINE) &&
        !take_kernel_access(scratch, trap->probe, trap->bpf_client))
        return false;
    scratch->hit.flags |= trap->subscriber_flags & SUBSCRIBER_WIDER ? HIT_NEARBY : 0;
    if ((state->flags & PROBE_SPLIT) && !scratch->has_exception)
        number_exception(scratch);

    const bool is_repeat = (state->flags & PROBE_SPLIT) && is_repeat_of_exception(trap);
    const bool merges = is_repeat || (may_be_in_string(trap) && string_goes_on(scratch, state));
    if ((scratch->flags & HIT_KERNEL) && !is_repeat)
        follow_copy(scratch, trap->probe, copy_cursor(scratch, state));
    if (has_unexplained_change(trap->probe))
        explain_change(scratch, trap->probe, merges);
    if (merges) {
        trap->probe->is_within_string |= !is_repeat;
        state->traps++;
        add_count(&state->drops.merged, state->flags & PROBE_LIVE);
        return false;
    }
    if ((trap->probe->is_absent | uses_aio(trap->task)) &&
        !(trap->subscriber_flags & SUBSCRIBER_MACHINE))
        check_old_value(trap->probe);
    state->recent_pcs[state->traps % RECENT_PCS] =
        scratch->flags & HIT_KERNEL ? 0 : scratch->position.pc;
    read_value(trap);
    trap->probe->is_within_string = false;
    join_copy(trap->probe, &scratch->hit);
    return true;
}

/* For a trap in kernel mode. Unless the watch is on kernel memory, a client must not see the
 * kernel's registers, so the thread's user-mode registers replace them. */
VERIFIED_ONCE int take_kernel_trap(struct scratch *scratch, uint32_t subscriber_flags)
{
    if (!scratch)
        return 0;

    struct hit_event *hit = &scratch->hit;
    scratch->thread_hash = hash_thread_state(hit);
    hit->event.time = hit->event.time ?: bpf_ktime_get_ns();
    if (subscriber_flags & SUBSCRIBER_KERNEL) {
        scratch->flags |= HIT_IN_KERNEL;
        return 0;
    }
    keep_trapped_registers(scratch);
    if ((int64_t)scratch->trapped[X86_RDI] < 0)
        scratch->trapped[X86_RDI] = 0;
    take_user_registers(scratch);
    hit->syscall = hit->registers.value[X86_ORIG_RAX];
    return 0;
}

static long handle_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    handle_subscriber(trap->scratch);
    return !trap->scratch->next;
}

ALWAYS_INLINE bool is_fault_on_own_page(const struct trap *trap)
{
    const struct probe_state *state = &trap->probe->state;
    const uint64_t first = state->address / PAGE, last = (state->address + state->size - 1) / PAGE;

    return trap->scratch->step.address / PAGE - first <= last - first;
}

/* Whether the fault may have brought in the page of the bytes. */
ALWAYS_INLINE bool may_have_new_page(const struct trap *trap)
{
    const struct probe_state *state = &trap->probe->state;
    const uint64_t fault = trap->scratch->step.address, last = state->address + state->size - 1;

    /* A string instruction may have written the part of the bytes on the other page already. */
    if (state->address / PAGE != last / PAGE && fault - state->address < state->size)
        return false;
    return is_fault_on_own_page(trap) || huge_page_of(fault) == huge_page_of(last);
}

VERIFIED_ONCE int refresh_subscriber(struct scratch *scratch)
{
    struct trap trap;
    struct bpf_subscriber *subscriber = next_subscriber(scratch, &trap);

    if (!subscriber || !is_in_group(scratch->slot, scratch->step.group) ||
        is_refused(&trap, subscriber) || !may_have_new_page(&trap))
        return 0;
    if (may_await_trap(trap.probe, trap.task) && !trap.probe->is_absent &&
        !(trap.probe->state.pending_flags & HIT_NO_OLD))
        note_change(trap.probe, is_fault_on_own_page(&trap));
    else
        refresh_old_value(&trap);
    return 0;
}

static long refresh_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    refresh_subscriber(trap->scratch);
    return !trap->scratch->next;
}

/* Runs after a page fault: the page is present now, and the instruction has yet to run again. */
VERIFIED_ONCE int after_fault(uint64_t word, uint64_t address)
{
    const union event_cookie cookie = {word};
    const uint32_t cpu = bpf_get_smp_processor_id();
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    struct trap trap = {.scratch = claim_scratch(cpu, 1), .task = bpf_get_current_task_btf()};
    struct scratch *scratch = trap.scratch;

    if (!dispatch_table || !scratch ||
        is_in_forked_child(slot_at(dispatch_table, cookie.slot), trap.task))
        return 0;
    scratch->step = (struct access_step){.address = address, .group = cookie.group};
    scratch->slot = cookie.slot;
    scratch->next = slot_at(dispatch_table, cookie.slot)->first;
    trap_begin(&trap, scratch->trapped, cpu);
    bpf_loop(BPF_SLOT_SUBSCRIBERS_MAX, refresh_more, &trap, 0);
    return 0;
}

/* The kernel's bpf_perf_event_data. Its header would describe the machine that compiles this. */
struct sample {
    uint64_t registers[X86_FS_BASE], period, address;
};

ALWAYS_INLINE int handle_event(void *context, const struct bpf_dispatch_table *dispatch_table)
{
    const struct slot_event event = read_slot_event(context);
    struct trap trap;

    if (event.cookie.group) {
        const uint64_t address = ((const struct sample *)context)->address;

        if ((uint16_t)huge_page_of(address) == event.cookie.region)
            after_fault(event.cookie.word, address);
        return 0;
    }
    if (!slot_trap_begin(&trap, context, &event))
        return 0;

    struct scratch *scratch = trap.scratch;
    struct bpf_slot *slot = slot_at(dispatch_table, event.cookie.slot);
    if (is_in_forked_child(slot, trap.task) ||
        is_reported_by_old_event(slot, context, event.cookie.word)) {
        count_foreign_traps(slot, event.cookie.word, 1 + scratch->skips);
        return 0;
    }
    scratch->flags |= is_in_child(slot->process, trap.task) * HIT_BY_CHILD;
    if (!(scratch->hit.registers.value[X86_CS] & USER_MODE))
        take_kernel_trap(scratch, trap.subscriber_flags);
    if (scratch->flags & HIT_IN_KERNEL)
        unwind_kernel(context, scratch);
    finish_registers(&trap);
    handle_subscriber(scratch);
    if (scratch->next)
        bpf_loop(BPF_SLOT_SUBSCRIBERS_MAX, handle_more, &trap, 0);
    if (slot->flags & SLOT_HAS_OTHER_PROCESSES)
        pass_value_to_other_processes(scratch);
    return 0;
}

SEC("perf_event")
int on_slot(struct bpf_perf_event_data_kern *context)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    struct trap trap = {.scratch = claim_scratch(bpf_get_smp_processor_id(), 1)};

    if (!dispatch_table || !trap.scratch)
        return 0;
    if (may_trap_own_reads(dispatch_table))
        begin_own_reads(trap.scratch, (uint64_t)BPF_CORE_READ(context, event));
    handle_event(context, dispatch_table);
    if (trap.scratch->reading_count)
        bpf_loop(2 * SLOTS_PER_EXCEPTION, end_more_reads, &trap, 0);
    return 0;
}

/* Reads kernel memory. The broker runs it directly. */
SEC("syscall")
int on_peek(struct bpf_peek *peek)
{
    peek_kernel(peek);
    return 0;
}
