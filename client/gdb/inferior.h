/* A process that is being debugged; gdb calls it an inferior. What is fetched from the daemon is
 * cached until the next stop, and belongs to the inferior. */
#pragma once

#include "client/gdb/range_step.h"
#include "client/gdb/regmap.h"
#include "client/gdb/watch_stops.h"

struct thread_state {
    pid_t tid;
    struct registers registers;
    UT_array *sets;
    UT_hash_handle hh;
};

/* In non-stop mode, a thread that is stopped until the debugger resumes it. */
struct thread_stop {
    pid_t tid;
    uint64_t known_from;  /* the first `round` (see struct debugger) in which gdb knows of it */
    uint32_t early_watch; /* as in struct inferior */
    UT_hash_handle hh;
};

struct inferior {
    struct process *process; /* NULL once it has ended */
    pid_t pid;               /* as the daemon and the debugger number it */
    bool was_attached;       /* we attached to it, so it is detached at the end and not killed */
    pid_t hidden_by;         /* its parent, until the fork is reported to the debugger; or 0 */
    pid_t vfork_parent;      /* the parent whose memory it shares, or 0 */

    bool is_running;
    bool is_awaited;       /* the debugger believes that some thread of it is running */
    bool has_pending_stop; /* `stop` has not been reported yet */
    struct stop_event stop;
    bool is_at_named_watch;    /* it stopped for the watch of a monitor command */
    bool is_at_ignored_access; /* it stopped for an access that gdb does not care about */
    bool is_at_filtered_hit;   /* it stopped for a write that no watch reports, and is to run on */
    bool runs_only_named;      /* the debugger has resumed only the threads of `resumed` */
    UT_array *resumed;         /* struct thread_action, for those and for each thread that steps */
    UT_array *watch_stops;     /* struct watch_stop */
    UT_array *signalled;       /* struct reported_signal */
    /* On some architectures, gdb believes that a watchpoint stops before the access. This is the
     * watch of such a stop, or 0. See z_points_is_removed. */
    uint32_t early_watch;
    struct thread_stop *thread_stops;
    struct range_step range_step;

    struct z_point *points;
    bool is_seized;
    bool passed[NSIG]; /* the signals that the daemon was last told to pass without a stop */

    const bool *offers_xml; /* points to the debugger's flag of that name */
    struct regmap *regmap;
    UT_array *threads; /* struct thread_name; NULL until asked for */
    bool has_stepped;  /* it has made a step since that list was fetched */
    struct thread_state *states;
    struct inferior *prev, *next;
};

/* A signal that a thread has stopped with. It is delivered unless the debugger replaces it. */
struct reported_signal {
    pid_t tid;
    int signal;
};

NEVER_NULL struct inferior *inferior_new(struct process *process, const bool *offers_xml);
void inferior_free(struct inferior *inferior);
/* Records a stop, and drops what was cached before it. */
void inferior_take_stop(struct inferior *inferior, const struct stop_event *stop);
/* Records what a resume does with each thread, so that it can go on after a filtered hit. */
void inferior_take_resume(struct inferior *inferior, const UT_array *actions,
                          enum resume_scope scope);
/* The thread's entry in `resumed`, or NULL. */
const struct thread_action *inferior_action_of(const struct inferior *inferior, pid_t tid);

/* Returns an array of struct thread_name. */
NEVER_NULL const UT_array *inferior_threads(struct inferior *inferior);
void inferior_forget_threads(struct inferior *inferior);
bool inferior_has_thread(struct inferior *inferior, pid_t tid);
NEVER_NULL const struct regmap *inferior_regmap(struct inferior *inferior);

/* In non-stop mode, returns the thread's stop, or NULL if it is running. */
struct thread_stop *inferior_thread_stop_of(const struct inferior *inferior, pid_t tid);
void inferior_forget_thread_stops(struct inferior *inferior);
/* Drops the signal that a thread stopped with. Call it once the thread has been resumed. */
void inferior_forget_signal(struct inferior *inferior, pid_t tid);

/* The process's memory, with the original bytes in place of breakpoint instructions. */
struct memory inferior_memory(const struct inferior *inferior);
/* Whether the program's own code, or gdb, has put a breakpoint instruction at `address`. */
bool inferior_has_trap_at(const struct inferior *inferior, uint64_t address);
MUST_USE struct error *inferior_write(struct inferior *inferior, uint64_t address,
                                      const void *bytes, size_t size);

/* For a thread that has ended, no register is marked as known. */
NEVER_NULL const struct registers *inferior_registers(struct inferior *inferior, pid_t tid);
/* `bytes` are in the target's byte order. Returns false if the register cannot be read. */
bool inferior_read_register(struct inferior *inferior, pid_t tid,
                            const struct remote_register *which, uint8_t *bytes);
MUST_USE struct error *inferior_set_pc(struct inferior *inferior, pid_t tid, uint64_t pc);
MUST_USE struct error *inferior_write_register(struct inferior *inferior, pid_t tid,
                                               const struct remote_register *which,
                                               const uint8_t *bytes);
