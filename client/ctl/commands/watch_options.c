/* Parses and checks the options of `watch` and `break`. */
#include "client/ctl/commands/watch_options.h"

#include <ctype.h>

enum {
    OPTION_CHANGES = OPTION_OWN,
    OPTION_FOLLOW,
    OPTION_USER_ONLY,
    OPTION_IF,
    OPTION_IGNORE,
    OPTION_AT,
    OPTION_AT_EACH,
    OPTION_ALL_FRAMES,
    OPTION_DURATION,
    OPTION_STACK,
    OPTION_REGS,
    OPTION_SUMMARY,
    OPTION_LAST,
    OPTION_STOP,
    OPTION_GDB,
    OPTION_ENGINE,
    OPTION_JOURNAL,
};

enum { DEFAULT_DEPTH = 64, DATA_ONLY_OPTIONS = 5 };

/* `break` skips the first DATA_ONLY_OPTIONS entries. */
static const struct argp_option known[] = {
    {NULL, 0, NULL, 0, "What to watch:", 1},
    {"access", 'a', "KIND", 0, "write (the default), read or any", 0},
    {"changes", OPTION_CHANGES, NULL, 0, "Only when the value changed", 0},
    {"follow", OPTION_FOLLOW, NULL, 0, "Move the watch when a pointer in WHAT changes", 0},
    {"at-each", OPTION_AT_EACH, "LOCATION", 0,
     "Like --at, but arm anew at every arrival, for its locals and parameters", 0},
    {NULL, 0, NULL, 0, "Which hits count:", 2},
    {"if", OPTION_IF, "EXPR", 0,
     "Only if EXPR is true. It is C, and may use old, new, tid, $REGISTER and variables", 0},
    {"ignore", OPTION_IGNORE, "FUNCTION", 0, "Hide hits with FUNCTION on the stack; repeatable", 0},
    {"at", OPTION_AT, "LOCATION", 0,
     "Arm when a thread first reaches LOCATION, whose locals may then be named. With "
     "'LOCATION if EXPR', the first arrival at which EXPR is true",
     0},
    {"forks", 'f', NULL, 0, "Watch child processes too, and look the name up again after exec", 0},
    {"engine", OPTION_ENGINE, "NAME", 0,
     "auto (the default), bpf, sdtrig, inline, ptrace, pages or step", 0},
    {"user-only", OPTION_USER_ONLY, NULL, 0,
     "Spare system calls their stops. A write by the kernel is then a notice, not a hit", 0},
    {NULL, 0, NULL, 0, "When to end:", 3},
    {"count", 'n', "N", 0, "After exactly N hits; the target runs on", 0},
    {"duration", OPTION_DURATION, "SECONDS", 0, "After this long; the target runs on", 0},
    {"stop", OPTION_STOP, NULL, 0, "At the first hit (or the Nth), leaving the process stopped", 0},
    {"gdb", OPTION_GDB, NULL, 0, "At the first hit (or the Nth) or a crash, starting gdb there", 0},
    {NULL, 0, NULL, 0, "What to show:", 4},
    {"stack", OPTION_STACK, "N", 0, "Frames per hit: 64 by default, 0 for none", 0},
    OPTION_ENTRY_ALL_FRAMES(OPTION_ALL_FRAMES),
    {"regs", OPTION_REGS, NULL, 0, "All registers, not just those that the instruction uses", 0},
    {"summary", OPTION_SUMMARY, NULL, 0, "One entry per distinct stack, with its count", 0},
    {"last", OPTION_LAST, "N", 0, "Only the last N hits, when the target ends or on Ctrl-C", 0},
    {"journal", OPTION_JOURNAL, NULL, 0, "Write to the journal, with a field for each key", 0},
    {0},
};

static enum access parse_access(const struct argp_state *state, const char *text)
{
    static const char *const names[] = {"write", "read", "any", NULL};
    /* Also accept the spellings of perf and bpftrace. */
    static const char *const letters[] = {"w", "r", "rw"};

