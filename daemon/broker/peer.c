/* Reads a client's credentials and sandbox from its socket and from /proc, and gives a worker the
 * same rights. */
#include "daemon/broker/peer.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/access_fds.h"
#include "base/pidfd.h"
#include "base/proc.h"

/* SO_PEERPIDFD, of Linux 6.5, which older headers lack. */
enum { PEER_PIDFD = 77 };

#define FIRST_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */
#define CAPABILITY(number) (UINT64_C(1) << (number))

struct capability_sets {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct halves[2];
};

static struct capability_sets own_sets(void)
{
    struct capability_sets sets = {.header.version = _LINUX_CAPABILITY_VERSION_3};

    syscall(SYS_capget, &sets.header, sets.halves);
    return sets;
}

uint64_t own_capabilities(void)
{
    const struct capability_sets sets = own_sets();

    return (uint64_t)sets.halves[1].effective << 32 | sets.halves[0].effective;
}

static bool keep_capabilities(uint64_t kept)
{
    struct capability_sets sets = own_sets();

    for (int i = 0; i < 2; i++) {
        sets.halves[i].permitted = sets.halves[i].effective &= kept >> 32 * i;
        sets.halves[i].inheritable = 0;
    }
    return !syscall(SYS_capset, &sets.header, sets.halves);
}

static uint64_t inode_of(int dir, const char *name)
{
    struct stat file;

    return fstatat(dir, name, &file, 0) ? 0 : file.st_ino;
}

uint64_t own_pid_namespace(void)
{
    const uint64_t inode = inode_of(AT_FDCWD, "/proc/self/ns/pid");

    return inode == FIRST_PID_NAMESPACE ? 0 : inode;
}

static uint32_t pid_namespace_depth(int dir)
{
    pid_t ids[PID_LEVELS];
    const size_t levels = proc_namespace_ids(dir, "status", "NStgid", ids);

    return levels ? levels - 1 : 0;
}

static bool has_only_ids(int dir, const char *key, unsigned id)
{
    AUTO_FREE char *ids = proc_field(dir, "status", key);
    AUTO_FREE char *expected = xasprintf("%1$u\t%1$u\t%1$u\t%1$u", id);

    return ids && !strcmp(ids, expected);
}

static bool has_no_narrower_label(int dir)
{
    AUTO_FREE char *label = proc_read(dir, "attr/current", NULL);
    AUTO_FREE char *own = proc_read(AT_FDCWD, "/proc/self/attr/current", NULL);

    /* That is AppArmor's word. Many labels that confine a process only begin with it. */
    return !strcmp(label ?: "", own ?: "") || !strcmp(label ?: "", "unconfined\n");
}

/* Looks for a seccomp filter or Landlock. Landlock does not show in /proc, but without
 * CAP_SYS_ADMIN it needs no_new_privs, which does. We compare with process 1, not with ourselves: a
 * container confines all its processes alike, and systemd gives the daemon a sandbox of its own. */
static bool is_unfiltered(int dir)
{
    static const char *const keys[] = {"NoNewPrivs", "Seccomp_filters"};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (proc_number(dir, "status", keys[i], 0) >
            proc_number(AT_FDCWD, "/proc/1/status", keys[i], 0))
            return false;
    return true;
}

static void examine_process(int dir, struct peer *peer)
{
    AUTO_FREE char *effective = proc_field(dir, "status", "CapEff");
    const bool has_our_users = inode_of(dir, "ns/user") == inode_of(AT_FDCWD, "/proc/self/ns/user");

    peer->capabilities = has_our_users && effective ? strtoull(effective, NULL, 16) : 0;
    peer->pid_namespace = inode_of(dir, "ns/pid");
    peer->pid_depth = pid_namespace_depth(dir);
    peer->looks_unconfined =
        has_our_users && peer->pid_namespace == inode_of(AT_FDCWD, "/proc/self/ns/pid") &&
        has_only_ids(dir, "Uid", peer->user) && has_only_ids(dir, "Gid", peer->group) &&
        is_unfiltered(dir) && has_no_narrower_label(dir);
}

/* The process that connected may have exited, and its pid may now belong to a process with more
 * rights. A pidfd from the socket rules that out. */
static void examine_shared_client(int socket, struct peer *peer)
{
    AUTO_CLOSE int pidfd = -1, dir = -1;
    struct peer seen = *peer;

    const bool is_certain =
        !getsockopt(socket, SOL_SOCKET, PEER_PIDFD, &pidfd, &(socklen_t){sizeof pidfd});
    if (!is_certain && errno == ENOPROTOOPT)
        pidfd = pidfd_open(peer->pid, 0);
    error_free(proc_open(peer->pid, &dir));
    if (dir < 0)
        return;
    examine_process(dir, &seen);
    seen.is_unconfined = seen.looks_unconfined && (is_certain || peer->user == geteuid());
    if (pidfd_pid(pidfd) == peer->pid)
        *peer = seen;
}

bool peer_examine(int socket, bool is_private, struct peer *peer)
{
    const uint64_t own = own_capabilities();
    const uint64_t needed = own & (CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_SYS_ADMIN));
    struct ucred credentials;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof credentials}))
        return false;
    *peer =
        (struct peer){.pid = credentials.pid, .user = credentials.uid, .group = credentials.gid};
    if (is_private) {
        peer->capabilities = own;
        peer->is_unconfined = peer->looks_unconfined = true;
    } else {
        examine_shared_client(socket, peer);
    }
    if (peer->user != geteuid())
        peer->capabilities = 0;
    peer->is_admin =
        peer->user == geteuid() && peer->is_unconfined && !(needed & ~peer->capabilities);
    peer->is_guarded =
        peer->user != geteuid() || (needed & ~peer->capabilities & CAPABILITY(CAP_SYS_PTRACE));
    return true;
}

static bool change_user(int socket, const struct peer *peer)
{
    AUTO_FREE gid_t *groups = xcalloc(NGROUPS_MAX, sizeof *groups);
    socklen_t size = NGROUPS_MAX * sizeof *groups;

    return !getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) &&
           !setgroups(size / sizeof *groups, groups) &&
           !setresgid(peer->group, peer->group, peer->group) &&
           !setresuid(peer->user, peer->user, peer->user);
}

bool peer_become(int socket, const struct peer *peer)
{
    if (peer->is_admin)
        return true;
    /* The worker runs as the client's user but outside its sandbox, so the client must not be able
     * to trace it. A change of user resets that flag, so it is set twice. */
    return !prctl(PR_SET_DUMPABLE, 0) && (peer->user == geteuid() || change_user(socket, peer)) &&
           keep_capabilities(peer->capabilities) && !prctl(PR_SET_DUMPABLE, 0);
}

bool peer_may_manage(const struct peer *viewer, const struct peer *owner)
{
    if (viewer->is_admin || viewer == owner)
        return true;
    if (viewer->user != owner->user || (owner->capabilities & ~viewer->capabilities))
        return false;
    return viewer->looks_unconfined || (!owner->looks_unconfined && viewer->pid_namespace &&
                                        viewer->pid_namespace == owner->pid_namespace);
}
