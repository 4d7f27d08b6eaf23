/* The command `stack`: prints every thread's stack, from a live process or a core file. */
#include "base/crash.h"
#include "base/hash.h"
#include "base/sched_slice.h"
#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/target_runner.h"
#include "client/ctl/output/crash_view.h"
#include "client/ctl/output/text.h"
#include "debuginfo/address_space/core_file.h"

enum { OPTION_UNWIND = OPTION_OWN, OPTION_REGS, OPTION_CORE, OPTION_STACK, OPTION_ALL_FRAMES };
enum { DEFAULT_DEPTH = 4096 };

/* A stack that has been printed, and the thread that it was printed for. */
struct shown_stack {
    uint64_t identity;
    pid_t tid;
    UT_hash_handle hh;
};

struct job {
    struct common_options common;
    struct stack_rules rules;
    bool all_registers;
    const char *core, *program;

    struct target_runner run; /* for a core file, only its output is used */
    struct json_lines *lines; /* NULL for text */
    struct shown_stack *shown;
    size_t threads;
    bool has_ended;
};

struct thread_view {
    pid_t tid;
    const char *name; /* may be NULL */
    int signal;
    const struct arch *arch;
    const struct registers *registers;
    const struct stack *stack;
    const struct crash *crash; /* if this thread's crash made the core file, or NULL */
};

static void check_options(const struct argp_state *state, struct job *job)
{
    /* Accept `stack PID` with no -p, as pstack does. */
    if (!job->core && !job->common.process)
        job->common.process = TAKE(job->program);
    if (job->common.command)
        options_refuse(state, "stack looks at a program that is running: give -p PID");
    if (!job->common.process == !job->core)
        options_refuse(state, "give either -p PID or --core FILE PROGRAM");
    if (job->program && !job->core)
        options_refuse(state, "the program %s is needed only with --core FILE", job->program);
    if (job->core && !job->program)
        options_refuse(state, "name the program that made the core: --core FILE PROGRAM");
}

static error_t parse_option(int key, char *argument,
                            struct argp_state *state) // NOLINT: argp's type
{
    static const char *const methods[] = {"auto", "cfi", "sframe", "fp", NULL};
    struct job *job = state->input;

    if (key == OPTION_UNWIND)
        job->rules.method = options_choice(state, "--unwind", methods, argument);
    else if (key == OPTION_STACK)
        job->rules.depth = options_number(state, "--stack", argument, 0, STACK_DEPTH_MAX);
    else if (key == OPTION_REGS)
        job->all_registers = true;
    else if (key == OPTION_ALL_FRAMES)
        job->common.all_frames = true;
    else if (key == OPTION_CORE)
        job->core = argument;
    else if (key == ARGP_KEY_ARG && !job->program)
        job->program = argument;
    else if (key == ARGP_KEY_SUCCESS)
        check_options(state, job);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static void write_json(struct json_lines *lines, const struct thread_view *thread)
{
    if (thread->crash)
        line_crash(lines, thread->crash);
    line_open(lines, "thread");
    line_number(lines, "tid", thread->tid);
    line_text(lines, "thread", thread->name);
    if (thread->signal)
        line_number(lines, "signal", thread->signal);
    line_registers(lines, thread->arch, thread->registers, UINT64_MAX);
    line_stack(lines, thread->stack);
    line_close(lines);
}

/* Returns an earlier thread with the same stack. If there is none, notes this one and returns 0. */
static pid_t find_same_stack(struct job *job, const struct thread_view *thread)
{
    const uint64_t identity = thread->stack->identity;
    struct shown_stack *shown;

    HASH_FIND(hh, job->shown, &identity, sizeof identity, shown);
    if (shown)
        return shown->tid;
    shown = NEW(struct shown_stack);
    *shown = (struct shown_stack){.identity = identity, .tid = thread->tid};
    HASH_ADD(hh, job->shown, identity, sizeof identity, shown);
    return 0;
}

static void write_text(struct job *job, const struct thread_view *thread)
{
    struct output *output = &job->run.output;
    const pid_t same_stack_tid = find_same_stack(job, thread);

    put_style(output, STYLE_STRONG);
    put(output, "thread ");
    put_task(output, thread->tid, thread->name);
    put_style(output, STYLE_PLAIN);
    if (thread->crash) {
        put(output, "   got ");
        put_crash_headline(output, thread->crash);
    } else if (thread->signal) {
        put(output, "   got ");
        put_signal(output, thread->signal);
    }
    if (same_stack_tid || !thread->stack->count) {
        put(output, "   in ");
        put_frame(output, thread->stack->origin);
    }
    if (same_stack_tid)
        put_format(output, ", as thread %d", same_stack_tid);
    put(output, "\n");
    if (thread->crash)
        put_crash_body(output, thread->crash);
    else if (!same_stack_tid)
        put_stack(output, thread->stack);
    if (job->all_registers)
        put_register_table(output, thread->arch, thread->registers);
    output_end_record(output);
}

static void write_thread(struct job *job, const struct thread_view *thread)
{
    job->threads++;
    if (job->lines)
        write_json(job->lines, thread);
    else
        write_text(job, thread);
}

static void write_summary(struct job *job)
{
    if (job->lines)
        return line_summary(job->lines, "threads", job->threads);
    put_count(&job->run.output, job->threads, "thread", "threads");
    put(&job->run.output, "\n");
}

static void on_record(void *context, struct process *process, const struct event *event)
{
    const struct hit_event *record = (const struct hit_event *)event;
    struct job *job = context;
    struct record_stack copy;

    if (event->type != EVENT_THREAD)
        return;

    AUTO_FREE char *name = xstrndup(record->thread, sizeof record->thread);
    record_stack_init(&copy, record, job->rules.method);
    write_thread(
        job, &(struct thread_view){.tid = record->tid,
                                   .name = name,
                                   .arch = process->arch,
                                   .registers = &record->registers,
                                   .stack = stack_cache_find(process->stacks, &copy.input, NULL)});
}

static void on_process_exit(void *context, UNUSED struct process *process, UNUSED int status)
{
    ((struct job *)context)->has_ended = true;
}

static struct error *show_process(struct job *job)
{
    static const struct session_handlers handlers = {.record = on_record, .exit = on_process_exit};
    struct target_runner *run = &job->run;
    struct process *process;
    size_t count;

