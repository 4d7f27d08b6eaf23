/* Changes `counter` as fast as it can for two or three seconds, with no system call. Under a watch,
 * much of that time passes between a write and the handling of its trap. It takes the last CPU if
 * it may, so that it goes on running while the daemon looks at it from another. */
#include <sched.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

volatile long counter;

int main(void)
{
    cpu_set_t last = {0};

    CPU_SET(sysconf(_SC_NPROCESSORS_ONLN) - 1, &last);
    sched_setaffinity(0, sizeof last, &last);
    setpriority(PRIO_PROCESS, 0, -20);
    for (const time_t end = time(NULL) + 3; time(NULL) < end;)
        counter++;
    return 0;
}
