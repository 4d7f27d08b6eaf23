/* Explains why a command fails, by running it several times. docs/why.md describes the method.
 *
 *     why = why_new(&settings);
 *     session_open(&session_settings, why_handlers(), why_context(why), &session);
 *     why_run(why, session, &result);
 *     why_free(why);          before the session */
#pragma once

#include "client/lib/why/verdict.h"

struct why_settings {
    struct replay_settings replay;
    unsigned runs_max;
    const struct allocator_names *allocators;
    size_t allocator_count;

    /* The command has failed, in its run of this number. It is called again if later runs settle on
     * another failure. */
    void (*failed)(void *context, unsigned run, const struct outcome *outcome);
    /* A further run is about to start. */
    void (*announce)(void *context, unsigned run, const char *purpose);
    void *context;
};

/* It lasts until why_free. */
struct why_result {
    struct verdict verdict;
    const char *subject; /* the bad value in words, or NULL */
    unsigned runs;
};

struct why;

/* What `settings` points to must outlive it. */
NEVER_NULL struct why *why_new(const struct why_settings *settings);
void why_free(struct why *why);

const struct session_handlers *why_handlers(void);
void *why_context(struct why *why);

/* An interrupt gives ERROR_AGAIN. No process of the command is left when it returns. */
MUST_USE struct error *why_run(struct why *why, struct session *session, struct why_result *result);
