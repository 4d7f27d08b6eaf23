/* The options that commands share, and readers of option values. Wrong usage exits. */
#pragma once

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum { EXIT_USAGE = 2 };

struct common_options {
    const char *socket, *output;
    bool json;
    const char *process; /* -p */
    char **command;      /* after "--"; NULL if there is none */
};

/* Parses `own`, whose input is `input`, together with --socket, --json and -o; and with
 * `takes_target`, -p and "-- COMMAND". Keys of a command's own long options start at OPTION_OWN. */
void options_parse(const struct argp *own, void *input, bool takes_target, int argc, char **argv,
                   struct common_options *common);
enum { OPTION_OWN = 300 };

PRINTF_LIKE(2, 3) void options_refuse(const struct argp_state *state, const char *format, ...);
/* Takes over `error`, which may be NULL. */
void options_check(const struct argp_state *state, struct error *error);

uint64_t options_number(const struct argp_state *state, const char *option, const char *text,
                        uint64_t least, uint64_t most);
/* In nanoseconds. The text is in seconds, unless it ends in a unit such as ms, m or h. */
uint64_t options_duration(const struct argp_state *state, const char *text);
unsigned options_choice(const struct argp_state *state, const char *option,
                        const char *const *names, const char *text);
/* Without the spaces and line ends around it. Changes `text`. */
char *options_trim(char *text);

/* Whether a word of the command line is the path of a program; and of one that starts with #!. */
bool options_is_program(const char *word);
bool options_is_script(const char *word);
