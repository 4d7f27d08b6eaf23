/* A counter is incremented 50 million times. Once, a memset runs past its array and clears it. */
#include <stdio.h>
#include <string.h>

struct {
    char recent[32];
    volatile long requests;
} stats;

static __attribute__((noinline)) void forget_recent(size_t size)
{
    memset(stats.recent, 0, size);
}

int main(void)
{
    for (long i = 1; i <= 50000000; i++) {
        stats.requests++;
        if (i % 10000000 == 0)
            forget_recent(i == 30000000 ? sizeof stats : sizeof stats.recent);
    }
    printf("%ld requests\n", stats.requests);
    return 0;
}
