/* Opens and reads perf events, and explains why the kernel refuses one. */
#include "daemon/broker/perf.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "daemon/broker/refusal.h"
#include "daemon/ipc/broker_request.h"

int perf_open(const struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    struct perf_event_attr sized = *attributes;

    sized.size = sizeof sized;
    return (int)syscall(SYS_perf_event_open, &sized, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int perf_open_handle(pid_t tid)
{
    const struct perf_event_attr dummy = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = true};

    return perf_open(&dummy, tid, -1);
}

struct perf_event_attr perf_slot(const struct slot_range *range, enum access access)
{
    const uint32_t types[ACCESS_COUNT] = {
        [ACCESS_WRITE] = HW_BREAKPOINT_W,
        [ACCESS_READ] = HW_BREAKPOINT_RW, /* writes too, to keep the old value */
        [ACCESS_ANY] = HW_BREAKPOINT_RW,
        [ACCESS_EXECUTE] = HW_BREAKPOINT_X,
    };

    return (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = types[access],
        .bp_addr = range->address,
        .bp_len = range->size ?: sizeof(long),
        .sample_period = 1,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .remove_on_exec = true,
    };
}

struct error *perf_slot_error(void)
{
    const int cause = errno;
    AUTO_FREE char *paranoid = proc_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", NULL);
    const char *prohibition = is_privileged() ? find_prohibition(SYS_perf_event_open, cause) : NULL;

    if (prohibition)
        return error_new(ERROR_DENIED, "perf events are not allowed, because %s", prohibition);
    errno = cause;
    switch (cause) {
    case ENOSPC:
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
    case ENOENT:
    case ENODEV:
        return error_new(ERROR_UNSUPPORTED, "this kernel has no perf breakpoints");
    case EACCES:
    case EPERM:
        return error_new(ERROR_DENIED,
                         "perf events are not allowed (kernel.perf_event_paranoid "
                         "is %ld): run this with sudo",
                         paranoid ? strtol(paranoid, NULL, 10) : 0);
    case EINVAL:
        return error_new(ERROR_INVALID, "the kernel does not allow a slot at that address");
    case EMFILE:
        return error_new(ERROR_FAILED, OUT_OF_DESCRIPTORS);
    default:
        return error_errno("perf refuses the slot");
    }
}

uint64_t perf_count(int event)
{
    uint64_t count;

    return read(event, &count, sizeof count) == sizeof count ? count : 0;
}

void perf_close_all(UT_array *events)
{
    if (!events)
        return;
    ARRAY_FOREACH (const int, event, events)
        cleanup_close(event);
    array_free(events);
}

int perf_cpu_count(void)
{
    return libbpf_num_possible_cpus();
}

bool perf_cpu_is_online(int cpu)
{
    const struct perf_event_attr dummy = {.type = PERF_TYPE_SOFTWARE,
                                          .config = PERF_COUNT_SW_DUMMY};
    AUTO_CLOSE const int event = perf_open(&dummy, -1, cpu);

    return event >= 0 || errno != ENODEV;
}
