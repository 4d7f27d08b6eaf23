/* The command `step`: prints each instruction that one thread runs, and the registers that it
 * changed. */
#include <inttypes.h>

#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/target_runner.h"
#include "client/ctl/output/json_lines.h"
#include "client/ctl/output/text.h"
#include "client/lib/analysis/access_insn.h"

enum { OPTION_AT = OPTION_OWN, OPTION_METHOD };
enum { INSN_COLUMN = 40 };

struct job {
    struct common_options common;
    uint64_t limit; /* the most instructions; 0 for no limit */
    const char *at;
    enum step_method method;

    struct target_runner run;
    struct json_lines *lines; /* NULL for text */
    struct watch *arrival;
    struct error *error;
    pid_t tid; /* the thread that is being stepped, or 0 */
    struct registers registers;
    struct source_frame place; /* of the previous instruction */
    uint64_t steps;
    enum step_method used;
    bool is_over;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct job *job = state->input;

    if (key == 'n')
        job->limit = options_number(state, "-n", argument, 1, INT64_MAX);
    else if (key == OPTION_AT)
        job->at = options_trim(argument);
    else if (key == OPTION_METHOD)
        job->method = options_choice(state, "--method", step_method_names, argument);
    else if (key == ARGP_KEY_ARG)
        options_refuse(state, "to run %s, put -- before it; to start stepping there, use --at",
                       argument);
    else if (key == ARGP_KEY_SUCCESS && !job->common.process && !job->common.command)
        options_refuse(state, "say which program: -p PID, or -- COMMAND");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static void record_failure(struct job *job, struct error *error)
{
    if (error && !job->error)
        job->error = error;
    else
        error_free(error);
    job->is_over |= error != NULL;
}

static struct error *start_stepping(struct job *job, struct process *process)
{
    const struct stop_event *stop = &process->last_stop;
    const struct thread_action action = {.tid = stop->tid,
                                         .steps =
                                             job->limit ? (int64_t)(job->limit - job->steps) : -1,
                                         .method = job->method,
                                         .record = true};

