/* Threads with much thread-local storage write `counter`, one after the other. */
#include <pthread.h>
#include <unistd.h>

volatile long counter;
__thread volatile char room[32 << 10];

static void *work(void *unused)
{
    room[0] = 1;
    counter++;
    return unused;
}

int main(void)
{
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        char line;

        if (i && read(STDIN_FILENO, &line, 1) != 1)
            return 1;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
