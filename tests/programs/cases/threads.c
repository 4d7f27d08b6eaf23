/* One write each by main, a thread from before arming, its child, and a later thread. */
#include <pthread.h>
#include <semaphore.h>

#include "case.h"

volatile long shared;
static sem_t turn;

static void run_to_end(void *(*body)(void *))
{
    pthread_t thread;

    pthread_create(&thread, NULL, body, NULL);
    pthread_join(thread, NULL);
}

static DISTINCT void write_as(const char *name, long value)
{
    pthread_setname_np(pthread_self(), name);
    shared = value;
}

static DISTINCT void *grandchild(void *unused)
{
    write_as("grandchild", 3);
    return unused;
}

static DISTINCT void *elder(void *unused)
{
    while (sem_wait(&turn))
        continue;
    write_as("elder", 2);
    run_to_end(grandchild);
    return unused;
}

static DISTINCT void *latecomer(void *unused)
{
    write_as("late \"\xff\033", 4);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    sem_init(&turn, 0, 0);
    pthread_create(&thread, NULL, elder, NULL);
    ready(argc, argv);
    write_as("main", 1);
    sem_post(&turn);
    pthread_join(thread, NULL);
    run_to_end(latecomer);
    return shared != 4;
}
