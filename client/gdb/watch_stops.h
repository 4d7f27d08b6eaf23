/* The debugger's watchpoints that an instruction has tripped. A stop reply can name only one
 * address, so those that it leaves out are told when the thread is next resumed. */
#pragma once

#include "client/gdb/z_packets.h"

struct inferior;

struct watch_stop {
    pid_t tid;
    uint32_t watch;
    struct z_point_key key; /* the debugger may put the same point back, with another watch */
    bool matters;     /* it is a read for a read watchpoint, or a change for a write watchpoint */
    bool has_stopped; /* the daemon has told of the thread's stop */
};

/* The session's handler. */
void watch_stops_take_record(void *context, struct process *process, const struct event *event);
/* At a hit's stop. False if the daemon's watch was tripped, but by nothing that matters. */
bool watch_stops_take_stop(struct inferior *inferior, pid_t tid, uint32_t watch);
/* One that has yet to be told, or NULL. */
const struct z_point *watch_stops_next(const struct inferior *inferior, pid_t tid);
/* The debugger checks every watchpoint that covers the address that it is given. */
void watch_stops_note_told(struct inferior *inferior, pid_t tid, uint64_t address);
/* For when the thread moves on. */
void watch_stops_forget(struct inferior *inferior, pid_t tid);
