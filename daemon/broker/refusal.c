/* Tells apart a seccomp filter, lockdown, missing capabilities and a security module. */
#include "daemon/broker/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "daemon/broker/peer.h"

static bool has_capabilities(void)
{
    const uint64_t both = UINT64_C(1) << CAP_BPF | UINT64_C(1) << CAP_PERFMON;
    const uint64_t own = own_capabilities();

    return (own & UINT64_C(1) << CAP_SYS_ADMIN) || (own & both) == both;
}

bool is_privileged(void)
{
    return geteuid() == 0 || has_capabilities();
}

/* The kernel would reject these arguments as invalid, before it asks who the caller is. */
static bool is_filtered(long call)
{
    return prctl(PR_GET_SECCOMP) && syscall(call, -1L, 0L, -1L, -1L, -1L) < 0 && errno != EINVAL &&
           errno != E2BIG;
}

static bool file_contains(const char *path, const char *text)
{
    AUTO_FREE char *content = proc_read(AT_FDCWD, path, NULL);

    return content && strstr(content, text);
}

/* Only the first user namespace maps every id. A kernel without namespaces has no such file. */
static bool is_in_user_namespace(void)
{
    return !access("/proc/self/uid_map", F_OK) &&
           !file_contains("/proc/self/uid_map", " 4294967295");
}

const char *find_prohibition(long call, int cause)
{
    if (is_filtered(call))
        return "a seccomp filter forbids it";
    /* The file is missing where securityfs is not mounted. */
    if (call == SYS_bpf && (file_contains("/sys/kernel/security/lockdown", "[confidentiality]") ||
                            file_contains("/proc/cmdline", "lockdown=confidentiality")))
        return "the kernel's lockdown=confidentiality forbids it";
    if (cause != EPERM && cause != EACCES)
        return NULL;
    if (is_in_user_namespace())
        return "root of a user namespace may not use it";
    if (!has_capabilities())
        return "the daemon lacks CAP_SYS_ADMIN";
    /* The verifier rejects a program with EACCES too. */
    return call == SYS_bpf && cause == EACCES ? NULL : "a security module or a sysctl forbids it";
}
