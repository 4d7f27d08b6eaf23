/* What every command with a target does around its own work: the output, signals, the session,
 * attaching or launching, and the exit status. */
#pragma once

#include "client/ctl/commands/options.h"
#include "client/ctl/output/output.h"
#include "client/lib/session.h"

struct target_runner {
    const struct common_options *options;
    struct output output;
    struct session *session;
    pid_t child;     /* the command that we started, or 0 */
    bool is_started; /* it was let go */
    int status;      /* to exit with, if not 0, in place of the command's */
    int signals;     /* a signalfd */
    sigset_t first_mask;
    bool is_wait_explained; /* the user knows that we wait for the command */
    bool is_end_told;       /* and how it has ended */
    bool was_interrupted;   /* by a signal, or by the reader's leaving */
};

/* Opens the output and the session. `settings.socket` is taken from `options`. Call runner_finish
 * afterwards, whatever the result. */
MUST_USE struct error *runner_open(struct target_runner *run, const struct common_options *options,
                                   struct session_settings settings,
                                   const struct session_handlers *handlers, void *context);

/* Attaches, or launches; a launched process is held. With no target, it is the whole machine. */
MUST_USE struct error *runner_take_target(struct target_runner *run, struct process **process);

/* A stopped process does nothing, and that should not look like our failure. */
void runner_mention_stop(const struct process *process);

/* Flushes the output, waits for events, a signal or `deadline` (0 for none), and dispatches. */
MUST_USE struct error *runner_wait(struct target_runner *run, uint64_t deadline);

/* Lets every process go and closes the output. Says and frees `error`, which may be NULL. */
void runner_close(struct target_runner *run, struct error *error);
/* The same; then waits for the command, and returns the exit status. */
int runner_finish(struct target_runner *run, struct error *error);
