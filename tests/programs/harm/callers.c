/* Some threads add to `ticks`, 1,000 times in all, while others keep making system calls. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "../cases/case.h"

enum { PAIRS = 4, EACH = 250 };

atomic_long ticks;
static atomic_int writers = PAIRS;

static void *add(void *nothing)
{
    for (int i = 0; i < EACH; i++)
        ticks++;
    writers--;
    return nothing;
}

static void *call(void *nothing)
{
    while (writers)
        getppid();
    return nothing;
}

int main(int argc, char **argv)
{
    pthread_t threads[2 * PAIRS];

    ready(argc, argv);
    for (int i = 0; i < 2 * PAIRS; i++)
        pthread_create(&threads[i], NULL, i < PAIRS ? call : add, NULL);
    for (int i = 0; i < 2 * PAIRS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
