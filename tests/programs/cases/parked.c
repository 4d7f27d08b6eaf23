/* Two threads wait in known functions while main is in ready(). */
#include <pthread.h>
#include <unistd.h>

#include "case.h"

static pthread_barrier_t all_parked;

static DISTINCT void park(void)
{
    pthread_barrier_wait(&all_parked);
    /* Before a call that cannot return, clang 14 for RISC-V does not save the return address. */
    while (pause() < 0)
        continue;
}

static DISTINCT void *worker(void *unused)
{
    park();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    pthread_barrier_init(&all_parked, NULL, 3);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_barrier_wait(&all_parked);
    ready(argc, argv);
    return 0;
}
