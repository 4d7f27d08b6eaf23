/* Starts threads until process ids have wrapped round. It then goes on in a child, which has a
 * lower id and waits for its input. */
#include <pthread.h>
#include <unistd.h>

volatile long watched;
static pid_t latest;

static void *note_id(void *unused)
{
    latest = gettid();
    return unused;
}

int main(void)
{
    pid_t before;
    pthread_t thread;

    do {
        before = latest;
        if (pthread_create(&thread, NULL, note_id, NULL) || pthread_join(thread, NULL))
            return 1;
    } while (latest > before);
    return !fork() && read(STDIN_FILENO, &(char){0}, 1) < 0;
}