    /* Ask for a long scheduler time slice, which lets the target's threads preempt us. Otherwise
     * they would wait for the CPU while we read debug info. */
    sched_slice_set_long(true);
    TRY(runner_open(run, &job->common, (struct session_settings){.stacks = job->rules}, &handlers,
                    job));
    TRY(runner_take_target(run, &process));
    TRY(rpc_capture_stacks(run->session->rpc, process->handle, &count));
    while (job->threads < count && !job->has_ended && !run->was_interrupted)
        TRY(runner_wait(run, 0));
    write_summary(job);
    return NULL;
}

/* Returns NULL unless this thread's crash made the core file. */
static struct crash *read_crash(const struct core *core, const struct core_thread *thread,
                                struct stack_cache *stacks, const struct unwind_input *input)
{
    struct address_space *space = core_space(core);
    const struct span info = core_siginfo(core);

    if (!signal_is_crash(thread->signal))
        return NULL;
    return crash_new(&(struct crash_source){
        space, stacks, input, core_pid(core), thread->tid, NULL,
        signal_cause_parse(address_space_arch(space), thread->signal, info.bytes, info.size)});
}

static struct error *show_core(struct job *job, struct output *output, struct module_cache *modules)
{
    AUTO(core_free) struct core *core = NULL;
    const struct core_thread *threads;

    TRY(core_open(modules, job->core, job->program, &core));
    TRY(output_open(output, job->common.output));
    output->shows_all_frames = job->common.all_frames;

    AUTO(stack_cache_free)
    struct stack_cache *stacks = stack_cache_new(core_space(core), &job->rules);
    const struct memory memory = core_memory(core);
    const size_t count = core_threads(core, &threads);
    for (const struct core_thread *thread = threads; thread < threads + count; thread++) {
        const struct unwind_input input = {
            .method = job->rules.method, .registers = &thread->registers, .memory = &memory};
        AUTO(crash_free) struct crash *crash = read_crash(core, thread, stacks, &input);

        write_thread(job, &(struct thread_view){.tid = thread->tid,
                                                .crash = crash,
                                                .signal = thread->signal,
                                                .arch = address_space_arch(core_space(core)),
                                                .registers = &thread->registers,
                                                .stack = stack_cache_find(stacks, &input, NULL)});
    }
    write_summary(job);
    output_flush(output);
    return output_error(output);
}

static int show(struct job *job)
{
    if (!job->core)
        return runner_finish(&job->run, show_process(job));

    struct module_cache *modules = module_cache_new();
    const int status = say_error(show_core(job, &job->run.output, modules));
    output_close(&job->run.output);
    module_cache_free(modules);
    return status;
}

int command_stack(int argc, char **argv)
{
    static const struct argp_option known[] = {
        {"core", OPTION_CORE, "FILE", 0, "Read this core file of PROGRAM", 0},
        {"unwind", OPTION_UNWIND, "METHOD", 0, "auto, cfi, sframe or fp", 0},
        {"stack", OPTION_STACK, "N", 0, "Frames per thread; 4096 by default", 0},
        OPTION_ENTRY_ALL_FRAMES(OPTION_ALL_FRAMES),
        {"regs", OPTION_REGS, NULL, 0, "Show the registers too", 0},
        {0},
    };
    static const struct argp parser = {known, parse_option, "-p PID\n--core FILE PROGRAM",
                                       .doc = "Print every thread's stack."};
    struct job job = {.rules.depth = DEFAULT_DEPTH};

    options_parse(&parser, &job, true, argc, argv, &job.common);
    job.lines = job.common.json ? json_lines_new(&job.run.output) : NULL;

    const int status = show(&job);
    HASH_FREE(job.shown, free);
    json_lines_free(job.lines);
    return status;
}
