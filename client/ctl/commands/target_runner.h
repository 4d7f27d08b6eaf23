/* The work that all commands with a target share: the output, signals, the session, attaching or
 * launching, and the exit status. */
#pragma once

#include "client/ctl/commands/options.h"
#include "client/ctl/output/output.h"
#include "client/lib/session.h"

struct target_runner {
    const struct common_options *options;
    struct output output;
    struct session *session;
    pid_t child;     /* the command that we started, or 0 */
    bool is_started; /* the command has been allowed to run */
    int status;      /* if not 0, the exit status, in place of the command's */
    int signals;     /* a signalfd */
    /* The signal mask that we started with, which the command and gdb get. */
    sigset_t first_mask;
    bool is_wait_explained; /* the user has been told that we wait for the command */
    bool is_end_reported;   /* the user has been told how it ended */
    bool was_interrupted;   /* by a signal, or because the output was closed */
};

/* Opens the output and the session. `settings.socket` is taken from `options`. Call runner_finish
 * afterwards, whatever the result. */
MUST_USE struct error *runner_open(struct target_runner *run, const struct common_options *options,
                                   struct session_settings settings,
                                   const struct session_handlers *handlers, void *context);

/* Attaches to the target, or launches it and leaves it stopped. With no target, `*process` stands
 * for all CPUs. The session owns the process. */
MUST_USE struct error *runner_take_target(struct target_runner *run, struct process **process);

/* Tells the user if the process is in a job-control stop, since it will then produce no events. */
void runner_mention_stop(const struct process *process);

/* Flushes the output, waits for events, a signal or `deadline` (0 for none), and dispatches. */
MUST_USE struct error *runner_wait(struct target_runner *run, uint64_t deadline);

/* Detaches from every process and closes the output. Prints and frees `error`, which may be
 * NULL. */
void runner_close(struct target_runner *run, struct error *error);
/* Calls runner_close, waits for the command to end, and returns our exit status. */
int runner_finish(struct target_runner *run, struct error *error);
