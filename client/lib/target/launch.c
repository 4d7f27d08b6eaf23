/* Starting a command so that it is held before its first instruction. */
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "client/lib/session.h"

enum { STATUS_NOT_RUN = 127 };

struct launch_failure {
    int number;
    bool is_directory;
};

static bool redirect(const int *stdio)
{
    int copies[3];

    /* Copied first, since one may be the descriptor that another is to replace. */
    for (int i = 0; i < 3; i++)
        copies[i] = fcntl(stdio[i], F_DUPFD_CLOEXEC, 3);
    for (int i = 0; i < 3; i++)
        if (copies[i] >= 0 && dup2(copies[i], i) < 0)
            return false;
    return true;
}

/* Says that the worker may trace it, waits to be told that it does, and execs. */
static void run_child(const struct launch *launch, pid_t worker, int channel)
{
    struct launch_failure failure = {0};
    char word = 0;

    prctl(PR_SET_PTRACER, worker);
    if (write(channel, &word, 1) != 1 || TEMP_FAILURE_RETRY(read(channel, &word, 1)) != 1)
        return;
    if (launch->signal_mask)
        sigprocmask(SIG_SETMASK, launch->signal_mask, NULL);
    failure.is_directory = launch->directory && chdir(launch->directory);
    if (!failure.is_directory && (!launch->stdio || redirect(launch->stdio))) {
        if (launch->prepare)
            launch->prepare(launch->context);
        execvpe(launch->arguments[0], launch->arguments,
                launch->environment ? launch->environment : environ);
    }
    failure.number = errno;
    send(channel, &failure, sizeof failure, MSG_NOSIGNAL);
}

/* What exec's errno leaves unsaid. */
static const char *hint_for(const char *program, int number)
{
    struct stat status;
    const bool exists = !stat(program, &status), is_path = strchr(program, '/');

    if (number == EACCES && exists && is_path && S_ISDIR(status.st_mode))
        return "; it is a directory";
    if (number == EACCES && exists && S_ISREG(status.st_mode) && access(program, X_OK))
        return "; it is not executable (chmod +x)";
    if (number != ENOENT)
        return "";
    if (exists)
        return is_path ? "; what is missing is its dynamic linker, or the program on its #! line"
                       : " in PATH; put ./ before it";
    if (strchr(program, '='))
        return "; set variables before the whole command line";
    return strchr(program, ' ') ? "; give each argument as a word of its own" : "";
}

static struct error *explain(const struct launch *launch, const struct launch_failure *failure)
{
    const char *program = launch->arguments[0], *cause = strerror(failure->number);
    const bool is_missing = failure->number == ENOENT;

    if (failure->is_directory)
        return error_new(ERROR_INVALID, "cannot enter %s: %s", launch->directory, cause);
    return error_new(is_missing ? ERROR_NOT_FOUND : ERROR_INVALID, "cannot run %s: %s%s", program,
                     is_missing && !strchr(program, '/') ? "command not found" : cause,
                     hint_for(program, failure->number));
}

static struct error *run_to_exec(struct process *process, const struct launch *launch, int channel)
{
    struct session *session = process->session;
    const pid_t handle = process->handle;
    struct launch_failure failure;

    TRY(rpc_seize(session->rpc, handle, &(struct seize_request){.execs = true}));
    send(channel, "", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(channel, &failure, sizeof failure)) == sizeof failure)
        return explain(launch, &failure);
    while (session_find_process(session, handle)) {
        if (!process->is_launching)
            return NULL;
        TRY(session_wait(session));
    }
    return error_new(ERROR_GONE, "%s ended before its first instruction", launch->arguments[0]);
}

static struct error *take_child(struct session *session, const struct launch *launch, pid_t child,
                                int channel, struct process **result)
{
    struct process *process;
    char word;

    if (TEMP_FAILURE_RETRY(read(channel, &word, 1)) != 1)
        return error_new(ERROR_GONE, "the process for %s ended at once", launch->arguments[0]);
    TRY(process_open(session, child, true, &process));

    const pid_t handle = process->handle;
    struct error *error = run_to_exec(process, launch, channel);
    if (!error) {
        *result = process;
    } else if (session_find_process(session, handle)) {
        kill(child, SIGKILL);
        error_free(process_detach(process, false));
    }
    return error;
}

struct error *process_launch(struct session *session, const struct launch *launch,
                             struct process **process)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_errno("cannot start %s", launch->arguments[0]);

    AUTO_CLOSE int channel = ends[0];
    const pid_t child = fork();
    if (child == 0) {
        close(channel);
        run_child(launch, rpc_client_worker(session->rpc), ends[1]);
        _exit(STATUS_NOT_RUN);
    }
    struct error *error = child < 0 ? error_errno("cannot start %s", launch->arguments[0]) : NULL;
    close(ends[1]);
    if (error)
        return error;

    error = take_child(session, launch, child, channel, process);
    if (error) {
        kill(child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    return error;
}