    for (enum access access = 0; access < COUNT_OF(letters); access++)
        if (!strcasecmp(text, letters[access]))
            return access;
    return options_choice(state, "--access", names, text);
}

static void add_condition(struct watch_options *options, const char *text)
{
    AUTO_FREE char *earlier = options->condition;

    options->condition = earlier ? xasprintf("(%s) && (%s)", earlier, text) : xstrdup(text);
    options->watch.condition = options->condition;
}

static void add_ignored(const struct argp_state *state, struct watch_options *options,
                        char *function)
{
    const char *colon = strrchr(function, ':');

    if (!*function || isdigit((unsigned char)*(colon ? colon + 1 : function)))
        options_refuse(state, "--ignore takes the name of a function, not \"%s\"", function);
    array_push(options->ignored, &function);
}

static void check_options(const struct argp_state *state, struct watch_options *options)
{
    const bool has_target = options->common.process || options->common.command;

    if (!options->what_count && options->watch.access == ACCESS_EXECUTE)
        options_refuse(state, "say where to break: a function, FILE:LINE or an address");
    if (!options->what_count)
        options_refuse(state, "say what to watch: a variable, a C expression or an address");
    for (size_t i = 0; i < options->what_count; i++) {
        const char *what = options->whats[i] = options_trim(options->whats[i]);

        if (!has_target && options_is_program(what))
            options_refuse(state, "to run %s, put -- before it", what);
        /* A pid with no -p must not be taken for an address to watch on every CPU. */
        if (!has_target && *what && !what[strspn(what, "0123456789")])
            options_refuse(state, "put -p before the process %s, or 0x before an address", what);
        if (!strcmp(what, "if"))
            options_refuse(state, "write a condition as --if 'EXPR'%s, in quotes",
                           options->watch.at ? " or --at 'LOCATION if EXPR'" : "");
        if (!*what)
            options_refuse(state, "an argument is empty: is a shell variable not set?");
        options_check(state, watch_check(what, &options->watch));
    }
    if (!has_target && (options->handoff || options->session.follow_forks || options->watch.at ||
                        options->watch.follow))
        options_refuse(state,
                       "--stop, --gdb, --at, --follow and -f need a program: say which, with "
                       "-p PID or -- COMMAND");
    options->report.format.names_processes |= !has_target;
    if (options->report.journal && (options->common.json || options->common.output))
        options_refuse(state, "--journal takes the place of --json and -o: choose one");
    if (options->report.summary && options->report.last)
        options_refuse(state, "--summary and --last cannot be combined: choose one");
    if (options->watch.changes && options->watch.access == ACCESS_READ)
        options_refuse(state, "a read changes nothing: drop --changes or --access read");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct watch_options *options = state->input;

    switch (key) {
    case 'a':
        options->watch.access = parse_access(state, argument);
        break;
    case OPTION_CHANGES:
        options->watch.changes = true;
        break;
    case OPTION_FOLLOW:
        options->watch.follow = true;
        break;
    case OPTION_USER_ONLY:
        options->watch.user_only = options->session.user_only = true;
        break;
    case OPTION_IF:
        if (!*options_trim(argument))
            options_refuse(state, "--if is empty: put the condition in single quotes");
        add_condition(options, options_trim(argument));
        break;
    case OPTION_IGNORE:
        add_ignored(state, options, options_trim(argument));
        break;
    case OPTION_ALL_FRAMES:
        options->common.all_frames = true;
        break;
    case OPTION_AT:
    case OPTION_AT_EACH:
        if (options->watch.at)
            options_refuse(state, "--at takes one location, and cannot be combined with --at-each");
        options->watch.at_each = key == OPTION_AT_EACH;
        options->watch.at = options_trim(argument);
        break;
    case 'f':
        options->session.follow_forks = options->report.format.names_processes = true;
        break;
    case OPTION_ENGINE:
        options->watch.engine = options_choice(state, "--engine", engine_names, argument);
        break;
    case 'n':
        options->report.limit = options_number(state, "-n", argument, 1, UINT64_MAX);
        break;
    case OPTION_DURATION:
        options->duration = options_duration(state, argument);
        break;
    case OPTION_STOP:
    case OPTION_GDB:
        options->handoff = MAX(options->handoff, key == OPTION_GDB ? HANDOFF_GDB : HANDOFF_STOP);
        break;
    case OPTION_STACK:
        options->session.stacks.depth =
            options_number(state, "--stack", argument, 0, STACK_DEPTH_MAX);
        break;
    case OPTION_REGS:
        options->report.format.all_registers = true;
        break;
    case OPTION_SUMMARY:
        options->report.summary = true;
        break;
    case OPTION_JOURNAL:
        options->report.journal = true;
        break;
    case OPTION_LAST:
        options->report.last = options_number(state, "--last", argument, 1, LAST_MAX);
        break;
    case ARGP_KEY_ARGS:
        options->whats = state->argv + state->next;
        options->what_count = state->argc - state->next;
        break;
    case ARGP_KEY_SUCCESS:
        check_options(state, options);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

void watch_options_parse(struct watch_options *options, bool is_break, int argc, char **argv)
{
    static const struct argp for_watch = {
        known, parse_option, "WHAT... -p PID\nWHAT... -- COMMAND [ARG...]\nWHAT...",
        .doc = "Report who touches memory, with the values, the instruction and the stack.\v"
               "WHAT is one of:\n"
               "  0x404040  0x404040/3              an address, or an address and a length\n"
               "  counter  server+200/8             an ELF symbol, or a piece of one\n"
               "  pool.c:limit  libc.so.6:optind    a name that needs qualifying\n"
               "  cfg.limit  'p->refs'  'table[3]'  a C expression; needs debug info\n"
               "With no program, root watches every CPU: WHAT is an address or a kernel symbol."};
    static const struct argp for_break = {
        known + DATA_ONLY_OPTIONS, parse_option,
        "LOCATION... -p PID\nLOCATION... -- COMMAND [ARG...]\nLOCATION...",
        .doc = "Report each time LOCATION is reached, with the arguments and the stack, without "
               "stopping.\v"
               "LOCATION is a function, FILE:LINE or an address.\n"
               "With no program, root watches every CPU: it is an address or a kernel function."};

    *options = (struct watch_options){
        .watch = {.access = is_break ? ACCESS_EXECUTE : ACCESS_WRITE, .stop = STOP_SCOPE_NONE},
        .session.stacks.depth = DEFAULT_DEPTH,
        .ignored = ARRAY_NEW(char *)};
    options_parse(is_break ? &for_break : &for_watch, options, true, argc, argv, &options->common);

    options->session.stacks.ignored = ARRAY_DATA(const char *, options->ignored);
    options->session.stacks.ignored_count = utarray_len(options->ignored);
    options->session.reports_crashes = true;
    options->session.expects_bpf =
        options->watch.engine == ENGINE_AUTO || options->watch.engine == ENGINE_BPF;
    options->session.wants_pointees = !options->common.json;
    options->report.access = options->watch.access;
    options->report.json = options->common.json || options->report.journal;
    options->report.also_says_totals = options->common.output && isatty(STDERR_FILENO);
    options->watch.may_pause = !options->report.summary && options->watch.engine != ENGINE_BPF &&
                               options->watch.engine != ENGINE_SDTRIG;
    /* The daemon cannot tell which hits will be the last that count under -n or --ignore. */
    options->watch.folds = !options->report.limit &&
                           (options->report.summary ||
                            (options->report.last && !options->session.stacks.ignored_count));
    options->watch.unfolded_last = options->report.last;
    if (options->handoff) {
        options->watch.stop = STOP_SCOPE_PROCESS;
        options->report.limit = MAX(options->report.limit, 1);
    }
}

void watch_options_done(struct watch_options *options)
{
    array_free(options->ignored);
    free(options->condition);
}
