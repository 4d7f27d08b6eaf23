/* The settings with which the server starts programs. */
#pragma once

#include "client/lib/session.h"

struct startup {
    char **wrapper;     /* a command that execs the program, or NULL */
    UT_array *command;  /* the last command that was given; it ends with NULL */
    UT_array *settings; /* "NAME=VALUE" to set, or "NAME" to unset, in order */
    char *directory;
    bool keeps_randomization;
    sigset_t signal_mask;
    /* gdb splits a program's arguments into words and drops their quotes, so the plug-in also sends
     * them as they were typed. They replace the arguments of the next vRun packet, and of later
     * ones with the same text, which is kept in `typed_for`. */
    char *typed_arguments, *typed_for;
};

void startup_init(struct startup *startup);
void startup_done(struct startup *startup);

/* A shell will parse `text`. An empty one restores the use of vRun's own arguments. */
void startup_set_typed_arguments(struct startup *startup, const char *text);
/* Call it with the text of each vRun packet. If that has changed, the typed arguments are
 * dropped. */
void startup_note_run(struct startup *startup, const char *words);

/* Returns with the process stopped. `*execs_left` is how many more times it must exec, through the
 * shell and the wrapper, to become the program. */
MUST_USE struct error *startup_launch(struct startup *startup, struct session *session,
                                      struct process **process, unsigned *execs_left);
