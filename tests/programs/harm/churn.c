/* Threads are made and end all the time. After ready(), the next WRITES of them write `watched`. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "../cases/case.h"

enum { CHAINS = 4, WRITES = 200 };

long watched[4];
static atomic_long tickets = WRITES;
static pthread_attr_t detached;
static sem_t written;

static void *relay(void *unused)
{
    pthread_t next;

    if (tickets < WRITES && atomic_fetch_add(&tickets, 1) < WRITES) {
        __atomic_fetch_add(&watched[0], 1, __ATOMIC_SEQ_CST);
        sem_post(&written);
    }
    while (pthread_create(&next, &detached, relay, NULL))
        continue;
    return unused;
}

int main(int argc, char **argv)
{
    sem_init(&written, 0, 0);
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    for (int i = 0; i < CHAINS; i++)
        relay(NULL);
    ready(argc, argv);
    tickets = 0;
    for (int i = 0; i < WRITES; i++)
        sem_wait(&written);
    return 0;
}
