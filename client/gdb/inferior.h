/* A process as the debugger sees it. What is fetched from the daemon is kept until it runs. */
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
    uint64_t known_from;  /* the first round of stops in which the debugger has heard of it */
    uint32_t early_watch; /* as in struct inferior */
    UT_hash_handle hh;
};

struct inferior {
    struct process *process; /* NULL once it has ended */
    pid_t pid;               /* as the daemon and the debugger number it */
    bool was_attached;       /* so it outlives the debugger */
    pid_t hidden_by;         /* its parent, while the debugger has yet to hear of the fork */
    pid_t vfork_parent;      /* whose memory it shares */

    bool is_running;
    bool is_awaited; /* the debugger takes some thread of it to be running */
    bool has_news;   /* `stop` is yet to be reported */
    struct stop_event stop;
    bool is_at_named_watch;     /* the stop is for a monitor command's watch */
    bool is_at_idle_watch_stop; /* it is for a trip that does not matter */
    UT_array *watch_stops;      /* struct watch_stop */
    UT_array *signalled;        /* struct held_signal */
    /* The watch whose stop gdb takes to have come before the access, or 0. */
    uint32_t early_watch;
    struct thread_stop *thread_stops;
    struct range_step range_step;

    struct z_point *points;
    bool is_seized;
    bool passed[NSIG]; /* as the daemon was last told */

    const bool *offers_xml; /* of the debugger */
    struct regmap *regmap;
    UT_array *threads; /* struct thread_name; NULL until asked for */
    bool has_stepped;  /* since that list was made */
    struct thread_state *states;
    struct inferior *prev, *next;
};

/* A signal that was reported, and that the thread gets unless it is resumed with another. */
struct held_signal {
    pid_t tid;
    int signal;
};

NEVER_NULL struct inferior *inferior_new(struct process *process, const bool *offers_xml);
void inferior_free(struct inferior *inferior);
void inferior_take_stop(struct inferior *inferior, const struct stop_event *stop);

NEVER_NULL const UT_array *inferior_threads(struct inferior *inferior);
void inferior_forget_threads(struct inferior *inferior);
bool inferior_has_thread(struct inferior *inferior, pid_t tid);
NEVER_NULL const struct regmap *inferior_regmap(struct inferior *inferior);

/* NULL if there is none. */
struct thread_stop *inferior_thread_stop_of(const struct inferior *inferior, pid_t tid);
void inferior_forget_thread_stops(struct inferior *inferior);
/* Once the thread has been resumed. */
void inferior_forget_signal(struct inferior *inferior, pid_t tid);

/* With breakpoints hidden. */
struct memory inferior_memory(const struct inferior *inferior);
/* Whether a breakpoint instruction is there that is not the daemon's. */
bool inferior_has_trap_at(const struct inferior *inferior, uint64_t address);
MUST_USE struct error *inferior_write(struct inferior *inferior, uint64_t address,
                                      const void *bytes, size_t size);

/* None is known of a thread that has gone. */
NEVER_NULL const struct registers *inferior_registers(struct inferior *inferior, pid_t tid);
/* `bytes` are in the target's order. False if the register cannot be had. */
bool inferior_read_register(struct inferior *inferior, pid_t tid,
                            const struct remote_register *which, uint8_t *bytes);
MUST_USE struct error *inferior_set_pc(struct inferior *inferior, pid_t tid, uint64_t pc);
MUST_USE struct error *inferior_write_register(struct inferior *inferior, pid_t tid,
                                               const struct remote_register *which,
                                               const uint8_t *bytes);
