/* What a launch configuration says to run. */
#pragma once

#include "base/array.h"
#include "proto/json.h"

struct command {
    UT_array *arguments, *environment; /* of strings, and then NULL */
    const char *directory;             /* in the configuration; may be NULL */
};

MUST_USE struct error *command_parse(json_t *configuration, struct command *command);
void command_done(struct command *command);
#define cleanup_command_done command_done
