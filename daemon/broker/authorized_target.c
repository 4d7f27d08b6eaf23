/* Checks the descriptors by which a client shows that it could ptrace a process. */
#include "daemon/broker/authorized_target.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "daemon/ipc/broker_request.h"

/* The client may have mounted something over the files of its own view of /proc. */
static int open_unmounted(int dir, const char *name)
{
    const struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                                 .resolve = RESOLVE_NO_XDEV};

    return (int)syscall(SYS_openat2, dir, name, &how, sizeof how);
}

/* Identifies a process by its innermost pid namespace and its pid there. That is the same through
 * every mount of /proc. */
static char *identity_of(int dir)
{
    AUTO_CLOSE int link = open_unmounted(dir, "ns/pid"), status = open_unmounted(dir, "status");
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", status);
    pid_t ids[PID_LEVELS];
    const size_t levels = proc_namespace_ids(AT_FDCWD, path, "NStgid", ids);
    char namespace[64] = "";

    if (!levels || readlinkat(link, "", namespace, sizeof namespace - 1) < 0)
        return NULL;
    return xasprintf("%s %d", namespace, ids[levels - 1]);
}

/* Identifies an open file by its mount and its path. procfs takes its inode numbers from a counter
 * that wraps around, so those alone prove nothing. */
static char *place_of(int fd)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    char path[PATH_MAX + 1] = "";
    struct statx status;

    if (statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) ||
        readlink(link, path, sizeof path - 1) <= 0)
        return NULL;
    return xasprintf("%ju %ju %s", (uintmax_t)status.stx_mnt_id, (uintmax_t)status.stx_ino, path);
}

static bool is_open_memory_of(int mem, int dir)
{
    AUTO_CLOSE int own = open_unmounted(dir, "mem");
    AUTO_FREE char *given = place_of(mem), *expected = place_of(own);
    char byte;

    /* An O_PATH descriptor shows nothing, since anyone can open one. A read returns 0, not an
     * error, once an exec has replaced the memory that the descriptor was opened on. */
    return (fcntl(mem, F_GETFL) & (O_ACCMODE | O_PATH)) == O_RDWR && given && expected &&
           !strcmp(given, expected) && pread(mem, &byte, 1, 0) != 0;
}

static bool shows_access(const struct fd_list *access_fds, int own_dir)
{
    struct statfs filesystem;

    for (size_t i = ACCESS_FDS_DIR; i <= ACCESS_FDS_MEM; i++)
        if (fstatfs(access_fds->fds[i], &filesystem) || filesystem.f_type != PROC_SUPER_MAGIC)
            return false;

    AUTO_CLOSE int live = proc_open_live(own_dir);
    AUTO_FREE char *claimed = identity_of(access_fds->fds[ACCESS_FDS_DIR]),
                   *actual = identity_of(live);
    return claimed && actual && !strcmp(claimed, actual) &&
           is_open_memory_of(access_fds->fds[ACCESS_FDS_MEM], access_fds->fds[ACCESS_FDS_DIR]);
}

struct error *authorized_target_new(struct quota_account client, const struct fd_list *access_fds,
                                    struct authorized_target **result)
{
    AUTO(authorized_target_free) struct authorized_target *target = NEW(struct authorized_target);

    *target = (struct authorized_target){.client = client.user,
                                         .pidfd = -1,
                                         .dir = -1,
                                         .descriptors = {client, .resource = RESOURCE_DESCRIPTORS}};
    TRY(quota_usage_set(&target->descriptors, 2));
    if (access_fds->count == ACCESS_FD_COUNT) {
        target->pidfd = fcntl(access_fds->fds[ACCESS_FDS_PIDFD], F_DUPFD_CLOEXEC, 0);
        target->pid = pidfd_pid(target->pidfd);
    }
    if (target->pid > 0)
        TRY(proc_open(target->pid, &target->dir));
    if (target->pid <= 0 || !shows_access(access_fds, target->dir))
        return error_new(ERROR_DENIED, "nothing proves that you may trace the process: pass its "
                                       "pidfd, its /proc directory, and `mem` opened read-write");
    TRY(authorized_target_confirm(target, 0));
    *result = TAKE(target);
    return NULL;
}

struct error *authorized_target_system_wide(const struct peer *client,
                                            struct authorized_target **target)
{
    if (client->user != 0 || !client->is_admin)
        return error_new(ERROR_DENIED,
                         "only root, outside any sandbox, may watch the whole machine: "
                         "run this with sudo, or name a process with -p or `-- COMMAND`");
    if (own_pid_namespace())
        return error_new(ERROR_DENIED, "the whole machine cannot be watched from a container: "
                                       "name a process with -p or `-- COMMAND`");
    *target = NEW(struct authorized_target);
    **target = (struct authorized_target){.pid = WHOLE_MACHINE, .pidfd = -1, .dir = -1};
    return NULL;
}

void authorized_target_free(struct authorized_target *target)
{
    if (!target)
        return;
    quota_usage_clear(&target->descriptors);
    cleanup_close(&target->pidfd);
    cleanup_close(&target->dir);
    free(target);
}

struct error *authorized_target_confirm(const struct authorized_target *target, pid_t tid)
{
    AUTO_CLOSE int live = proc_open_live(target->dir);
    struct stat mem;

    if (target->pid == WHOLE_MACHINE)
        return NULL;
    if (fstatat(live, "mem", &mem, 0) || pidfd_pid(target->pidfd) != target->pid)
        return error_new(ERROR_GONE, "process %d has ended", target->pid);
    if (tid && !proc_stat(target->dir, tid, STAT_STATE))
        return error_new(ERROR_GONE, "process %d has no thread %d", target->pid, tid);
    /* The /proc files of a process that has changed user, or is no longer dumpable, have another
     * owner. */
    if (target->client != geteuid() && mem.st_uid != target->client)
        return error_new(ERROR_DENIED, "process %d is not yours to trace: run this with sudo",
                         target->pid);
    return NULL;
}

struct error *authorized_target_confirm_sharer(const struct authorized_target *target, pid_t tid)
{
    AUTO(error_free) struct error *error = authorized_target_confirm(target, tid);

    if (!error || error->code != ERROR_GONE)
        return TAKE(error);

    AUTO_FREE char *path = xasprintf("/proc/%d/mem", tid);
    struct stat mem;
    if (stat(path, &mem) || (target->client != geteuid() && mem.st_uid != target->client) ||
        !proc_share_memory(target->pid, tid))
        return TAKE(error);
    return authorized_target_confirm(target, 0);
}
