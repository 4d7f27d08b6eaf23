/* Gathers the signal, registers and memory of a crash, from a held thread or from a record. */
#include "client/lib/hit/crash_record.h"

#include "base/proc.h"
#include "client/lib/hit/hit.h"
#include "client/lib/target/context.h"
#include "client/lib/target/siginfo.h"

/* A signal names its sender by its id in the target's own pid namespace. */
static struct signal_cause translate_sender(const struct process *process,
                                            struct signal_cause cause)
{
    pid_t ids[PID_LEVELS];
    const size_t count = proc_namespace_ids(process->dir, "status", "NStgid", ids);

    if (cause.code <= SI_USER && count && cause.detail == (uint64_t)ids[count - 1])
        cause.detail = process->pid;
    return cause;
}

struct crash *crash_from_stop(struct process *process, const struct stop_event *stop)
{
    const struct unwind_input input = {.method = process->session->settings.stacks.method,
                                       .registers = &stop->registers,
                                       .memory = &process->memory};
    AUTO_FREE char *stat = proc_read_stat(process->dir, stop->tid);
    char name[17] = "";

    if (stat)
        stat_name(stat, name);
    address_space_reload(process->space);
    return crash_new(&(struct crash_source){
        process->space, process->stacks, &input, process->pid, stop->tid, name,
        translate_sender(process, signal_read_cause(process, stop->tid, (int)stop->detail))});
}

/* Reads the pieces of memory that the record holds: the stack, the code, and libc's message. */
static size_t read_record(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct record_stack *stack = memory->context;
    const struct hit_event *record = stack->memory.context;
    const struct crash_details *details = hit_crash_details(record);
    const struct byte_range pieces[] = {
        {record->pc, record->flags & HIT_CODE_AFTER ? CODE_AFTER : 0, record->code + CODE_BEFORE},
        {details->message_variable, details->message_variable ? sizeof details->message_address : 0,
         (const uint8_t *)&details->message_address},
        {details->message_address, details->message_variable ? sizeof details->message : 0,
         details->message}};
    size_t got = stack->memory.read(&stack->memory, address, buffer, size);

    for (size_t i = 0; !got && i < COUNT_OF(pieces); i++)
        got = byte_range_read(&pieces[i], address, buffer, size);
    return got;
}

struct crash *crash_from_record(struct process *process, const struct hit_event *record)
{
    struct record_stack stack;
    const struct memory memory = {.read = read_record, .context = &stack};

    record_stack_init(&stack, record, process->session->settings.stacks.method);
    stack.input.memory = &memory;
    return crash_new(&(struct crash_source){
        process->space, process->stacks, &stack.input, process->pid, record->tid, record->thread,
        translate_sender(process, hit_crash_details(record)->cause)});
}
