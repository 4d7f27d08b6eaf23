/* Threads race to increment a counter, while the main thread starts children that end at once. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 3, TURNS = 1500 };

struct {
    long value;
} watched;
static int running = THREADS;

static void *increment(void *unused)
{
    for (int i = 0; i < TURNS; i++)
        __atomic_fetch_add(&watched.value, 1, __ATOMIC_SEQ_CST);
    __atomic_fetch_sub(&running, 1, __ATOMIC_SEQ_CST);
    return unused;
}

int main(void)
{
    for (int i = 0; i < THREADS; i++)
        pthread_create(&(pthread_t){0}, NULL, increment, NULL);
    while (__atomic_load_n(&running, __ATOMIC_SEQ_CST)) {
        const pid_t child = fork();

        if (!child)
            _exit(0);
        waitpid(child, NULL, 0);
    }
    return 0;
}
