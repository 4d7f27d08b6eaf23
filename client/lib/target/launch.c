/* Forks a child, has the daemon trace it, and lets it exec the command. */
#include "client/lib/target/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "client/lib/target/context.h"

enum { STATUS_NOT_RUN = 127 };

struct launch_failure {
    int number;
    bool is_directory;
};

static bool redirect(const int *stdio)
{
    int copies[3];

    /* All three are copied first, since one of them may be a descriptor that another is to
     * replace. */
    for (int i = 0; i < 3; i++)
        copies[i] = fcntl(stdio[i], F_DUPFD_CLOEXEC, 3);
    for (int i = 0; i < 3; i++)
        if (copies[i] >= 0 && dup2(copies[i], i) < 0)
            return false;
    return true;
}

/* Runs in the child. It allows the worker to trace it, tells the parent so, waits until it is
 * traced, and execs. If that fails, it sends the reason. */
static void run_child(const struct launch *launch, pid_t worker, int channel)
{
    struct launch_failure failure = {0};
    char word = 0;

    prctl(PR_SET_PTRACER, worker);
    if (write(channel, &word, 1) != 1 || TEMP_FAILURE_RETRY(read(channel, &word, 1)) != 1)
        return;
    if (launch->signal_mask)
        sigprocmask(SIG_SETMASK, launch->signal_mask, NULL);
    if (launch->disables_aslr)
        personality(personality(UINT32_MAX) | ADDR_NO_RANDOMIZE);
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

/* The likely cause of a failed exec, where errno alone would mislead. */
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

static struct error *trace_to_exec(struct session *session, const struct launch *launch,
                                   pid_t child, int channel, struct process **process)
{
    struct launch_failure failure;
    char word;

    if (TEMP_FAILURE_RETRY(read(channel, &word, 1)) != 1)
        return error_new(ERROR_GONE, "the process for %s ended at once", launch->arguments[0]);
    TRY(process_open(session, child, true, process));
    /* The daemon has to know before the first watch that children will get watches of their own. */
    TRY(rpc_seize(session->rpc, (*process)->handle,
                  &(struct seize_request){.forks = session->settings.follow_forks,
                                          .execs = true,
                                          .user_only = session->settings.user_only}));
    send(channel, "", 1, MSG_NOSIGNAL);
    /* A successful exec closes the child's end, and nothing is read. */
    if (TEMP_FAILURE_RETRY(read(channel, &failure, sizeof failure)) == sizeof failure)
        return explain(launch, &failure);
    return NULL;
}

void launch_abort(struct session *session, pid_t child)
{
    struct process *process = session_find_pid(session, child);

    kill(child, SIGKILL);
    if (process)
        error_free(process_close(process, false));
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

struct error *launch_exec(struct session *session, const struct launch *launch,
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

    error = trace_to_exec(session, launch, child, channel, process);
    if (error)
        launch_abort(session, child);
    return error;
}
