/* A worker thread writes its result at an index that counts from 1. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

enum { WORKERS = 3 };

struct {
    long results[WORKERS];
    FILE *log;
} shared;

static void *work(void *argument)
{
    const intptr_t number = (intptr_t)argument;

    shared.results[number] = number * 111; /* GUILTY */
    return NULL;
}

int main(void)
{
    pthread_t threads[WORKERS];

    shared.log = stdout;
    for (intptr_t i = 0; i < WORKERS; i++)
        pthread_create(&threads[i], NULL, work, (void *)(i + 1));
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    fprintf(shared.log, "%ld\n", shared.results[1]);
    return 0;
}
