/* Copies a stopped thread's stack and code into a record, from which the client later names its
 * frames. */
#include "daemon/engine/capture.h"

#include "base/proc.h"
#include "daemon/ipc/capture_limits.h"

static void copy_piece(const struct target *target, struct hit_event *hit, size_t index,
                       uint64_t sp, uint64_t limit)
{
    const struct arch *arch = target->arch;
    const struct memory memory = proc_memory(&target->mem);
    const uint64_t thread_pointer =
        register_known(&hit->registers, arch->thread_pointer)
            ? hit->registers.value[arch->thread_pointer] - target->stack_gap
            : 0;
    uint8_t *bytes = hit->stack_bytes + (index ? hit->stacks[0].size : 0);
    struct stack_piece *piece = &hit->stacks[index];
    const uint64_t end = stack_end(sp, limit, target->first_sp, thread_pointer);

    piece->address = sp - RED_ZONE;
    piece->size = memory.read(&memory, piece->address, bytes, end - piece->address);
    if (!piece->size)
        *piece = (struct stack_piece){sp, memory.read(&memory, sp, bytes, end - sp)};
}

/* If the first piece is an alternate signal stack, returns the stack pointer that the signal
 * interrupted, and sets `*top` to the end of the alternate stack. Otherwise returns 0. */
static uint64_t find_interrupted_sp(const struct arch *arch, const struct hit_event *hit,
                                    uint64_t *top)
{
    const struct stack_piece *piece = &hit->stacks[0];
    const uint64_t sp = hit->registers.value[arch->sp], word = arch->word_size;

    for (uint64_t at = 0; at + arch->signal_sp_offset + 3 * word <= piece->size; at += word) {
        const uint8_t *bytes = hit->stack_bytes + at;
        const uint64_t record[3] = {bytes_load(bytes, word, arch->big_endian), 0,
                                    bytes_load(bytes + 2 * word, word, arch->big_endian)};
        const uint64_t plain =
            arch->sigcontext_sp ? arch->sigcontext_sp(bytes, piece->size - at) : 0;

        if (plain && plain - sp > USUAL_STACK_MAX) {
            *top = piece->address + at + SIGNAL_FRAME_MAX;
            return plain;
        }
        if (!is_alternate_stack_record(record, piece->address + at, sp))
            continue;
        const uint64_t found = bytes_load(bytes + arch->signal_sp_offset, word, arch->big_endian);
        *top = record[0] + record[2];
        if (found - record[0] >= record[2])
            return found;
    }
    return 0;
}

static void copy_stack(const struct target *target, struct hit_event *hit, uint64_t limit)
{
    struct stack_piece *first = &hit->stacks[0];
    uint64_t top;

    copy_piece(target, hit, 0, hit->registers.value[target->arch->sp], limit);
    const uint64_t interrupted_sp = find_interrupted_sp(target->arch, hit, &top);
    if (!interrupted_sp)
        return;
    if (first->size >= limit / 2)
        first->size = MIN(first->size, top - first->address);
    if (first->size < limit)
        copy_piece(target, hit, 1, interrupted_sp, limit - first->size);
}

void capture_thread(const struct target *target, struct hit_event *hit, uint64_t stack_limit)
{
    const struct memory memory = target_memory(target);
    char stat[STAT_SIZE_MAX];
    const size_t code = memory.read(&memory, hit->pc - CODE_BEFORE, hit->code, sizeof hit->code);
    const uint64_t gap = code_in_earlier_page(hit->pc);

    /* The thread may be another process's, in the same address space. */
    const struct thread *thread = tracer_find(target->host->tracer, hit->tid);
    tracer_read_stat(target->host->tracer, thread ? thread->tracee->dir : target->dir, hit->tid,
                     stat);
    stat_name(stat, hit->thread);
    hit->cpu = stat_field(stat, STAT_CPU);
    if (code >= CODE_BEFORE || (gap && memory_read(&memory, hit->pc - CODE_BEFORE + gap,
                                                   hit->code + gap, CODE_BEFORE - gap)))
        hit->flags |= HIT_CODE_BEFORE;
    if (code == sizeof hit->code ||
        memory_read(&memory, hit->pc, hit->code + CODE_BEFORE, CODE_AFTER))
        hit->flags |= HIT_CODE_AFTER;
    if (stack_limit)
        copy_stack(target, hit, stack_limit);
    hit->event.size = event_padded(sizeof *hit + hit->stacks[0].size + hit->stacks[1].size);
}
