/* Exits with 0 if this user may open a perf event on its own process. */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    const struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                          .size = sizeof event,
                                          .config = PERF_COUNT_SW_CPU_CLOCK,
                                          .exclude_kernel = 1};

    return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0;
}
