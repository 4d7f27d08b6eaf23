/* Exits straight after ready(), while many of its threads are still asleep. */
#include <pthread.h>
#include <unistd.h>

#include "../cases/case.h"

enum { THREADS = 200, STACK_SIZE = 256 << 10 };

static void *idle(void *result)
{
    pause();
    return result;
}

int main(int argc, char **argv)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&thread, &attributes, idle, NULL);
    ready(argc, argv);
    _exit(7);
}
