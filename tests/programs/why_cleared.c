/* For `debugdctl why`: one thread clears a pointer that the main thread keeps following. */
#include <pthread.h>
#include <stddef.h>
#include <unistd.h>

static volatile long value;
volatile long *volatile pointer = &value;

static void *clear(void *unused)
{
    usleep(1000);
    pointer = NULL; /* guilty cleared */
    pause();
    return unused;
}

int main(void)
{
    pthread_create(&(pthread_t){0}, NULL, clear, NULL);
    while (!*pointer)
        continue;
}
