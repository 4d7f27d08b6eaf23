/* Checking a client's proof that it could ptrace a process. */
#include "daemon/broker/authorized_target.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "daemon/broker/slot_pool.h"
#include "daemon/broker/mmap_events.h"

/* The client may have mounted something over the files of its own view of /proc. */
static int open_unmounted(int dir, const char *name)
{
    const struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                                 .resolve = RESOLVE_NO_XDEV};

    return (int)syscall(SYS_openat2, dir, name, &how, sizeof how);
}

/* The innermost pid namespace and the number there: the same through every mount of /proc. */
static char *identity_of(int dir)
{
    AUTO_CLOSE int link = open_unmounted(dir, "ns/pid"), status = open_unmounted(dir, "status");
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", status);
    AUTO_FREE char *numbers = proc_field(AT_FDCWD, path, "NStgid");
    char namespace[64] = "";

    if (!numbers || readlinkat(link, "", namespace, sizeof namespace - 1) < 0)
        return NULL;
    const char *last = strrchr(numbers, '\t');
    return xasprintf("%s %s", namespace, last ? last + 1 : numbers);
}

static bool is_open_memory_of(int mem, int dir)
{
    AUTO_CLOSE int own = open_unmounted(dir, "mem");
    struct stat given, expected;
    char byte;

    /* O_PATH opens whatever the rights. A read gives 0, not an error, once exec has replaced the
     * memory that the descriptor was opened on. */
    return (fcntl(mem, F_GETFL) & (O_ACCMODE | O_PATH)) == O_RDWR && !fstat(mem, &given) &&
           !fstat(own, &expected) && given.st_dev == expected.st_dev &&
           given.st_ino == expected.st_ino && pread(mem, &byte, 1, 0) != 0;
}

static bool proves(const struct fd_list *proof, int own_dir)
{
    struct statfs filesystem;

    for (size_t i = PROOF_DIR; i <= PROOF_MEM; i++)
        if (fstatfs(proof->fds[i], &filesystem) || filesystem.f_type != PROC_SUPER_MAGIC)
            return false;

    AUTO_CLOSE int live = proc_open_live(own_dir);
    AUTO_FREE char *claimed = identity_of(proof->fds[PROOF_DIR]), *actual = identity_of(live);
    return claimed && actual && !strcmp(claimed, actual) &&
           is_open_memory_of(proof->fds[PROOF_MEM], proof->fds[PROOF_DIR]);
}

struct error *grant_new(struct payer client, const struct fd_list *proof, struct grant **result)
{
    AUTO(grant_free) struct grant *grant = NEW(struct grant);

    *grant = (struct grant){.client = client.user,
                            .pidfd = -1,
                            .dir = -1,
                            .descriptors = {client, .resource = RESOURCE_DESCRIPTORS}};
    TRY(charge_set(&grant->descriptors, 2));
    if (proof->count == PROOF_FD_COUNT) {
        grant->pidfd = fcntl(proof->fds[PROOF_PIDFD], F_DUPFD_CLOEXEC, 0);
        grant->pid = pidfd_pid(grant->pidfd);
    }
    if (grant->pid > 0)
        TRY(proc_open(grant->pid, &grant->dir));
    if (grant->pid <= 0 || !proves(proof, grant->dir))
        return error_new(ERROR_DENIED, "nothing proves that you may trace the process: pass its "
                                       "pidfd, its /proc directory, and `mem` opened read-write");
    TRY(grant_confirm(grant, 0));
    *result = TAKE(grant);
    return NULL;
}

struct error *grant_machine(const struct peer *client, struct grant **grant)
{
    if (client->user != 0 || !client->is_admin)
        return error_new(ERROR_DENIED,
                         "only root, outside any sandbox, may watch the whole machine: "
                         "run this with sudo, or name a process with -p or `-- COMMAND`");
    if (own_pid_namespace())
        return error_new(ERROR_DENIED, "the whole machine cannot be watched from a container: "
                                       "name a process with -p or `-- COMMAND`");
    *grant = NEW(struct grant);
    **grant = (struct grant){.pid = WHOLE_MACHINE, .pidfd = -1, .dir = -1};
    return NULL;
}

void grant_free(struct grant *grant)
{
    if (!grant)
        return;
    trackers_free(grant->trackers);
    trackers_free(grant->samplers);
    bank_close(grant->bank);
    charge_clear(&grant->descriptors);
    cleanup_close(&grant->pidfd);
    cleanup_close(&grant->dir);
    free(grant);
}

struct error *grant_confirm(const struct grant *grant, pid_t tid)
{
    AUTO_CLOSE int live = proc_open_live(grant->dir);
    struct stat mem;

    if (grant->pid == WHOLE_MACHINE)
        return NULL;
    if (fstatat(live, "mem", &mem, 0) || pidfd_pid(grant->pidfd) != grant->pid)
        return error_new(ERROR_GONE, "process %d has ended", grant->pid);
    if (tid && !proc_stat(grant->dir, tid, STAT_STATE))
        return error_new(ERROR_GONE, "process %d has no thread %d", grant->pid, tid);
    /* The files of a process that changed user, or is no longer dumpable, belong to another. */
    if (grant->client != geteuid() && mem.st_uid != grant->client)
        return error_new(ERROR_DENIED, "process %d is not yours to trace: run this with sudo",
                         grant->pid);
    return NULL;
}
