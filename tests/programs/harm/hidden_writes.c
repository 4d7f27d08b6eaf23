/* Changes `counter` as fast as it can for two or three seconds, with no system call. Under a watch,
 * nearly all of that time passes between a write and the handling of its trap. */
#include <time.h>

volatile long counter;

int main(void)
{
    for (const time_t end = time(NULL) + 3; time(NULL) < end;)
        counter++;
    return 0;
}
