/* Setting and taking back the breakpoints at a loop's ways out. */
#include "client/gdb/range_step.h"

#include "client/gdb/inferior.h"
#include "client/lib/session.h"
#include "debuginfo/address_space/statements.h"

/* Long enough to be worth reading the debug info for. */
enum { LONG_STREAK = 24 };

static void drop_watches(struct inferior *inferior)
{
    struct crossing *crossing = &inferior->crossing;

    while (crossing->count)
        error_free(call_remove_watch(inferior->process->session->connection,
                                     crossing->watches[--crossing->count]));
}

/* gdb steps through one row of the line table at a time, and a loop on one line has several. Once
 * it has gone round and round them, it is plain that it stops at none. */
static void widen_to_line(struct inferior *inferior, struct stretch_to_cross *stretch)
{
    struct crossing *crossing = &inferior->crossing;
    struct space *space = inferior->process->space;
    const bool is_first = !crossing->streak++;
    struct statement line;

    crossing->streak_start =
        is_first ? stretch->start : MIN(crossing->streak_start, stretch->start);
    crossing->streak_end = is_first ? stretch->end : MAX(crossing->streak_end, stretch->end);
    if (crossing->streak < LONG_STREAK)
        return;
    crossing->streak = 0;
    space_reload(space);
    if (statement_at(space, stretch->pc, &line) && line.start <= crossing->streak_start &&
        crossing->streak_end <= line.end) {
        stretch->start = line.start;
        stretch->end = line.end;
    }
}

void crossing_begin(struct inferior *inferior, struct thread_action *action)
{
    struct crossing *crossing = &inferior->crossing;
    struct process *process = inferior->process;
    const struct memory code = inferior_memory(inferior);
    uint64_t exits[LOOP_EXITS_MAX];

    if (!action->end || crossing->count)
        return;
    struct stretch_to_cross stretch = {
        action->start, action->end,
        .pc = inferior_registers(inferior, action->tid)->value[process->arch->pc]};
    widen_to_line(inferior, &stretch);
    const size_t count = loop_find_exits(process->arch, &code, &stretch, exits);
    for (size_t i = 0; i < count; i++) {
        const struct watch_request request = {.address = exits[i],
                                              .access = ACCESS_EXECUTE,
                                              .placement = PLACEMENT_SOFTWARE,
                                              .tid = action->tid,
                                              .stop = HOLD_PROCESS};
        struct watch_reply reply;
        AUTO(error_free)
        struct error *error =
            call_add_watch(process->session->connection, process->handle, &request, &reply);

        if (error) {
            drop_watches(inferior);
            return;
        }
        process->may_get_stopped = true;
        crossing->watches[crossing->count++] = reply.id;
    }
    if (count)
        *action = (struct thread_action){action->tid, .replaces_signal = true};
}

void crossing_end(struct inferior *inferior)
{
    struct stop_event *stop = &inferior->stop;

    for (size_t i = 0; i < inferior->crossing.count; i++)
        if (stop->reason == STOPPED_AT_HIT && stop->event.watch == inferior->crossing.watches[i])
            stop->reason = STOPPED_AFTER_STEP;
    drop_watches(inferior);
    if (stop->reason != STOPPED_AFTER_STEP)
        inferior->crossing.streak = 0;
}
