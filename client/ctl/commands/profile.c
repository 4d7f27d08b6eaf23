/* The command `profile`: samples a process to find the types and members that it spends time on. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/target_runner.h"
#include "client/ctl/output/coverage.h"
#include "client/ctl/output/profile_view.h"

enum { OPTION_DURATION = OPTION_OWN, OPTION_TOP };
enum { DEFAULT_TOP = 10 };

#define PROGRESS_INTERVAL (250 * MILLISECOND)

/* The samples at one pc. Its access is looked up at the first sample, while the code is mapped. */
struct sampled_pc {
    uint64_t key[2]; /* the pc, and a version number of the mappings */
    bool touches_memory;
    struct typed_access access;
    uint64_t samples;
    UT_hash_handle hh;
};

struct job {
    struct common_options common;
    uint64_t duration, top;

    struct target_runner run;
    struct process *process; /* NULL once it has ended */
    struct sampling_reply sampling;
    bool is_sampling;
    uint64_t images; /* how many programs the process has run */
    struct sampled_pc *sampled_pcs;
    uint64_t samples, lost;
};

static error_t parse_option(int key, char *argument,
                            struct argp_state *state) // NOLINT: argp's type
{
    struct job *job = state->input;

    if (key == OPTION_DURATION)
        job->duration = options_duration(state, argument);
    else if (key == OPTION_TOP)
        job->top = options_number(state, "--top", argument, 1, UINT32_MAX);
    else if (key == ARGP_KEY_ARG)
        options_refuse(state, "put -- before the command: debugdctl profile -- %s", argument);
    else if (key == ARGP_KEY_SUCCESS && !job->common.process && !job->common.command)
        options_refuse(state, "give -p PID or -- COMMAND");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* Without precise sampling, the timer interrupt arrives after the slow instruction has finished, so
 * the sample belongs to the instruction before the pc. If a jump also leads to the pc, that
 * instruction is unknown. */
static void name_sampled_pc(const struct job *job, struct address_space *space, uint64_t pc,
                            struct sampled_pc *sampled_pc)
{
    if (job->sampling.is_precise)
        sampled_pc->access = typeinfer_access(space, pc, 0);
    sampled_pc->touches_memory =
        job->sampling.is_precise || typeinfer_previous(space, pc, &sampled_pc->access);
}

static void on_record(void *context, struct process *process, const struct event *event)
{
    const struct samples_event *batch = (const struct samples_event *)event;
    struct job *job = context;

    if (event->type != EVENT_SAMPLES)
        return;
    for (size_t i = 0; i < batch->count; i++) {
        const uint64_t key[2] = {batch->pcs[i],
                                 job->images << 32 | address_space_generation(process->space)};
        struct sampled_pc *sampled_pc;

        // NOLINTNEXTLINE(*UndefinedBinaryOperatorResult): the hash reads the words as bytes
        HASH_FIND(hh, job->sampled_pcs, key, sizeof key, sampled_pc);
        if (!sampled_pc) {
            sampled_pc = NEW(struct sampled_pc);
            memcpy(sampled_pc->key, key, sizeof key);
            name_sampled_pc(job, process->space, key[0], sampled_pc);
            HASH_ADD(hh, job->sampled_pcs, key, sizeof key, sampled_pc);
        }
        sampled_pc->samples++;
    }
    job->samples += batch->count;
    job->lost += batch->lost;
    job->is_sampling &= !batch->is_last || batch->is_with_process;
}

static void on_process_exit(void *context, UNUSED struct process *process, UNUSED int status)
{
    struct job *job = context;

    job->process = NULL;
    job->is_sampling = false;
}

static const char *method_name(const struct job *job)
{
    return job->sampling.is_precise ? "precise loads and stores" : "CPU clock";
}

static struct error *start_sampling(struct job *job)
{
    job->images++;
    TRY(rpc_start_sampling(job->run.session->rpc, job->process->handle, &job->sampling));
    job->is_sampling = true;
    if (!job->sampling.sees_all_threads)
        say("some threads are not sampled: there are too many, or they were just being created");
    return NULL;
}

/* The daemon stops sampling at exec. Start again, because the program that a wrapper runs is the
 * one of interest. */
static struct error *follow_exec(struct job *job)
{
    const pid_t pid = job->process->pid;

