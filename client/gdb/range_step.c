/* Setting and taking back the breakpoints at a loop's ways out. */
#include "client/gdb/range_step.h"

#include "client/gdb/inferior.h"
#include "debuginfo/address_space/statements.h"

/* Long enough to be worth reading the debug info for. */
enum { LONG_STREAK = 24 };

/* gdb steps through one row of the line table at a time, and a loop on one line has several. Once
 * it has gone round and round them, it is plain that it stops at none. */
static void widen_to_line(struct inferior *inferior, struct step_range *stretch)
{
    struct range_step *range_step = &inferior->range_step;
    struct address_space *space = inferior->process->space;
    const bool is_first = !range_step->streak++;
    struct statement line;

    range_step->streak_start =
        is_first ? stretch->start : MIN(range_step->streak_start, stretch->start);
    range_step->streak_end = is_first ? stretch->end : MAX(range_step->streak_end, stretch->end);
    if (range_step->streak < LONG_STREAK)
        return;
    range_step->streak = 0;
    address_space_reload(space);
    if (statement_at(space, stretch->pc, &line) && line.start <= range_step->streak_start &&
        range_step->streak_end <= line.end) {
        stretch->start = line.start;
        stretch->end = line.end;
    }
}

void range_step_begin(struct inferior *inferior, struct thread_action *action)
{
    struct range_step *range_step = &inferior->range_step;
    struct process *process = inferior->process;
    const struct memory code = inferior_memory(inferior);
    uint64_t exits[RANGE_EXITS_MAX];

    if (!action->end || range_step->at_exits.count)
        return;
    struct step_range stretch = {
        action->start, action->end,
        .pc = inferior_registers(inferior, action->tid)->value[process->arch->pc]};
    widen_to_line(inferior, &stretch);
    const size_t count = range_exits_find(process->arch, &code, &stretch, exits);
    for (size_t i = 0; i < count; i++) {
        const struct internal_breakpoint exit = {exits[i], .tid = action->tid};
        AUTO(error_free)
        struct error *error =
            breakpoint_set_add(&range_step->at_exits, process, &exit, PLACEMENT_SOFTWARE);

        if (error) {
            breakpoint_set_clear(&range_step->at_exits, process);
            return;
        }
    }
    if (count)
        *action = (struct thread_action){action->tid, .replaces_signal = true};
}

void range_step_end(struct inferior *inferior)
{
    struct stop_event *stop = &inferior->stop;

    if (breakpoint_set_caused(&inferior->range_step.at_exits, stop))
        stop->reason = STOPPED_AFTER_STEP;
    breakpoint_set_clear(&inferior->range_step.at_exits, inferior->process);
    if (stop->reason != STOPPED_AFTER_STEP)
        inferior->range_step.streak = 0;
}
