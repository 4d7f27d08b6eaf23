/* For LD_PRELOAD. It stands in for a perf driver that accepts `precise_ip` and ignores it, as
 * arm64's does: each cache event becomes a CPU clock, whose samples are not exact. With REAL_DRIVER
 * it becomes a count of cycles instead, the only event that QEMU gives arm64's own driver. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

long syscall(long number, ...)
{
    long (*const real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list arguments;

    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);

    struct perf_event_attr *attributes = (struct perf_event_attr *)words[0];
    if (number == SYS_perf_event_open && words[0] != -1 && attributes->type == PERF_TYPE_HW_CACHE) {
#ifdef REAL_DRIVER
        attributes->type = PERF_TYPE_HARDWARE;
        attributes->config = PERF_COUNT_HW_CPU_CYCLES;
        attributes->sample_period *= 100;
#else
        attributes->type = PERF_TYPE_SOFTWARE;
        attributes->config = PERF_COUNT_SW_CPU_CLOCK;
        attributes->precise_ip = 0;
#endif
    }
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
