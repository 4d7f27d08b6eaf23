/* Examines the files that a traced thread has open. */
#include "daemon/tracee/thread/descriptor.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "base/pidfd.h"
#include "daemon/tracee/thread/tracee.h"

/* The file's server is not asked. It may be dead, or be a thread that waits for us. */
struct file_status descriptor_status(const struct thread *thread, int fd)
{
    AUTO_FREE char *link = xasprintf("task/%d/fd/%d", thread->tid, fd);
    struct statx file;

    if (statx(thread->tracee->dir, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file))
        return (struct file_status){0};
    return (struct file_status){file.stx_mode & S_IFMT,
                                makedev(file.stx_rdev_major, file.stx_rdev_minor),
                                {makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino}};
}

bool descriptor_has_protocol(const struct thread *thread, int fd, const char *word)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", thread->tid, fd);
    char protocol[32] = "";

    getxattr(link, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, word);
}

/* A main thread that has exited has no descriptors. Another thread has a pidfd since Linux 6.9. */
int descriptor_copy(const struct thread *thread, int fd)
{
    enum { OF_THREAD = O_EXCL }; /* PIDFD_THREAD */
    AUTO_CLOSE int owner = pidfd_open(thread->tid, OF_THREAD);

    if (owner < 0)
        owner = pidfd_open(thread->tracee->pid, 0);
    return pidfd_getfd(owner, fd, 0);
}

int descriptor_copy_socket(const struct thread *thread, int fd, mode_t type)
{
    return type == S_IFSOCK ? descriptor_copy(thread, fd) : -1;
}
