/* A linker discards `unused`, whose lines and inlined calls then count from address 0 and run on
 * over the code that is kept. */
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define TEN(code) code code code code code code code code code code

volatile int sink;

static inline __attribute__((always_inline)) void only_in_unused(void)
{
    sink++;
    sink--;
}

void unused(void)
{
    TEN(TEN(TEN(only_in_unused();)))
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* FIRST */
    printf("main=%p\n", main);
    fflush(stdout);
    return getchar() == sink;
}
