/* Setting and taking back the breakpoints at a loop's ways out. */
#include "client/gdb/crossing.h"

#include "client/gdb/inferior.h"
#include "client/lib/session.h"

static void drop_watches(struct inferior *inferior)
{
    struct crossing *crossing = &inferior->crossing;

    while (crossing->count)
        error_free(call_remove_watch(inferior->process->session->connection,
                                     crossing->watches[--crossing->count]));
}

void crossing_begin(struct inferior *inferior, struct thread_action *action)
{
    struct crossing *crossing = &inferior->crossing;
    struct process *process = inferior->process;
    const struct memory code = inferior_memory(inferior);
    uint64_t exits[LOOP_EXITS_MAX];

    if (!action->end || crossing->count)
        return;
    const struct stretch_to_cross stretch = {
        action->start, action->end,
        .pc = inferior_registers(inferior, action->tid)->value[process->arch->pc]};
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
}
