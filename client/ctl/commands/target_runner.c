/* The frame of a command that has a target. */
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
    /* Blocked and not ignored, since the command would inherit that. */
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
    settings.socket = options->socket;
    return session_open(&settings, handlers, context, &run->session);
}

static struct error *launch_command(struct target_runner *run, struct process **process)
{
    static const int pure_output[] = {STDIN_FILENO, STDERR_FILENO, STDERR_FILENO};
    const struct common_options *options = run->options;
    const struct launch launch = {.arguments = options->command,
                                  .stdio = options->json && !options->output ? pure_output : NULL,
                                  .signal_mask = &run->first_mask};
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
    /* Each library of the target is an open file. Not earlier: the command keeps its own limit. */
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

/* The terminal signals the command by itself; what was sent to us alone is meant for it too. */
static void take_signals(struct target_runner *run)
{
    struct signalfd_siginfo signal;

    while (read(run->signals, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGCHLD)
            continue;
        /* One Ctrl-C ends the watch, but still lets a pager show the rest. */
        run->output.is_impatient |= run->was_interrupted || signal.ssi_signo != SIGINT;
        run->was_interrupted = true;
        /* What comes next takes the place of the terminal's ^C. */
        if (signal.ssi_signo == SIGINT && signal.ssi_code == SI_KERNEL && isatty(STDERR_FILENO))
            fputs("\b\b\033[K", stderr);
        if (run->child && signal.ssi_code != SI_KERNEL)
            kill(run->child, (int)signal.ssi_signo);
        /* A command that --stop left stopped would not see it. */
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
    const bool must_tell = output->failure && !run->was_interrupted;
    const uint64_t left = deadline > now && !must_tell ? deadline - now : 0;
    const struct timespec timeout = {(time_t)(left / SECOND), (long)(left % SECOND)};
    struct pollfd waits[] = {
        {session_fd(run->session), POLLIN, 0},
        {run->signals, POLLIN, 0},
        {output->failure ? -1 : output->fd, output_backlog(output) ? POLLOUT : 0, 0}};

    ppoll(waits, COUNT_OF(waits), deadline || must_tell ? &timeout : NULL, NULL);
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
    /* A command that has not begun is better not run at all than run unwatched. */
    if (run->child && !run->is_started)
        kill(run->child, SIGKILL);
    output_close(&run->output);
    session_free(TAKE(run->session));
    if ((say_error(error) | say_error(output_error(&run->output))) && !run->status)
        run->status = EXIT_FAILURE;
}

/* The shell sees only our status, so its word on a crash would be missing. Like the shell, we say
 * nothing of what the user has asked for. */
static void mention_death(const struct target_runner *run, int signal)
{
    AUTO_FREE char *name = signal_name(signal);

    if (!run->is_end_told && !run->was_interrupted && !run->status && signal != SIGINT &&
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
    /* On a terminal, silence here would look like a hang, or like a watch that goes on. */
    for (bool must_tell = isatty(STDERR_FILENO) && !run->is_wait_explained;
         !waitpid(run->child, &status, WNOHANG);) {
        if (!poll(&(struct pollfd){run->signals, POLLIN, 0}, 1, must_tell ? SILENCE_MS : -1) &&
            TAKE_AS(must_tell, false))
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
