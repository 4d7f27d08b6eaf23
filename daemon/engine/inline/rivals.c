/* Has another worker withdraw its patches, so that this one can watch or trace the process. The two
 * may belong to different daemons, so the request goes through the process's own memory. */
#include "arch/x86/inline/layout.h"
#include "base/clock.h"
#include "daemon/engine/inline.h"

#define WITHDRAWAL_PATIENCE (2 * SECOND)
#define DETACH_PATIENCE (100 * MILLISECOND)

enum { CHECK_MICROSECONDS = 1000 };

static void find_requests(const struct mapping *mapping, void *address)
{
    if (mapping->shared && mapping->offset == offsetof(struct inline_file, shared) &&
        is_inline_file(mapping))
        *(uint64_t *)address = mapping->start + offsetof(struct inline_shared, requests);
}

static bool is_traced(const struct target *target)
{
    return proc_number(target->dir, "status", "TracerPid", 0);
}

void inline_displace_rival(const struct target *target)
{
    uint64_t address = 0;
    uint8_t requests;

    if (target->pid == WHOLE_MACHINE || target->tracee || !is_traced(target) ||
        !proc_mappings(target->dir, find_requests, &address) || !address)
        return;
    for (const uint64_t end = clock_now() + WITHDRAWAL_PATIENCE;
         clock_now() < end && pread(target->mem, &requests, 1, (off_t)address) == 1 &&
         pwrite(target->mem, &(uint8_t){requests | REQUEST_RIVAL}, 1, (off_t)address) == 1;)
        usleep(CHECK_MICROSECONDS);
    for (const uint64_t end = clock_now() + DETACH_PATIENCE;
         clock_now() < end && is_traced(target);)
        usleep(CHECK_MICROSECONDS);
}
