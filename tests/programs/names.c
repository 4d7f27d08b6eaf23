/* Defines a name of each kind, prints their addresses, and waits inside an inlined call. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

int *other_limit(void);

long counter[3];
static volatile int limit;

static inline __attribute__((always_inline)) void inner(int n)
{
    char byte;

    if (n > 1)
        abort();
    counter[0] += read(0, &byte, 1); /* WAITS */
    limit += n;
}

__attribute__((noinline)) void middle(int n)
{
    inner(n); /* CALLS INNER */
    counter[1]++;
}

/* BETWEEN FUNCTIONS */

__attribute__((noinline)) void outer(int n)
{
    /* NO CODE */
    middle(n); /* CALLS MIDDLE */
    inner(n + limit);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    printf("counter=%p limit=%p other_limit=%p optind=%p environ=%p middle=%p strlen=%p\n", counter,
           &limit, other_limit(), &optind, &environ, middle, strlen);
    fflush(stdout);
    outer(argv ? argc : 0);
    return 0;
}
