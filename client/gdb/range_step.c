/* Runs through a loop in a range step, with breakpoints on the loop's exits. */
#include "client/gdb/range_step.h"

#include "client/lib/analysis/range_exits.h"
#include "debuginfo/address_space/statements.h"

/* After this many range steps in a row, it is worth reading the debug info to widen the range. */
enum { LONG_STREAK = 24 };

/* gdb steps through one row of the line table at a time, and a loop on one line has several rows.
 * If many steps in a row have stayed within one line, the range is widened to that line. */
static void widen_to_line(struct range_step *range_step, struct address_space *space,
                          struct step_range *range)
{
    const bool is_first = !range_step->streak++;
    struct statement line;

    range_step->streak_start =
        is_first ? range->start : MIN(range_step->streak_start, range->start);
    range_step->streak_end = is_first ? range->end : MAX(range_step->streak_end, range->end);
    if (range_step->streak < LONG_STREAK)
        return;
    range_step->streak = 0;
    address_space_reload(space);
    if (statement_at(space, range->pc, &line) && line.start <= range_step->streak_start &&
        range_step->streak_end <= line.end) {
        range->start = line.start;
        range->end = line.end;
    }
}

void range_step_begin(struct range_step *range_step, struct process *process,
                      const struct memory *code, uint64_t pc, struct thread_action *action)
{
    uint64_t exits[RANGE_EXITS_MAX];

    if (range_step->at_exits.count)
        return;
    struct step_range range = {action->start, action->end, .pc = pc};
    widen_to_line(range_step, process->space, &range);
    const size_t count = range_exits_find(process->arch, code, &range, exits);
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

void range_step_end(struct range_step *range_step, struct process *process, struct stop_event *stop)
{
    if (breakpoint_set_caused(&range_step->at_exits, stop))
        stop->reason = STOPPED_AFTER_STEP;
    breakpoint_set_clear(&range_step->at_exits, process);
    if (stop->reason != STOPPED_AFTER_STEP)
        range_step->streak = 0;
}
