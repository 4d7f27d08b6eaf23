/* Go keeps the running goroutine's descriptor in a register. Its first two words are the bounds of
 * the stack. When the stack grows or shrinks, the runtime copies it, and then stores the new
 * bounds. The distance of each variable from the upper bound stays the same. */
#include "client/lib/watch/goroutine.h"

#include <elf.h>

#include "base/hash.h"
#include "client/lib/hit/hit.h"
#include "debuginfo/elf/module.h"

/* The DWARF number of the register, from "Go internal ABI specification". -1 if there is none. */
static int descriptor_column(const struct arch *arch)
{
    switch (arch->elf_machine) {
    case EM_X86_64:
        return 14;
    case EM_AARCH64:
        return 28;
    case EM_RISCV:
        return 27;
    case EM_PPC64:
        return 30;
    default:
        return -1;
    }
}

static bool read_bounds(const struct process *process, uint64_t descriptor, uint64_t *low,
                        uint64_t *high)
{
    const struct arch *arch = process->arch;
    uint8_t bytes[2 * sizeof(uint64_t)];

    if (!memory_read(&process->memory, descriptor, bytes, (size_t)2 * arch->word_size))
        return false;
    *low = bytes_load(bytes, arch->word_size, arch->big_endian);
    *high = bytes_load(bytes + arch->word_size, arch->word_size, arch->big_endian);
    return true;
}

void goroutine_find_stack(struct watch_instance *instance)
{
    const struct process *process = instance->process;
    const struct arch *arch = process->arch;
    const struct registers *registers = &instance->frame.registers;
    const int column = descriptor_column(arch);
    const int index = column < 0 ? REGISTER_NONE : arch_register_by_dwarf(arch, column);
    const uint64_t sp = registers->value[arch->sp];
    struct loaded_module loaded;

    instance->stack_end = (struct internal_breakpoint){0};
    if (index < 0 || !register_known(registers, index) ||
        !address_space_module_at(process->space, registers->value[arch->pc], &loaded) ||
        !module_is_go(loaded.module) ||
        !read_bounds(process, registers->value[index], &instance->stack_low,
                     &instance->stack_high) ||
        sp < instance->stack_low || sp >= instance->stack_high)
        return;
    instance->stack_end = (struct internal_breakpoint){registers->value[index] + arch->word_size,
                                                       .size = arch->word_size};
    instance->frame_exit.tid = 0;
}

static void shift(const struct watch_instance *instance, uint64_t distance, uint64_t *address)
{
    if (*address >= instance->stack_low && *address <= instance->stack_high)
        *address += distance;
}

bool goroutine_take_move(struct watch_instance *instance)
{
    const struct arch *arch = instance->process->arch;
    uint64_t low, high;

    if (!read_bounds(instance->process, instance->stack_end.address - arch->word_size, &low,
                     &high) ||
        !high)
        return false;

    const uint64_t distance = high - instance->stack_high;
    shift(instance, distance, &instance->object.address);
    shift(instance, distance, &instance->frame_exit.lowest_sp);
    for (int i = 0; i < arch->register_count; i++)
        shift(instance, distance, &instance->frame.registers.value[i]);
    instance->stack_low = low;
    instance->stack_high = high;
    free(TAKE(instance->condition)); /* it may have the addresses of locals in it */
    return true;
}

struct arrival {
    uint64_t descriptor;
    struct registers registers;
    bool was_preempted; /* the word below the stack pointer was the breakpoint's address */
    UT_hash_handle hh;
};

/* Whether the instruction makes a frame, whose top word Go then fills with the frame pointer. */
static bool makes_frame(const struct process *process, uint64_t pc)
{
    static const uint8_t push_rbp = 0x55, sub_byte[] = {0x48, 0x83, 0xec},
                         sub_word[] = {0x48, 0x81, 0xec};
    const struct memory code = address_space_code(process->space);
    uint8_t bytes[sizeof sub_byte];

    return memory_read(&code, pc, bytes, sizeof bytes) &&
           (*bytes == push_rbp || !memcmp(bytes, sub_byte, sizeof bytes) ||
            !memcmp(bytes, sub_word, sizeof bytes));
}

/* Go preempts a goroutine with a signal, whose handler makes it look as if the interrupted
 * instruction had called the scheduler. A signal that comes during a breakpoint's trap thus leads
 * back to the breakpoint, with the same registers. On x86-64, that call leaves its return address
 * just below the stack pointer, which tells it from a new call with the same arguments. Unless the
 * code overwrites that word, it stays there, and proves something only when it first appears. */
bool goroutine_repeats_arrival(struct remote_watch *remote, const struct hit_event *record)
{
    const struct arch *arch = remote->process->arch;
    const struct registers *registers = &record->registers;
    struct arrival *last;
    struct record_stack copy;
    uint64_t below = 0;

    if (arch->elf_machine != EM_X86_64)
        return false;

    const uint64_t descriptor =
        registers->value[arch_register_by_dwarf(arch, descriptor_column(arch))];
    HASH_FIND(hh, remote->arrivals, &descriptor, sizeof descriptor, last);
    if (!last) {
        last = NEW(struct arrival);
        last->descriptor = descriptor;
        HASH_ADD(hh, remote->arrivals, descriptor, sizeof descriptor, last);
    }
    record_stack_init(&copy, record, UNWIND_AUTO);
    memory_read(&copy.memory, registers->value[arch->sp] - sizeof below, &below, sizeof below);

    const uint64_t pc = registers->value[arch->pc];
    bool repeats = below == pc && (!last->was_preempted || makes_frame(remote->process, pc));

    /* The first sixteen are the general registers. The flags differ, by the one for resuming. */
    for (unsigned column = 0; repeats && column < 16; column++) {
        const int index = arch_register_by_dwarf(arch, column);

        repeats = last->registers.value[index] == registers->value[index];
    }
    last->registers = *registers;
    last->was_preempted = below == pc;
    return repeats;
}

void goroutine_forget_arrivals(struct remote_watch *remote)
{
    HASH_FREE(remote->arrivals, free);
}
