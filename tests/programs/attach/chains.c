/* chains COUNT: in each of COUNT chains, a thread creates the next one and exits. After
 * ready(), each thread adds one to `watched`, until each chain has made its WRITES. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "../cases/case.h"

enum { WRITES = 10 };

long watched;
static atomic_bool is_counting;
static pthread_attr_t detached;
static sem_t finished;

static void *link_of_chain(void *argument)
{
    uintptr_t written = (uintptr_t)argument;
    pthread_t next;

    if (is_counting) {
        __atomic_fetch_add(&watched, 1, __ATOMIC_SEQ_CST);
        written++;
    }
    if (written == WRITES) {
        sem_post(&finished);
        return NULL;
    }
    while (pthread_create(&next, &detached, link_of_chain, (void *)written))
        continue;
    return NULL;
}

int main(int argc, char **argv)
{
    const int chains = atoi(argv[1]);

    sem_init(&finished, 0, 0);
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    for (int i = 0; i < chains; i++)
        link_of_chain(NULL);
    ready(argc, argv);
    is_counting = true;
    for (int i = 0; i < chains; i++)
        sem_wait(&finished);
    return watched != chains * WRITES;
}
