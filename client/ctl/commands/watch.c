/* The commands `watch` and `break`: sets the watches, passes their events to the report, and
 * explains to the user what becomes of each. */
#include <ctype.h>
#include <inttypes.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/crash.h"
#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/gdb_handoff.h"
#include "client/ctl/commands/target_runner.h"
#include "client/ctl/commands/watch_options.h"
#include "client/lib/target/exit_status.h"
#include "debuginfo/address_space/symbols.h"

/* The most "is pending" messages for one watch. A followed pointer may take many bad values. */
enum { PENDING_REASONS_MAX = 3 };

/* The state of one WHAT of the command line. */
struct watch_status {
    struct watch *watch;
    bool awaits_start; /* the program's own code has not run yet */
    bool awaits_name, was_armed;
    unsigned pending_messages; /* how many "is pending" messages it has had */
    uint64_t unmapped;         /* the address where it waits for a mapping, or 0 */
};

struct job {
    struct watch_options *options;
    struct target_runner run;
    struct report *report;
    struct watch_status *statuses;
    pid_t target;
    bool is_ending, has_said_waiting, has_said_exec, checked_ignored;
    pid_t last_pid, last_tid; /* of the latest hit that counted */
    int crash_signal;         /* of the crash at which the process was left stopped, or 0 */
    bool do_hits_pause, is_left_stopped, has_stayed_pending;
};

static void end_watches(struct job *job)
{
    if (job->is_ending)
        return;
    job->is_ending = true;
    for (struct watch *watch = job->run.session->watches; watch; watch = watch->next)
        watch_end(watch);
}

/* Warns of an --ignore that names no function. Call it only after the libraries are loaded, since
 * one of them may define the function. */
static void check_ignored(struct job *job, const struct process *process)
{
    const struct stack_rules *rules = &job->options->session.stacks;
    AUTO(array_free) UT_array *addresses = ARRAY_NEW(uint64_t);

    if (!process || TAKE_AS(job->checked_ignored, true) || job->options->session.follow_forks)
        return;
    for (size_t i = 0; i < rules->ignored_count; i++) {
        AUTO(error_free)
        struct error *error = linespec_find(process->space, rules->ignored[i], addresses);

        if (error && error->code == ERROR_NOT_FOUND)
            report_say(job->report, "--ignore %s: %s", rules->ignored[i], error->message);
    }
}

static void on_hit(void *context, const struct hit *hit)
{
    struct job *job = context;

    if (report_is_full(job->report))
        return;
    if (!job->last_pid)
        check_ignored(job, session_find_pid(job->run.session, hit->pid));
    job->last_pid = hit->pid;
    job->last_tid = hit->tid;
    report_hit(job->report, hit);
}

static void on_drops(void *context, const struct watch *watch, const struct drop_counts *drops)
{
    report_drops(((struct job *)context)->report, watch, drops);
}

static void on_notice(void *context, const struct watch *watch, const char *message)
{
    report_notice(((struct job *)context)->report, watch, message);
}

/* Warns if hits will pause the thread, and says whether the watch will follow the pointers in its
 * expression. */
static void explain_arming(struct job *job, const struct watch_change *change)
{
    const bool has_pointers = change->object && change->object->pointer_count;

    if (change->pauses && change->object)
        report_notice(job->report, change->watch,
                      "each write pauses its thread while the value is read");
    if (change->pauses && !change->object &&
        (change->reply->engine == ENGINE_BPF || change->reply->engine == ENGINE_SDTRIG))
        report_notice(job->report, change->watch,
                      "each hit pauses its thread, to read the floating-point arguments; "
                      "naming this engine with --engine leaves them out and does not pause");
    else if (has_pointers && change->is_for_one_arrival)
        return;
    else if (has_pointers && !job->options->watch.follow)
        report_notice(job->report, change->watch,
                      "the watch stays at this address; --follow moves it with the pointer");
    else if (has_pointers && change->object->has_more_pointers)
        report_notice(job->report, change->watch,
                      "the expression has too many pointers, so the last ones are not followed");
    else if (!has_pointers && job->options->watch.follow)
        report_notice(job->report, change->watch,
                      "no pointer in memory leads to it, so it stays at this address");
}

