/* Writes once on each CPU in turn, for as many rounds as it is told, or until its input ends. */
#include <poll.h>
#include <sched.h>

#include "case.h"

volatile long turns;

static DISTINCT void take_turn(void)
{
    turns++;
}

int main(int argc, char **argv)
{
    const long rounds = atol(argv[1]);

    ready(argc, argv);
    for (long i = 0; rounds ? i < rounds : !poll(&(struct pollfd){0, POLLIN, 0}, 1, 0); i++) {
        cpu_set_t cpus = {0};

        CPU_SET(i % 2, &cpus);
        sched_setaffinity(0, sizeof cpus, &cpus);
        take_turn();
    }
    return 0;
}
