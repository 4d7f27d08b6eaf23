/* Opens a process with the caller's own rights, and explains why that may fail. */
#include "base/access_fds.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/pidfd.h"
#include "base/proc.h"

struct error *access_fds_explain_refusal(pid_t pid, int dir)
{
    const long owner = proc_number(dir, "status", "Uid", -1);
    AUTO_FREE char *yama = proc_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", NULL);
    struct stat mem;

    if (yama && *yama == '3')
        return error_new(ERROR_DENIED,
                         "kernel.yama.ptrace_scope is 3, which forbids all debugging; "
                         "only a reboot with a lower setting allows it");
    if (geteuid() == 0)
        return error_new(ERROR_DENIED,
                         "process %d may not be traced from here: run with "
                         "CAP_SYS_PTRACE, and outside any sandbox",
                         pid);
    if (owner != geteuid()) {
        const struct passwd *user = getpwuid(owner);

        return error_new(ERROR_DENIED, "process %d belongs to %s: run this with sudo", pid,
                         user ? user->pw_name : "another user");
    }
    if (!fstatat(dir, "mem", &mem, 0) && mem.st_uid != owner)
        return error_new(ERROR_DENIED,
                         "process %d is not dumpable (it is set-uid, or asked not to "
                         "be): run this with sudo",
                         pid);
    if (yama && *yama != '0')
        return error_new(ERROR_DENIED,
                         "kernel.yama.ptrace_scope is %c, which keeps you from "
                         "attaching to process %d: run this with sudo%s",
                         *yama, pid,
                         *yama == '1' ? ", or start the program with `-- COMMAND`" : "");
    return error_new(ERROR_DENIED,
                     "process %d holds privileges that you lack, or you are in a "
                     "sandbox: run this with sudo",
                     pid);
}

struct error *access_fds_open(pid_t pid, struct fd_list *access_fds)
{
    AUTO_CLOSE int pidfd = pidfd_open(pid, 0), main_thread = -1;

    TRY(proc_open(pid, &main_thread));
    const long process = proc_number(main_thread, "status", "Tgid", pid);
    if (process != pid)
        return error_new(ERROR_INVALID, "%d is a thread: name its process, %ld", pid, process);
    if (proc_number(main_thread, "status", "Kthread", 0))
        return error_new(ERROR_INVALID, "%d is a kernel thread, which has no program to watch",
                         pid);

    AUTO_CLOSE int dir = proc_open_live(main_thread);
    if (dir < 0 || pidfd < 0 || pidfd_pid(pidfd) != pid)
        return error_new(ERROR_GONE, "process %d has ended", pid);
    const int mem = openat(dir, "mem", O_RDWR | O_CLOEXEC);
    if (mem < 0)
        return errno == EACCES || errno == EPERM
                   ? access_fds_explain_refusal(pid, dir)
                   : error_errno("cannot open the memory of process %d", pid);
    *access_fds = (struct fd_list){.fds = {[ACCESS_FDS_PIDFD] = TAKE_FD(pidfd),
                                           [ACCESS_FDS_DIR] = TAKE_FD(dir),
                                           [ACCESS_FDS_MEM] = mem},
                                   .count = ACCESS_FD_COUNT};
    return NULL;
}

pid_t pidfd_pid(int pidfd)
{
    AUTO_FREE char *name = xasprintf("/proc/self/fdinfo/%d", pidfd);

    return (pid_t)proc_number(AT_FDCWD, name, "Pid", -1);
}
