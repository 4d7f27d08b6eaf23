/* Another thread writes the main thread's `own` twice, through a pointer. The main thread makes a
 * system call after the first write, but none between the second and its own. */
#include <pthread.h>
#include <unistd.h>

#include "../cases/case.h"

enum { PAUSE_US = 300000 };

__thread volatile long own;
static volatile int is_first_due, is_second_due;

static void *write_twice(void *copy)
{
    while (!is_first_due)
        continue;
    *(volatile long *)copy = 50;
    while (!is_second_due)
        continue;
    *(volatile long *)copy = 100;
    pause();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    ready(argc, argv);
    pthread_create(&thread, NULL, write_twice, (void *)&own);
    usleep(1000);
    is_first_due = 1;
    while (own != 50)
        usleep(1000);
    usleep(PAUSE_US);
    own++;
    is_second_due = 1;
    while (own != 100)
        continue;
    own++;
    _exit(0);
}
