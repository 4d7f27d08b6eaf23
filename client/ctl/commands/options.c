/* Parses the options that all commands share, and the values of options. */
#include "client/ctl/commands/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "client/ctl/output/output.h"
#include "proto/json.h"

enum { OPTION_SOCKET = 256, OPTION_JSON, OPTION_NO_ASLR };
enum { TARGET_OPTIONS = 2 }; /* the first entries, which only commands with a target have */

struct inputs {
    void *own;
    struct common_options *common;
};

void options_refuse(const struct argp_state *state, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    say("%s", message);
    argp_state_help(state, stderr, ARGP_HELP_EXIT_ERR);
}

void options_check(const struct argp_state *state, struct error *error)
{
    if (error)
        options_refuse(state, "%s", error->message);
    error_free(error);
}

char *options_trim(char *text)
{
    char *end = text + strlen(text);

    while (end > text && isspace((unsigned char)end[-1]))
        *--end = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool options_is_program(const char *word)
{
    struct stat status;

    return strchr(word, '/') && !stat(word, &status) && S_ISREG(status.st_mode) &&
           !access(word, X_OK);
}

bool options_is_script(const char *word)
{
    AUTO(fclose) FILE *file = options_is_program(word) ? fopen(word, "re") : NULL;

    return file && getc(file) == '#';
}

uint64_t options_number(const struct argp_state *state, const char *option, const char *text,
                        uint64_t least, uint64_t most)
{
    char *end;

    errno = 0;
    const uint64_t number = strtoull(text, &end, strpbrk(text, "xX") ? 16 : 10);
    if (errno || end == text || end[strspn(end, " \t\r\n")] || strchr(text, '-') ||
        number < least || number > most) {
        if (most >= INT64_MAX)
            options_refuse(state, "%s takes a whole number, %" PRIu64 " or more, not \"%s\"",
                           option, least, text);
        options_refuse(state, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
                       option, least, most, text);
    }
    return number;
}

uint64_t options_duration(const struct argp_state *state, const char *text)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1},   {"s", 1},    {"sec", 1},  {"ms", 1e-3},
                 {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
    AUTO_FREE char *copy = xstrdup(text);
    char *end;
    const double number = strtod(copy, &end);
    const char *unit = options_trim(end);

    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (!strcasecmp(unit, units[i].name) && number > 0 && number * units[i].seconds < 1e9)
            return MAX(1, (uint64_t)(number * units[i].seconds * SECOND));
    options_refuse(state, "--duration takes a time above zero, such as 10, 0.5 or 2m, not \"%s\"",
                   text);
    return 0;
}

unsigned options_choice(const struct argp_state *state, const char *option,
                        const char *const *names, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    unsigned choice = 0;

    options_check(state, parse_choice(names, option, options_trim(copy), &choice));
    return choice;
}

static error_t parse_common(int key, char *argument, struct argp_state *state)
{
    struct common_options *common = state->input;

    switch (key) {
    case OPTION_SOCKET:
        common->socket = argument;
        return 0;
    case OPTION_JSON:
        common->json = true;
        return 0;
    case OPTION_NO_ASLR:
        if (!common->command)
            options_refuse(state, "--no-aslr is for a program that debugdctl starts: -- COMMAND");
        common->no_aslr = true;
        return 0;
    case 'o':
        common->output = strcmp(argument, "-") ? argument : NULL;
        return 0;
    case 'p':
        if (common->process || common->command)
            options_refuse(state, "give one target: either -p PID or -- COMMAND");
        common->process = options_trim(argument);
        return 0;
    case ARGP_KEY_INIT:
        if (common->command && !*common->command)
            options_refuse(state, "no command follows --");
        return 0;
    case 'h':
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t share_inputs(int key, UNUSED char *argument, // NOLINT: argp's type
                            struct argp_state *state)
{
    const struct inputs *inputs = state->input;

    if (key != ARGP_KEY_INIT)
        return ARGP_ERR_UNKNOWN;
    state->child_inputs[0] = inputs->own;
    state->child_inputs[1] = inputs->common;
    return 0;
}

void options_parse(const struct argp *own, void *input, bool takes_target, int argc, char **argv,
                   struct common_options *common)
{
    static const struct argp_option known[] = {
        {"pid", 'p', "PID", 0, "Attach to this process: its pid, or its name if that is unique", 0},
        {"no-aslr", OPTION_NO_ASLR, NULL, 0, "Give COMMAND the same addresses in every run", 0},
        {"json", OPTION_JSON, NULL, 0, "Write JSON Lines", 0},
        {"output", 'o', "FILE", 0, "Write to FILE", 0},
        {"socket", OPTION_SOCKET, "PATH", 0, "Use the daemon that listens on PATH", 0},
        {NULL, 'h', NULL, OPTION_HIDDEN, NULL, 0},
        {0},
    };
    const struct argp shared = {.options = known + (takes_target ? 0 : TARGET_OPTIONS),
                                .parser = parse_common};
    const struct argp_child children[] = {
        {own, 0, NULL, 0}, {&shared, 0, "For every command:", 9}, {0}};
    const struct argp whole = {.parser = share_inputs, .children = children};

    for (int i = 1; takes_target && i < argc; i++)
        if (!strcmp(argv[i], "--")) {
            common->command = argv + i + 1;
            argc = i;
        }
    argp_parse(&whole, argc, argv, 0, NULL, &(struct inputs){input, common});
}