/* Says why a watch is not armed. Once it has been armed, that is routine with --forks (other
 * programs lack the name) and with --follow (the pointer is null), so nothing is said. */
static void explain_wait(struct job *job, const struct watch_change *change)
{
    const struct watch_options *options = job->options;
    struct watch_status *status = change->watch->data;

    if (change->state == WATCH_WAITING && !options->common.json &&
        !TAKE_AS(job->has_said_waiting, true))
        report_say(job->report, "waiting for a thread to get to %s", options->watch.at);
    if (change->state != WATCH_PENDING || !change->reason)
        return;
    if (status->was_armed
            ? !options->common.json && !options->session.follow_forks && !options->watch.follow
            : status->pending_messages++ < (change->is_name_missing ? 1 : PENDING_REASONS_MAX))
        report_say(job->report, "%s is pending: %s%s", change->watch->what, change->reason,
                   !change->is_name_missing || strstr(change->reason, LIBRARY_NOT_LOADED) ? ""
                   : options->session.follow_forks
                       ? "\nIt will be armed in each program or library that defines it."
                       : "\nIt will be armed if a library that defines it is loaded.");
}

static void explain_end(struct job *job, const struct watch_change *change)
{
    if (!strcmp(change->reason, ENDED_BY_EXEC) && !job->options->session.follow_forks &&
        !TAKE_AS(job->has_said_exec, true))
        report_say(job->report, "--forks would look for it again in the new program");
}

/* Suggests --forks if the command looks like a script, or a wrapper such as env, timeout or sh
 * -c. */
static const char *wrapper_hint(const struct job *job)
{
    char *const *command = job->options->common.command;
    bool is_likely = command && options_is_script(command[0]);

    for (size_t i = 1; command && command[i]; i++)
        is_likely |= options_is_program(command[i]) || !strcmp(command[i], "-c");
    return is_likely && !job->options->session.follow_forks
               ? "\nIf it is in a program that the command starts, add --forks."
               : "";
}

static void handle_failure(struct job *job, const struct watch_change *change, bool is_at_start)
{
    report_say(job->report, "%s%s", change->reason,
               is_at_start && change->is_name_missing ? wrapper_hint(job) : "");
    if (job->options->session.follow_forks && change->watch->was_armed)
        return;
    job->run.status = EXIT_FAILURE;
    if (is_at_start && change->process->pid == job->run.child)
        process_signal(change->process, SIGKILL);
    end_watches(job);
}

static void on_change(void *context, const struct watch_change *change)
{
    struct job *job = context;
    struct watch_status *status = change->watch->data;
    const bool was_at_start = status->awaits_start && !job->options->session.follow_forks;

    if (report_is_full(job->report))
        return;
    status->awaits_start = change->state == WATCH_PENDING && !change->reason;
    if (change->state != WATCH_ENDED) {
        status->awaits_name = change->state == WATCH_PENDING && change->is_name_missing;
        status->unmapped = change->awaits_mapping ? change->addresses[0] : 0;
    }
    job->do_hits_pause |= change->pauses;
    report_change(job->report, change);
    if (change->state == WATCH_FAILED) {
        handle_failure(job, change, was_at_start);
    } else if (change->state == WATCH_ARMED) {
        status->was_armed = true;
        if (!change->was_armed)
            explain_arming(job, change);
    } else if (change->state == WATCH_ENDED) {
        explain_end(job, change);
    } else {
        explain_wait(job, change);
    }
}

/* With --stop, every hit stops the process. It is resumed at all but the last. With --gdb, a
 * crash before that hit ends the watch too. */
