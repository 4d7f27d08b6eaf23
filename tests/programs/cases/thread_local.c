/* Three threads each write their own copy. */
#include <pthread.h>

#include "case.h"

__thread volatile long own;
static pthread_barrier_t both_alive;

static DISTINCT void *set_own(void *value)
{
    own = (long)value;
    return NULL;
}

static void *worker(void *value)
{
    pthread_barrier_wait(&both_alive);
    return set_own(value);
}

int main(int argc, char **argv)
{
    pthread_t first, second;

    pthread_barrier_init(&both_alive, NULL, 2);
    ready(argc, argv);
    set_own((void *)1);
    pthread_create(&first, NULL, worker, (void *)20);
    pthread_create(&second, NULL, worker, (void *)30);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    return own != 1;
}
