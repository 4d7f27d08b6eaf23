/* Opens the output and the session, attaches or launches, handles signals, and waits for the
 * command. */
#include "client/ctl/commands/target_runner.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "client/lib/target/siginfo.h"
#include "client/lib/target/system_wide.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNALLED = 128 };
enum { SILENCE_MS = 1000 };

static struct error *catch_signals(struct target_runner *run)
{
    struct sigaction hangup;
    sigset_t caught;

    sigemptyset(&caught);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    /* Under nohup a hangup stays ignored. */
    if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
        sigaddset(&caught, SIGHUP);
    run->signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    /* These are blocked rather than ignored, because the command would inherit SIG_IGN. */
    sigaddset(&caught, SIGPIPE);
    sigaddset(&caught, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &caught, &run->first_mask);
    signal(SIGCHLD, SIG_DFL);
    return run->signals < 0 ? error_errno("cannot catch signals") : NULL;
}

struct error *runner_open(struct target_runner *run, const struct common_options *options,
                          struct session_settings settings, const struct session_handlers *handlers,
                          void *context)
{
    *run = (struct target_runner){.options = options, .signals = -1};
    TRY(output_open(&run->output, options->output));
    TRY(catch_signals(run));
    run->output.interrupts = run->signals;
    run->output.shows_all_frames = options->all_frames;
    settings.socket = options->socket;
    return session_open(&settings, handlers, context, &run->session);
}

static struct error *launch_command(struct target_runner *run, struct process **process)
{
    static const int pure_output[] = {STDIN_FILENO, STDERR_FILENO, STDERR_FILENO};
    const struct common_options *options = run->options;
    const struct launch launch = {.arguments = options->command,
                                  .stdio = options->json && !options->output ? pure_output : NULL,
                                  .signal_mask = &run->first_mask,
                                  .disables_aslr = options->no_aslr};
    struct error *error = process_launch(run->session, &launch, process);

    if (!error)
        run->child = (*process)->pid;
    else if (error->code == ERROR_NOT_FOUND)
        run->status = STATUS_NOT_FOUND;
    else if (error->code == ERROR_INVALID)
        run->status = STATUS_CANNOT_RUN;
    return error;
}

static struct error *attach(struct target_runner *run, struct process **process)
{
    pid_t pid;

    if (!run->options->process)
        return system_wide_attach(run->session, process);
    TRY(process_find(run->options->process, &pid));
    return process_attach(run->session, pid, process);
}

struct error *runner_take_target(struct target_runner *run, struct process **process)
{
    struct rlimit files;

    TRY(run->options->command ? launch_command(run, process) : attach(run, process));
    /* Each library of the target needs an open file. The limit is raised only now, so that the
     * command does not inherit it. */
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    return NULL;
}

void runner_mention_stop(const struct process *process)
{
    if (process->pid && proc_stat(process->dir, 0, STAT_STATE) == 'T')
        say("process %d is stopped: kill -CONT %d lets it go on", process->pid, process->pid);
}

/* Handles SIGINT, SIGTERM and SIGHUP. One that was sent to us alone is forwarded to the command.
 * One from the terminal reaches the command without our help. */
static void take_signals(struct target_runner *run)
{
    struct signalfd_siginfo signal;

    while (read(run->signals, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGCHLD)
            continue;
        /* The first Ctrl-C ends the watch, but we still wait for a pager to read the rest. */
        run->output.has_write_timeout |= run->was_interrupted || signal.ssi_signo != SIGINT;
        run->was_interrupted = true;
        /* Erase the ^C that the terminal has echoed. */
        if (signal.ssi_signo == SIGINT && signal.ssi_code == SI_KERNEL && isatty(STDERR_FILENO))
            fputs("\b\b\033[K", stderr);
        if (run->child && signal.ssi_code != SI_KERNEL)
            kill(run->child, (int)signal.ssi_signo);
        /* A command that --stop left stopped must be continued to receive the signal. */
        if (run->child && !run->session)
            kill(run->child, SIGCONT);
    }
}

struct error *runner_wait(struct target_runner *run, uint64_t deadline)
{
    struct output *output = &run->output;

    output->deadline = deadline;
    output_flush(output);

    const uint64_t now = clock_now();
    const bool must_report = output->failure && !run->was_interrupted;
    const uint64_t left = deadline > now && !must_report ? deadline - now : 0;
    const struct timespec timeout = {(time_t)(left / SECOND), (long)(left % SECOND)};
    struct pollfd waits[] = {
        {session_fd(run->session), POLLIN, 0},
        {run->signals, POLLIN, 0},
        {output->failure ? -1 : output->fd, output_backlog(output) ? POLLOUT : 0, 0}};

    ppoll(waits, COUNT_OF(waits), deadline || must_report ? &timeout : NULL, NULL);
    if (waits[2].revents & ~POLLOUT)
        output->failure = EPIPE;
    run->was_interrupted |= output->failure != 0;
    if (waits[1].revents) {
        take_signals(run);
        return NULL;
    }
    if (deadline && clock_now() >= deadline && output_backlog(output))
        return NULL;
    return waits[0].revents ? session_dispatch(run->session) : NULL;
}

void runner_close(struct target_runner *run, struct error *error)
{
    /* Kill a command that has not started, rather than let it run unwatched. */
    if (run->child && !run->is_started)
        kill(run->child, SIGKILL);
    output_close(&run->output);
    session_free(TAKE(run->session));
    if ((say_error(error) | say_error(output_error(&run->output))) && !run->status)
        run->status = EXIT_FAILURE;
}

/* The shell sees only our exit status, so it does not print "Segmentation fault"; we do. Like the
 * shell, we do not mention a signal that the user caused. */
static void mention_death(const struct target_runner *run, int signal)
{
    AUTO_FREE char *name = signal_name(signal);

    if (!run->is_end_reported && !run->was_interrupted && !run->status && signal != SIGINT &&
        signal != SIGPIPE)
        say("%s (process %d) was killed by %s", run->options->command[0], run->child, name);
}

static int wait_for_command(struct target_runner *run)
{
    sigset_t caught;
    int status = 0;

    sigprocmask(SIG_BLOCK, NULL, &caught);
    sigdelset(&caught, SIGPIPE);
    sigdelset(&caught, SIGXFSZ);
    sigaddset(&caught, SIGCHLD);
    sigprocmask(SIG_BLOCK, &caught, NULL);
    signalfd(run->signals, &caught, 0);
    /* On a terminal, say that we are waiting. Silence would look like a hang. */
    for (bool must_report = isatty(STDERR_FILENO) && !run->is_wait_explained;
         !waitpid(run->child, &status, WNOHANG);) {
        if (!poll(&(struct pollfd){run->signals, POLLIN, 0}, 1, must_report ? SILENCE_MS : -1) &&
            TAKE_AS(must_report, false))
            say("done; waiting for %s (process %d) to end", run->options->command[0], run->child);
        take_signals(run);
    }
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    mention_death(run, WTERMSIG(status));
    return STATUS_SIGNALLED + WTERMSIG(status);
}

int runner_finish(struct target_runner *run, struct error *error)
{
    runner_close(run, error);

    const int status = run->child ? wait_for_command(run) : EXIT_SUCCESS;
    cleanup_close(&run->signals);
    return run->status ? run->status : status;
}
