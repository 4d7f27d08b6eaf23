/* The entry point of debugdctl: finds the command's name on the command line, and runs it. */
#include <fcntl.h>
#include <string.h>

#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/options.h"
#include "client/ctl/output/output.h"
#include "debuginfo/names/names.h"

const char *argp_program_version = "debugdctl " DEBUGD_VERSION;

static const struct command {
    const char *name, *purpose;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"why", "find the line that has caused a crash or a wrong value", command_why},
    {"watch", "report who writes or reads some memory", command_watch},
    {"break", "report each time a function or line is reached, without stopping", command_break},
    {"step", "print each instruction that a thread runs", command_step},
    {"stack", "print every thread's stack, live or from a core file", command_stack},
    {"annotate", "name the type and member behind each memory access in a file", command_annotate},
    {"profile", "show the types and members that a process accesses most", command_profile},
    {"list", "list the watches of the daemon's clients", command_list},
    {"slots", "show which watches use the hardware slots (debug registers)", command_slots},
    {"remove", "end a watch that `list` shows", command_remove},
    {"doctor", "test each engine, and say what is missing", command_doctor},
};

static void print_help(FILE *stream)
{
    fputs("Usage: debugdctl COMMAND [OPTION...] [ARGUMENT...]\n"
          "Find out who touches memory in a running program.\n\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].purpose);
    fputs("\n  debugdctl why -- ./program\n"
          "  debugdctl watch cfg.limit -p server\n"
          "  debugdctl watch counter --if 'new < 0' -- ./program\n\n"
          "`debugdctl COMMAND --help` lists a command's options.\n",
          stream);
}

static bool is_one_of(const char *word, const char *a, const char *b)
{
    return !strcmp(word, a) || !strcmp(word, b);
}

/* Returns the index of the command's name. The options that all commands share may precede it. */
static int find_command_word(int argc, char **argv)
{
    int at = 1;

    while (at < argc && argv[at][0] == '-' && strcmp(argv[at], "--") != 0)
        at += 1 + (is_one_of(argv[at], "-o", "--output") || is_one_of(argv[at], "-p", "--pid") ||
                   !strcmp(argv[at], "--socket"));
    return MIN(at, argc);
}

static int run_command(const char *word, int argc, char **argv)
{
    struct near_matches near = {.wanted = word};

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!strcasecmp(word, commands[i].name)) {
            AUTO_FREE char *name = argv[0] = xasprintf("debugdctl %s", commands[i].name);

            return commands[i].run(argc, argv);
        }
        near_matches_offer(&near, commands[i].name);
    }

    AUTO_FREE char *guesses = near_matches_text(&near);
    say("there is no command \"%s\"%s", word,
        *guesses ? guesses : "; `debugdctl --help` lists them");
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    const int at = find_command_word(argc, argv);

    argp_err_exit_status = EXIT_USAGE;
    /* Fill any standard descriptor that is closed, or a socket could get its number. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);

    if (argc > 1 && is_one_of(argv[1], "--version", "-V"))
        return puts(argp_program_version) < 0;
    if (argc > 2 && !strcmp(argv[1], "help"))
        return run_command(argv[2], 2, (char *[]){NULL, (char[]){"--help"}, NULL});
    if (argc > 1 && (is_one_of(argv[1], "--help", "-h") || is_one_of(argv[1], "help", "-?"))) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (at == argc) {
        print_help(stderr);
        return EXIT_USAGE;
    }

    const char *word = argv[at];
    memmove(argv + at, argv + at + 1, (argc - at) * sizeof *argv);
    return run_command(word, argc - 1, argv);
}
