/* Writes `watched`, stops being dumpable, and has a new thread and a child write it. */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

volatile long watched;

DISTINCT void *write_once(void *result)
{
    watched++;
    return result;
}

int main(void)
{
    pthread_t thread;
    int status;

    watched++;
    CHECK(!prctl(PR_SET_DUMPABLE, 0));
    CHECK(!pthread_create(&thread, NULL, write_once, NULL) && !pthread_join(thread, NULL));
    watched++;
    if (!fork())
        _exit(write_once(NULL) != NULL);
    CHECK(wait(&status) > 0 && status == 0);
    return 0;
}
