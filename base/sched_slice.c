/* Sets the scheduler's time slice. This has a file of its own because the kernel's header clashes
 * with <sched.h>. */
#include "base/sched_slice.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_SLICE_NS = 100000000 };

void sched_slice_set_long(bool is_long)
{
    struct sched_attr attributes = {0};

    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) ||
        attributes.sched_policy != SCHED_NORMAL)
        return;
    attributes.sched_runtime = is_long ? LONGEST_SLICE_NS : 0;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}