    TRY(process_detach(TAKE(job->process), false));
    TRY(process_attach(job->run.session, pid, &job->process));
    return start_sampling(job);
}

static struct error *sample(struct job *job)
{
    const uint64_t start = clock_now(), end = job->duration ? start + job->duration : UINT64_MAX;
    const bool shows_progress = isatty(STDERR_FILENO);

    while (job->process && !job->run.was_interrupted && clock_now() < end) {
        if (shows_progress)
            fprintf(stderr,
                    "\rsampling by %s: %" PRIu64 " samples in %.1f s; Ctrl-C ends it\033[K\r",
                    method_name(job), job->samples, (double)(clock_now() - start) / SECOND);
        TRY(runner_wait(&job->run, MIN(end, clock_now() + PROGRESS_INTERVAL)));
        if (job->process && !job->is_sampling) {
            AUTO(error_free) struct error *error = follow_exec(job);

            if (error && error->code != ERROR_GONE)
                say("the process called exec, and is no longer sampled: %s", error->message);
            if (error)
                break;
        }
    }
    if (shows_progress)
        fputs("\033[K", stderr);
    /* This fails if the process has just ended. Its last samples still arrive. */
    if (job->is_sampling && job->process)
        error_free(rpc_stop_sampling(job->run.session->rpc, job->process->handle));
    while (job->is_sampling)
        TRY(session_wait(job->run.session));
    return NULL;
}

static void report(struct job *job)
{
    struct output *output = &job->run.output;
    AUTO(json_lines_free)
    struct json_lines *lines = job->common.json ? json_lines_new(output) : NULL;
    struct profile_view *profile_view = profile_view_new();
    struct coverage coverage = {0};

    for (const struct sampled_pc *sampled_pc = job->sampled_pcs; sampled_pc;
         sampled_pc = sampled_pc->hh.next) {
        if (sampled_pc->touches_memory)
            coverage.counts[sampled_pc->access.reason] += sampled_pc->samples;
        if (sampled_pc->touches_memory && sampled_pc->access.type)
            profile_view_add(profile_view, &sampled_pc->access, sampled_pc->samples);
    }
    profile_view_write(profile_view, coverage_total(&coverage), job->top, output, lines);
    profile_view_free(profile_view);
    if (lines) {
        line_open_summary(lines, 0, &(struct drop_counts){.lost = job->lost});
        line_text(lines, "method", job->sampling.is_precise ? "precise" : "cpu-clock");
        line_number(lines, "samples", job->samples);
        line_coverage(lines, &coverage);
        line_close(lines);
        return;
    }
    put_count(output, job->samples, "sample", "samples");
    put_format(output, " by %s, %" PRIu64 " lost\n", method_name(job), job->lost);
    if (job->samples)
        put_coverage(output, &coverage, "that touch memory");
}

static struct error *profile(struct job *job)
{
    static const struct session_handlers handlers = {.record = on_record, .exit = on_process_exit};

    TRY(runner_open(&job->run, &job->common, (struct session_settings){0}, &handlers, job));
    TRY(runner_take_target(&job->run, &job->process));
    runner_mention_stop(job->process);
    TRY(start_sampling(job));
    if (job->process->is_stopped)
        TRY(process_start(job->process));
    job->run.is_started = true;
    TRY(sample(job));
    report(job);
    return NULL;
}

int command_profile(int argc, char **argv)
{
    static const struct argp_option known[] = {
        {"duration", OPTION_DURATION, "SECONDS", 0, "End after this time; the target runs on", 0},
        {"top", OPTION_TOP, "N", 0, "Show this many types; 10 by default, and all with --json", 0},
        {0},
    };
    static const struct argp parser = {
        known, parse_option, "-p PID\n-- COMMAND [ARG...]",
        .doc = "Sample a process, and show the types and members that it accesses most."};
    struct job job = {.top = DEFAULT_TOP};

    options_parse(&parser, &job, true, argc, argv, &job.common);

    const int status = runner_finish(&job.run, profile(&job));
    HASH_FREE(job.sampled_pcs, free);
    return status;
}
