/* Reads the clock into `now` while other threads spin, and writes `watched` after each time. */
#include <pthread.h>
#include <time.h>

#include "check.h"

enum { SPINNERS = 15, READINGS = 3 };

volatile long watched;
struct timespec now;
static volatile int is_done;

static void *spin(void *result)
{
    while (!is_done)
        continue;
    return result;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    for (int i = 0; i < SPINNERS; i++)
        CHECK(!pthread_create(&thread, NULL, spin, NULL));
    ready(argc, argv);
    for (int i = 0; i < READINGS; i++) {
        CHECK(!clock_gettime(CLOCK_MONOTONIC, &now));
        watched++;
    }
    is_done = 1;
    return 0;
}
