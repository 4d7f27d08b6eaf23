/* Two ways for a watch to end: longjmp leaves a frame and another frame takes its place, or a child
 * crashes. */
#include <setjmp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

volatile int step;
static jmp_buf way_out;

APART void leave(void)
{
    volatile int local = 1;

    (void)local;
    longjmp(way_out, 1);
}

APART void take_its_place(void)
{
    volatile int others[32];

    for (int i = 0; i < 32; i++)
        others[i] = 99;
    (void)others[0];
}

int main(int argc, char **argv)
{
    (void)argv;
    if (!setjmp(way_out))
        leave();
    take_its_place();
    if (argc > 1 && !fork()) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        step = 1;
        step = 2;
        abort();
    }
    wait(NULL);
    step = 3;
    step = 4;
    return 0;
}
