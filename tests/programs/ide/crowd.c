/* Threads that keep running through the function that one of them is stepped through. */
#include <pthread.h>
#include <unistd.h>

static volatile long total;

static void count(int by)
{
    total += by; /* counts */
}

static void *follow(void *unused)
{
    while (!usleep(200))
        count(1);
    return unused;
}

int main(void)
{
    pthread_t thread;

    for (int i = 0; i < 3; i++)
        pthread_create(&thread, NULL, follow, NULL);
    for (int round = 0; round < 100; round++) {
        count(round); /* leads */
        usleep(1000);
    }
    return 0;
}
