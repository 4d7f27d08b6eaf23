/* Changes `counter` as fast as it can for two or three seconds, with no system call. A string
 * instruction traps after each byte, so under a watch the variable nearly always differs from the
 * value that its last whole write left, whenever the daemon looks at it. */
#include <stddef.h>
#include <time.h>

volatile long counter;

int main(void)
{
    for (const time_t end = time(NULL) + 3; time(NULL) < end;) {
        volatile long *place = &counter;
        size_t size = sizeof counter;

        __asm__ volatile("rep stosb" : "+D"(place), "+c"(size) : "a"(~counter & 0x7f) : "memory");
    }
    return 0;
}