static void on_stop(void *context, const struct stop *stop)
{
    struct job *job = context;
    struct process *process = stop->process;

    if (stop->event->reason == STOPPED_AT_CRASH && job->options->handoff == HANDOFF_GDB &&
        !report_is_full(job->report) && !job->crash_signal) {
        report_crash(job->report, process->crash);
        job->crash_signal = (int)stop->event->detail;
        job->last_pid = process->pid;
        job->last_tid = stop->event->tid;
    } else if (!report_is_full(job->report) || process->pid != job->last_pid) {
        error_free(process_resume(process, NULL, 0, RESUME_ALL));
        return;
    }

    AUTO(error_free) struct error *error = process_detach(process, true);
    job->is_left_stopped = !error;
    if (error)
        report_say(job->report, "cannot leave the process stopped: %s", error->message);
}

static bool is_crash(int status)
{
    return status > 0 && WIFSIGNALED(status) && signal_is_crash(WTERMSIG(status));
}

static void on_process_exit(void *context, struct process *process, int status)
{
    struct job *job = context;

    if (process->pid != job->target && is_crash(status) && !report_is_full(job->report))
        report_child_exit(job->report, process, status);
    if (process->pid == job->target && process->crash && !report_is_full(job->report))
        report_crash(job->report, process->crash);
    if (process->pid != job->target || job->run.status)
        return;
    check_ignored(job, process);
    if (job->run.child && !job->options->session.follow_forks && process_find_copy(process))
        report_notice(job->report, NULL,
                      "the program goes on in a child process, which only --forks watches");
    if (status < 0)
        status =
            process->crash ? W_EXITCODE(0, process->crash->signal) : process_read_status(process);
    /* Say nothing if a command that we started has succeeded. */
    if (!job->run.child || status > 0)
        report_exit(job->report, process, status);
    job->run.is_end_reported = status >= 0;
}

static bool is_over(const struct job *job)
{
    const struct session *session = job->run.session;

    if (job->crash_signal)
        return true;
    if (report_is_full(job->report))
        return !job->options->handoff || !session_find_pid(session, job->last_pid);
    for (const struct watch *watch = session->watches; watch; watch = watch->next)
        if (!watch_is_over(watch))
            return false;
    /* Go on while a process may still exec a program that has the name (--forks), or while its exit
     * event is still to come. */
    return job->is_ending || !session->processes ||
           (!session->settings.follow_forks && !session->processes->is_exiting);
}

/* A forking server's first process seldom does the work. */
static bool looks_like_forking_server(struct job *job)
{
    AUTO(array_free) UT_array *children = session_list_children(job->run.session);

    ARRAY_FOREACH (const struct child, child, children)
        if (child->runs_same_program)
            return true;
    return false;
}

static struct error *arm(struct job *job)
{
    const struct watch_options *options = job->options;
    struct process *process;

    TRY(runner_take_target(&job->run, &process));
    job->target = process->pid;

    /* This comes first, since a script may start the program's work once a watch is armed. */
    const bool suggests_forks = !job->run.child && !options->session.follow_forks && process->pid &&
                                looks_like_forking_server(job);
    for (size_t i = 0; i < options->what_count; i++)
        TRY(watch_add(process, options->whats[i], &options->watch, &job->statuses[i],
                      &job->statuses[i].watch));
    if (!job->run.child) {
        runner_mention_stop(process);
        check_ignored(job, process);
        if (options->session.follow_forks)
            watches_take_descendants(job->run.session);
        if (suggests_forks)
            report_notice(job->report, NULL,
                          "it has child processes of the same program, which only --forks watches");
        return NULL;
    }
    output_flush(&job->run.output);
    TRY(process_start(process));
    job->run.is_started = true;
    return NULL;
}

static struct error *follow(struct job *job)
{
    const uint64_t end = job->options->duration ? clock_now() + job->options->duration : 0;

