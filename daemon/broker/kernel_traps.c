/* Holds a breakpoint on an unused kernel address on each CPU. The kernel copies user memory with
 * instructions that a user's slot matches, but Linux allows debug exceptions in kernel mode
 * (MDSCR_EL1.KDE) only while the CPU has a slot on the kernel. */
#include "daemon/broker/kernel_traps.h"

#include <errno.h>
#include <string.h>

#include "daemon/broker/lock.h"
#include "daemon/broker/perf.h"

/* The last page is never mapped, since its addresses stand for error numbers. */
#define UNUSED_ADDRESS UINT64_C(0xfffffffffffff000)

struct kernel_traps {
    pthread_mutex_t lock;
    size_t holders;
    UT_array *events; /* one for each CPU, while there are holders; -1 for those that are offline */
};

struct kernel_traps *kernel_traps_new(void)
{
    struct kernel_traps *traps = NEW(struct kernel_traps);

    pthread_mutex_init(&traps->lock, NULL);
    return traps;
}

void kernel_traps_free(struct kernel_traps *traps)
{
    free(traps);
}

static bool open_breakpoint(int cpu, int *event)
{
    struct perf_event_attr attributes =
        perf_slot(&(struct slot_range){UNUSED_ADDRESS, 0}, ACCESS_EXECUTE);

    attributes.disabled = attributes.exclude_kernel = attributes.remove_on_exec = false;
    *event = perf_open(&attributes, -1, cpu);
    return *event >= 0 || errno == ENODEV;
}

struct error *kernel_traps_hold(struct kernel_traps *traps)
{
    HOLD(&traps->lock);

    if (!traps->holders) {
        AUTO(perf_close_all) UT_array *events = ARRAY_NEW(int);

        for (int cpu = 0, event; cpu < perf_cpu_count(); cpu++) {
            if (!open_breakpoint(cpu, &event))
                return error_new(ERROR_UNSUPPORTED,
                                 "seeing the kernel's accesses takes a hardware breakpoint on "
                                 "every CPU, and CPU %d gives none (%s)",
                                 cpu, strerror(errno));
            array_push(events, &event);
        }
        traps->events = TAKE(events);
    }
    traps->holders++;
    return NULL;
}

void kernel_traps_release(struct kernel_traps *traps)
{
    HOLD(&traps->lock);

    if (!--traps->holders)
        perf_close_all(TAKE(traps->events));
}

bool kernel_traps_arm_cpu(struct kernel_traps *traps, int cpu)
{
    HOLD(&traps->lock);
    int *event = traps->events ? utarray_eltptr(traps->events, (unsigned)cpu) : NULL;

    if (!event)
        return true;
    cleanup_close(event);
    return open_breakpoint(cpu, event);
}
