/* The command `why`: runs a program until it fails, and again until the cause is found. */
#include "client/lib/why/why.h"

#include "base/clock.h"
#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/target_runner.h"
#include "client/ctl/output/why_view.h"

enum { OPTION_RUNS = OPTION_OWN, OPTION_ALLOCATOR, OPTION_AT, OPTION_ALL_FRAMES };
enum { DEFAULT_RUNS = 20, RUNS_MAX = 100000, STACK_DEPTH = 64, STATUS_INTERRUPTED = 130 };

struct job {
    struct common_options common;
    struct why_settings settings;
    struct allocator_names allocators[HOOK_AREAS_MAX - 1];

    struct target_runner run;
    struct json_lines *lines; /* NULL for text */
    uint64_t start;
    bool has_failed;
};

static void add_allocator(const struct argp_state *state, struct job *job, char *text)
{
    char *comma = strchr(text, ',');

    if (job->settings.allocator_count == COUNT_OF(job->allocators))
        options_refuse(state, "--allocator can be given at most %zu times",
                       COUNT_OF(job->allocators));
    if (comma)
        *comma = '\0';

    const struct allocator_names names = {options_trim(text), comma ? options_trim(comma + 1) : ""};
    if (!*names.allocate || !*names.free || strchr(names.free, ','))
        options_refuse(state, "--allocator takes two functions, as in pool_alloc,pool_free");
    job->allocators[job->settings.allocator_count++] = names;
}

static void check_options(const struct argp_state *state, const struct job *job)
{
    const struct replay_settings *replay = &job->settings.replay;

    if (job->common.process)
        options_refuse(state, "why runs the program again, so it needs -- COMMAND and not -p");
    if (!job->common.command && replay->what && options_is_program(replay->what))
        options_refuse(state, "to run %s, put -- before it", replay->what);
    if (!job->common.command)
        options_refuse(state, "say which program: -- COMMAND");
    if (replay->what && !replay->location)
        options_refuse(state, "say where %s is wrong: --at LOCATION", replay->what);
    if (replay->location && !replay->what)
        options_refuse(state, "say which value is wrong there: why WHAT --at LOCATION");
    if (!replay->what)
        return;
    options_check(state, expr_check_object(replay->what));
    options_check(state, watch_check(replay->location,
                                     &(struct watch_settings){ACCESS_EXECUTE,
                                                              .condition = replay->condition}));
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct job *job = state->input;
    struct replay_settings *replay = &job->settings.replay;

    if (key == OPTION_RUNS) {
        job->settings.runs_max = options_number(state, "--runs", argument, 1, RUNS_MAX);
    } else if (key == OPTION_ALLOCATOR) {
        add_allocator(state, job, argument);
    } else if (key == OPTION_ALL_FRAMES) {
        job->common.all_frames = true;
    } else if (key == OPTION_AT) {
        replay->condition = watch_cut_condition(argument);
        replay->location = options_trim(argument);
    } else if (key == ARGP_KEY_ARG && replay->what) {
        options_refuse(state, "why takes one value; to run a program, put -- before it");
    } else if (key == ARGP_KEY_ARG) {
        replay->what = options_trim(argument);
    } else if (key == ARGP_KEY_SUCCESS) {
        check_options(state, job);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static void on_failure(void *context, unsigned run, const struct outcome *outcome)
{
    struct job *job = context;

    if (TAKE_AS(job->has_failed, true))
        say("the later runs agree on another failure, so that one is explained");
    if (job->lines)
        line_why_failure(job->lines, outcome, job->start);
    else
        put_why_failure(&job->run.output, run, outcome);
    output_flush(&job->run.output);
}

static void on_next_run(void *context, unsigned run, const char *purpose)
{
    const struct job *job = context;

    if (run == 2)
        say("%s will run again, up to %u times in all, with its output hidden",
            job->common.command[0], job->settings.runs_max);
    say("run %u: %s", run, purpose);
}

static struct error *investigate(struct job *job, struct why **why)
{
    static const struct session_settings settings = {.stacks.depth = STACK_DEPTH};
    struct replay_settings *replay = &job->settings.replay;
    struct why_result result;

    replay->command = job->common.command;
    replay->output = job->common.json && !job->common.output ? STDERR_FILENO : STDOUT_FILENO;
    replay->signal_mask = &job->run.first_mask;
    replay->interrupts = &job->run.signals;
    *why = why_new(&job->settings);
    TRY(runner_open(&job->run, &job->common, settings, why_handlers(), why_context(*why)));
    job->lines = job->common.json ? json_lines_new(&job->run.output) : NULL;
    job->start = clock_now();
    TRY(why_run(*why, job->run.session, &result));
    if (job->lines)
        line_why_result(job->lines, &result, job->common.command, job->start);
    else
        put_why_result(&job->run.output, &result, job->common.command, clock_now() - job->start);
    job->run.status = result.verdict.kind == VERDICT_UNKNOWN;
    return NULL;
}

int command_why(int argc, char **argv)
{
    static const struct argp_option known[] = {
        {"runs", OPTION_RUNS, "N", 0, "Run COMMAND at most N times (default 20)", 0},
        {"at", OPTION_AT, "LOCATION", 0,
         "Where WHAT is wrong: a function or FILE:LINE, which may be followed by `if CONDITION`",
         0},
        {"allocator", OPTION_ALLOCATOR, "ALLOC,FREE", 0,
         "The functions of the program's own allocator; may be repeated", 0},
        OPTION_ENTRY_ALL_FRAMES(OPTION_ALL_FRAMES),
        {0},
    };
    static const struct argp parser = {
        known, parse_option, "-- COMMAND [ARG...]\nWHAT --at LOCATION -- COMMAND [ARG...]",
        .doc = "Find the line that has caused a crash or a wrong value, by running COMMAND several "
               "times."};
    struct job job = {.settings = {.runs_max = DEFAULT_RUNS,
                                   .allocators = job.allocators,
                                   .failed = on_failure,
                                   .announce = on_next_run,
                                   .context = &job}};
    struct why *why = NULL;

    options_parse(&parser, &job, true, argc, argv, &job.common);

    struct error *error = investigate(&job, &why);
    if (error && error->code == ERROR_AGAIN)
        job.run.status = STATUS_INTERRUPTED;
    json_lines_free(job.lines);
    why_free(why);
    return runner_finish(&job.run, error);
}
