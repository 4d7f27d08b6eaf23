/* The options that all commands share, and parsers for option values. On wrong usage, each function
 * prints a message and exits with EXIT_USAGE. */
#pragma once

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum { EXIT_USAGE = 2 };

struct common_options {
    const char *socket, *output;
    bool json;
    bool no_aslr;
    bool all_frames;     /* set by the commands that have --all-frames */
    const char *process; /* the argument of -p, or NULL */
    char **command;      /* the words after "--", or NULL */
};

/* Parses a command's `own` options, whose argp input is `input`, together with --socket, --json and
 * -o. With `takes_target`, it also accepts -p and "-- COMMAND". The keys of a command's own long
 * options must start at OPTION_OWN. */
void options_parse(const struct argp *own, void *input, bool takes_target, int argc, char **argv,
                   struct common_options *common);
enum { OPTION_OWN = 300 };

/* The entry of --all-frames, for a command that prints stacks. */
#define OPTION_ENTRY_ALL_FRAMES(key)                                                               \
    {"all-frames", key, NULL, 0, "Do not fold runs of standard-library frames", 0}

PRINTF_LIKE(2, 3) void options_refuse(const struct argp_state *state, const char *format, ...);
/* Refuses the command line with the message of `error`, unless that is NULL. */
void options_check(const struct argp_state *state, struct error *error);

uint64_t options_number(const struct argp_state *state, const char *option, const char *text,
                        uint64_t least, uint64_t most);
/* Returns nanoseconds. The text is in seconds, unless it ends in a unit such as ms, m or h. */
uint64_t options_duration(const struct argp_state *state, const char *text);
/* Returns the index of `text` in `names`, which ends with NULL. */
unsigned options_choice(const struct argp_state *state, const char *option,
                        const char *const *names, const char *text);
/* Strips the white space around `text` in place, and returns the new start. */
char *options_trim(char *text);

/* Whether `word` is the path of an executable file. */
bool options_is_program(const char *word);
/* Whether it is the path of an executable file that starts with #. */
bool options_is_script(const char *word);
