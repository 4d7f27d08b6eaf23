/* Calls a null pointer in a signal handler, while a second thread waits. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))

static void (*volatile nothing)(void);
static volatile int is_spinning;

FUNCTION void *bystander(void *argument)
{
    for (;;)
        is_spinning = 1;
    return argument;
}

FUNCTION void handler(int number)
{
    nothing();
    is_spinning = number;
}

FUNCTION void provoke(void)
{
    raise(SIGUSR1);
    is_spinning = 0;
}

int main(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, bystander, NULL);
    while (!is_spinning)
        usleep(1000);
    signal(SIGUSR1, handler);
    provoke();
    return is_spinning;
}
