/* The command that a launch configuration says to run. */
#pragma once

#include "base/array.h"
#include "proto/json.h"

struct command {
    UT_array *arguments, *environment; /* arrays of strings that end with NULL */
    const char *directory;             /* points into the configuration; may be NULL */
};

/* Call command_done afterwards, even if this fails. */
MUST_USE struct error *command_parse(json_t *configuration, struct command *command);
void command_done(struct command *command);
#define cleanup_command_done command_done