    job->tid = stop->tid;
    job->registers = stop->registers;
    TRY(process_seize(process, &(struct seize_request){.execs = true}));
    return process_resume(process, &action, 1, RESUME_ALL);
}

static void on_stop(void *context, const struct stop *stop)
{
    struct job *job = context;

    watch_free(TAKE(job->arrival));
    if (stop->event->reason == STOPPED_AFTER_STEP || (job->limit && job->steps >= job->limit))
        job->is_over = true;
    else
        record_failure(job, start_stepping(job, stop->process));
}

static void on_change(void *context, const struct watch_change *change)
{
    struct job *job = context;

    if (change->state == WATCH_FAILED || (change->state == WATCH_ENDED && !change->is_with_process))
        record_failure(job, error_new(ERROR_FAILED, "%s", change->reason));
    else if (change->state == WATCH_PENDING && change->reason)
        say("%s is pending: %s", job->at, change->reason);
}

static void on_process_exit(void *context, UNUSED struct process *process, UNUSED int status)
{
    struct job *job = context;

    job->is_over = true;
    if (!job->tid && job->at)
        say("no thread got to %s", job->at);
}

static void write_json(struct job *job, const struct arch *arch, const struct step_event *step,
                       const char *text, uint64_t changed)
{
    line_open(job->lines, step->signal ? "signal" : "step");
    line_number(job->lines, "tid", step->tid);
    line_word(job->lines, "pc", step->pc);
    if (step->signal) {
        line_number(job->lines, "signal", step->signal);
    } else {
        line_text(job->lines, "insn", text);
        line_text(job->lines, "method", step_method_names[step->method]);
    }
    line_registers(job->lines, arch, &step->registers, changed);
    line_close(job->lines);
}

/* Prints a heading if the function or the line differs from that of the previous instruction. */
static void put_place(struct job *job, struct process *process, uint64_t pc)
{
    const struct frame *frame = stack_cache_frame_at(process->stacks, pc);
    const struct source_frame *place = &frame->source;

    if (job->steps && place->line == job->place.line && place->module == job->place.module &&
        !strcmp(place->function ? place->function : "",
                job->place.function ? job->place.function : ""))
        return;
    job->place = *place;
    put_frame(&job->run.output, frame);
    put(&job->run.output, "\n");
}

static void write_text(struct job *job, struct process *process, const struct step_event *step,
                       const char *text, uint64_t changed)
{
    struct output *output = &job->run.output;

    if (step->signal) {
        put_signal(output, step->signal);
        put(output, " arrives, and its handler runs\n");
        return;
    }
    put_place(job, process, step->pc);
    put(output, "  ");
    put_hex(output, step->pc);
    put_format(output, "  %-*s", changed ? INSN_COLUMN : 0, text ? text : "(not known)");
    put_registers(output, process->arch, &step->registers, changed);
    put(output, "\n");
    output_end_record(output);
}

static uint64_t changed_registers(const struct arch *arch, const struct registers *before,
                                  const struct registers *after)
{
    uint64_t changed = 0;

    for (int i = 0; i < arch->register_count; i++)
        if (i != arch->pc && !arch->registers[i].internal && register_known(before, i) &&
            ((before->value[i] ^ after->value[i]) &
             ~(uint64_t)(i == arch->resuming.index ? arch->resuming.mask : 0)))
            changed |= REGISTER_BIT(i);
    return changed & after->known;
}

static void on_record(void *context, struct process *process, const struct event *event)
{
    const struct step_event *step = (const struct step_event *)event;
    struct job *job = context;

    if (event->type != EVENT_STEP || (job->limit && job->steps == job->limit))
        return;

    const struct instruction *instruction =
        insn_cache_decode(process->insn_cache, step->pc, step->code, sizeof step->code);
    const char *text = instruction ? instruction->text : NULL;
    const uint64_t changed = changed_registers(process->arch, &job->registers, &step->registers);

    if (job->lines)
        write_json(job, process->arch, step, text, changed);
    else
        write_text(job, process, step, text, changed);
    job->registers = step->registers;
    job->used = step->method;
    job->steps += !step->signal;
}

static void write_summary(struct job *job)
{
    struct output *output = &job->run.output;

    if (job->lines)
        return line_summary(job->lines, "steps", job->steps);
    put_count(output, job->steps, "instruction", "instructions");
    if (job->steps)
        put_format(output, " of thread %d, stepped by %s", job->tid, step_method_names[job->used]);
    put(output, "\n");
}

static struct error *begin(struct job *job, struct process *process)
{
    const struct watch_settings settings = {.access = ACCESS_EXECUTE, .stop = STOP_SCOPE_PROCESS};

    if (!job->at)
        return process->is_stopped ? start_stepping(job, process) : process_interrupt(process);
    TRY(watch_add(process, job->at, &settings, NULL, &job->arrival));
    return process->is_stopped ? process_start(process) : NULL;
}

static struct error *step_until_over(struct job *job)
{
    static const struct session_handlers handlers = {
        .change = on_change, .stop = on_stop, .exit = on_process_exit, .record = on_record};
    struct process *process;

    TRY(runner_open(&job->run, &job->common, (struct session_settings){0}, &handlers, job));
    TRY(runner_take_target(&job->run, &process));
    runner_mention_stop(process);
    job->lines = job->common.json ? json_lines_new(&job->run.output) : NULL;
    TRY(begin(job, process));
    job->run.is_started = true;
    while (!job->is_over && !job->run.was_interrupted)
        record_failure(job, runner_wait(&job->run, 0));
    write_summary(job);
    return TAKE(job->error);
}

int command_step(int argc, char **argv)
{
    static const struct argp_option known[] = {
        {"count", 'n', "N", 0, "End after N instructions; the target runs on", 0},
        {"at", OPTION_AT, "LOCATION", 0, "Step the first thread that reaches LOCATION", 0},
        {"method", OPTION_METHOD, "NAME", 0, "auto, hardware or software", 0},
        {0},
    };
    static const struct argp parser = {
        known, parse_option, "-p PID\n-- COMMAND [ARG...]",
        .doc = "Print each instruction that a thread runs, with the registers that it changed."};
    struct job job = {0};

    options_parse(&parser, &job, true, argc, argv, &job.common);

    struct error *error = step_until_over(&job);
    json_lines_free(job.lines);
    return runner_finish(&job.run, error);
}
