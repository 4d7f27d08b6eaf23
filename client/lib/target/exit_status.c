/* Reads an ended process's status: from /proc while it is a zombie and, since Linux 6.15, from its
 * pidfd after its parent has reaped it. */
#include "client/lib/target/exit_status.h"

#include <sys/ioctl.h>

enum { STAT_EXIT_CODE = 52, INFO_HAS_EXIT = 1 << 3 };

/* The first version of the kernel's struct pidfd_info, which Debian 12's headers lack. */
struct exit_info {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t status;
};

#define GET_EXIT_INFO _IOWR(0xff, 11, struct exit_info)

int process_read_status(const struct process *process)
{
    struct exit_info info = {.mask = INFO_HAS_EXIT};
    /* The field also reads as 0 if we are not allowed to see it, so 0 proves nothing. */
    const int status = (int)proc_stat(process->dir, 0, STAT_EXIT_CODE);

    if (status)
        return status;
    return !ioctl(process->pidfd, GET_EXIT_INFO, &info) && (info.mask & INFO_HAS_EXIT) ? info.status
                                                                                       : -1;
}
