/* How programs are started. */
#pragma once

#include "client/lib/session.h"

struct startup {
    char **wrapper;     /* a command that execs the program, or NULL */
    UT_array *command;  /* the latest, and then NULL */
    UT_array *settings; /* "NAME=VALUE" to set, or "NAME" to unset, in order */
    char *directory;
    bool keeps_randomization;
    sigset_t signal_mask;
    /* gdb splits a program's arguments into words and drops their quotes, so its plug-in sends them
     * as they were typed. They stand for the words of the next vRun, and of any that repeats it. */
    char *typed_arguments, *typed_for;
};

void startup_init(struct startup *startup);
void startup_done(struct startup *startup);

/* `text` is for a shell; an empty one means none. */
void startup_set_typed_arguments(struct startup *startup, const char *text);
/* `words` is the text of a vRun. */
void startup_note_run(struct startup *startup, const char *words);

/* Returns with the process held. It has `*execs_left` more programs to go through. */
MUST_USE struct error *startup_launch(struct startup *startup, struct session *session,
                                      struct process **process, unsigned *execs_left);
