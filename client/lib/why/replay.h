/* Runs the command, again and again alike, until it fails or ends. It follows all its descendants,
 * and leaves none of them running. */
#pragma once

#include "client/lib/session.h"
#include "client/lib/why/slice/failure.h"

struct replay_settings {
    char *const *command;
    const sigset_t *signal_mask; /* for the command */
    int output;                  /* the first run's standard output */
    const int *interrupts;       /* a descriptor that becomes readable when the user gives up */
    /* If `what` is set, the failure is its value at the first arrival at `location` where
     * `condition` holds. `condition` may be NULL. */
    const char *what, *location, *condition;
};

/* How a run has ended. All that it points to lasts as long as the replay and the evidence. */
struct outcome {
    const struct failure *failure; /* NULL if there was none */
    const struct crash *crash;     /* either this or `arrival` describes it */
    const struct hit *arrival;
    /* Names the failing process in a way that holds for every run: "e" for each exec and "fN" for
     * the Nth fork that led to it. */
    const char *lineage;
    uint64_t mark; /* the observer's, at the failure */
    int status;    /* of the command, as from wait(2); -1 if it was killed by us */
    bool has_timed_out;
    bool is_randomised; /* the kernel has refused to turn address randomisation off */
};

/* Sets watches in the process that will fail, or in its ancestors until they fork. */
struct observer {
    /* The process has just called exec, and is resumed afterwards. */
    void (*start)(void *context, struct subject *subject);
    /* The child is stopped at its birth, and takes over from the parent. */
    void (*move)(void *context, struct subject *child);
    /* Takes a stop at a hit or after a step, and resumes the thread. */
    void (*stop)(void *context, const struct stop_event *stop);
    void (*record)(void *context, const struct event *event);
    /* The process has ended. */
    void (*end)(void *context);
    /* Returns a number for the present moment, at which the process may be failing. */
    uint64_t (*mark)(void *context);
    void *context;
};

struct replay;

/* `settings` is copied. Open the session with replay_handlers, and the replay as their context. */
NEVER_NULL struct replay *replay_new(const struct replay_settings *settings,
                                     struct evidence *evidence);
void replay_free(struct replay *replay);
extern const struct session_handlers replay_handlers;

/* With an `observer`, `lineage` names the process to observe. `time_limit` is in nanoseconds, or 0.
 * An interrupt gives ERROR_AGAIN. */
MUST_USE struct error *replay_run(struct replay *replay, struct session *session,
                                  const struct observer *observer, const char *lineage,
                                  uint64_t time_limit, struct outcome *outcome);
/* For an observer: ends the run now. Takes over `error`, which may be NULL. */
void replay_abandon(struct replay *replay, struct error *error);