    while (!is_over(job)) {
        uint64_t deadline = report_refresh(job->report);

        if (end && !job->is_ending)
            deadline = deadline ? MIN(deadline, end) : end;
        job->run.output.may_lag =
            job->do_hits_pause || job->options->handoff || session_holds_threads(job->run.session);
        TRY(runner_wait(&job->run, deadline));
        if (job->run.was_interrupted || (end && clock_now() >= end))
            end_watches(job);
        if (job->run.was_interrupted && report_is_full(job->report))
            break;
    }
    return NULL;
}

/* Reports each watch that was never armed. Otherwise "0 writes" would suggest that nothing touched
 * the memory. */
static void report_unarmed(struct job *job)
{
    for (size_t i = 0; i < job->options->what_count && !job->run.status; i++) {
        const struct watch_status *status = &job->statuses[i];
        const struct watch *watch = status->watch;

        if (watch->was_armed || report_is_full(job->report))
            continue;
        const char *absence =
            status->awaits_name ? strstr(watch->missing, LIBRARY_NOT_LOADED) : NULL;
        if (absence)
            report_say(job->report, "%s was never armed: %.*s was never loaded%s", watch->what,
                       (int)(absence - watch->missing), watch->missing, wrapper_hint(job));
        else if (status->awaits_name)
            report_say(job->report, "%s was never armed: %s%s", watch->what, watch->missing,
                       wrapper_hint(job));
        else if (status->unmapped)
            report_say(
                job->report, "%s was never armed: nothing was ever mapped at %#" PRIx64 "%s%s",
                watch->what, status->unmapped,
                isdigit((unsigned char)*watch->what)
                    ? "\nA program has other addresses in each run, unless you add --no-aslr."
                    : "",
                wrapper_hint(job));
        else if (watch->settings.at && !watch->settings.follow)
            report_say(job->report, "%s was never armed: no thread got to %s", watch->what,
                       watch->settings.at);
        else
            report_say(job->report, "%s was never armed", watch->what);
        job->has_stayed_pending |=
            status->awaits_name || (status->unmapped && !watch->settings.follow);
    }
}

static struct error *watch_until_over(struct job *job)
{
    static const struct session_handlers handlers = {.hit = on_hit,
                                                     .drops = on_drops,
                                                     .change = on_change,
                                                     .notice = on_notice,
                                                     .stop = on_stop,
                                                     .exit = on_process_exit};
    struct watch_options *options = job->options;

    TRY(runner_open(&job->run, &options->common, options->session, &handlers, job));
    options->report.format.start = clock_now();
    job->report = report_new(&job->run.output, &options->report);
    TRY(arm(job));

    struct error *error = follow(job);
    /* Detach first, so that the target is not slowed or stopped while the results are written. */
    session_detach(job->run.session);
    if (!error)
        report_unarmed(job);
    report_finish(job->report);
    return error;
}

static int watch_or_break(bool is_break, int argc, char **argv)
{
    AUTO(watch_options_done) struct watch_options options;

    watch_options_parse(&options, is_break, argc, argv);
    if (options.handoff == HANDOFF_GDB && say_error(handoff_check_gdb()))
        return EXIT_FAILURE;
    if (options.report.journal && say_error(journal_check()))
        return EXIT_FAILURE;

    AUTO_FREE struct watch_status *statuses = xcalloc(options.what_count, sizeof *statuses);
    struct job job = {.options = &options, .statuses = statuses};
    struct error *error = watch_until_over(&job);

    report_free(job.report);
    if (job.is_left_stopped && options.handoff == HANDOFF_GDB) {
        runner_close(&job.run, error);
        return say_error(
            handoff_to_gdb(job.last_pid, job.last_tid, job.crash_signal, &job.run.first_mask));
    }
    if (job.is_left_stopped)
        handoff_explain(job.last_pid, job.last_tid, job.run.child);
    job.run.is_wait_explained = job.is_left_stopped;

    const int status = runner_finish(&job.run, error);
    return !status && job.has_stayed_pending ? EXIT_FAILURE : status;
}

int command_watch(int argc, char **argv)
{
    return watch_or_break(false, argc, argv);
}

int command_break(int argc, char **argv)
{
    return watch_or_break(true, argc, argv);
}
