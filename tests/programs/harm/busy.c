/* Two threads call tick(), which writes `watched`, until standard input ends. Each line is answered
 * once both have made progress. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "../cases/case.h"

volatile long watched, spare[4];
static atomic_long rounds[2];

DISTINCT void tick(long round)
{
    watched = round;
}

static void *run(void *counter)
{
    for (atomic_long *round = counter;; ++*round) {
        tick(*round);
        if (*round % 16 == 0)
            usleep(100);
    }
    return NULL;
}

int main(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, run, &rounds[0]);
    pthread_create(&thread, NULL, run, &rounds[1]);
    do {
        for (int i = 0; i < 2; i++)
            for (const long start = rounds[i]; rounds[i] < start + 2;)
                usleep(100);
        puts("ready");
        fflush(stdout);
    } while (getchar() != EOF);
    return 0;
}
