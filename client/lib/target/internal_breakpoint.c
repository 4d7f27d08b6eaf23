/* Turns internal breakpoints into requests to the daemon, and keeps those of a step together. */
#include "client/lib/target/internal_breakpoint.h"

bool internal_breakpoint_equal(const struct internal_breakpoint *a,
                               const struct internal_breakpoint *b)
{
    return a->address == b->address && a->size == b->size && a->lowest_sp == b->lowest_sp &&
           a->tid == b->tid && a->condition_hash == b->condition_hash;
}

/* True where the stack pointer is at least `lowest_sp`. */
static struct condition condition_stack_from(const struct arch *arch, uint64_t lowest_sp)
{
    return (struct condition){.length = 4,
                              .code = {{OP_REGISTER, .operand = arch->sp},
                                       {OP_CONSTANT, .operand = lowest_sp},
                                       {OP_LESS, .operand = 0},
                                       {OP_NOT, .operand = 0}}};
}

struct watch_request internal_breakpoint_request(const struct internal_breakpoint *breakpoint,
                                                 const struct arch *arch,
                                                 struct condition *condition)
{
    *condition = condition_stack_from(arch, breakpoint->lowest_sp);
    return (struct watch_request){.address = breakpoint->address,
                                  .size = breakpoint->size,
                                  .access = breakpoint->size ? ACCESS_WRITE : ACCESS_EXECUTE,
                                  .tid = breakpoint->tid,
                                  .changes = breakpoint->size,
                                  .condition = breakpoint->lowest_sp ? condition : NULL,
                                  .stop = STOP_SCOPE_THREAD};
}

struct error *breakpoint_set_add(struct breakpoint_set *set, struct process *process,
                                 const struct internal_breakpoint *breakpoint,
                                 enum placement placement)
{
    struct condition condition;
    struct watch_request request =
        internal_breakpoint_request(breakpoint, process->arch, &condition);
    struct watch_reply reply;

    request.placement = placement;
    request.stop = STOP_SCOPE_PROCESS;
    TRY(process_add_raw_watch(process, &request, &reply));
    set->ids[set->count++] = reply.id;
    return NULL;
}

void breakpoint_set_clear(struct breakpoint_set *set, const struct process *process)
{
    while (set->count)
        process_remove_raw_watch(process, set->ids[--set->count]);
}

bool breakpoint_set_caused(const struct breakpoint_set *set, const struct stop_event *stop)
{
    for (size_t i = 0; stop->reason == STOPPED_AT_HIT && i < set->count; i++)
        if (stop->event.watch == set->ids[i])
            return true;
    return false;
}
