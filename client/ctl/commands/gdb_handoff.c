/* Implements the end of --stop and --gdb: tells the user about the stopped process, or execs
 * gdb. */
#include "client/ctl/commands/gdb_handoff.h"

#include "client/ctl/output/output.h"
#include "client/lib/target/siginfo.h"

void handoff_explain(pid_t pid, pid_t tid, bool is_our_command)
{
    say("process %d is stopped at the hit, in thread %d\n"
        "  debug it:      gdb -p %d\n"
        "  see it:        debugdctl stack -p %d\n"
        "  let it go on:  kill -CONT %d%s",
        pid, tid, pid, pid, pid,
        is_our_command ? "\nRun these in another terminal; this one waits for the program." : "");
}

struct error *handoff_check_gdb(void)
{
    const char *search = getenv("PATH");
    AUTO_FREE char *directories = xstrdup(search ? search : "/bin:/usr/bin");

    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/gdb", *directory ? directory : ".");

        if (!access(path, X_OK))
            return NULL;
    }
    return error_new(ERROR_FAILED, "there is no gdb in PATH: install it (apt install gdb), or use "
                                   "--stop");
}

struct error *handoff_to_gdb(pid_t pid, pid_t tid, int signal, const sigset_t *signal_mask)
{
    AUTO_FREE char *process = xasprintf("%d", pid);
    /* Once gdb has attached, SIGCONT ends the job-control stop without letting any thread run. */
    AUTO_FREE char *release = xasprintf("shell kill -CONT %d", pid);
    /* gdb's `thread` command takes gdb's own numbers. Only Python can select a thread by its
     * tid. */
    AUTO_FREE char *choose =
        tid == pid ? xstrdup("echo")
                   : xasprintf("python [t.switch() for t in gdb.selected_inferior().threads() "
                               "if t.ptid[1] == %d]; gdb.execute('frame')",
                               tid);

    /* The signal of a crash was taken back so that the process would live until gdb has it. */
    AUTO_FREE char *name = signal_name(signal);
    AUTO_FREE char *queue = signal ? xasprintf("queue-signal %s", name) : xstrdup("echo");

    sigprocmask(SIG_SETMASK, signal_mask, NULL);
    execlp("gdb", "gdb", "-q", "-iex", "set print thread-events off", "-p", process, "-ex",
           "handle SIGCONT nostop noprint nopass", "-ex", release, "-ex", choose, "-ex", queue,
           NULL);
    return error_errno("cannot start gdb; process %d is still stopped", pid);
}
