/* Writes `watched`, stops being dumpable, and has a new thread write it. */
#include <pthread.h>
#include <sys/prctl.h>

#include "check.h"

volatile long watched;

static void *write_once(void *result)
{
    watched++;
    return result;
}

int main(void)
{
    pthread_t thread;

    watched++;
    CHECK(!prctl(PR_SET_DUMPABLE, 0));
    CHECK(!pthread_create(&thread, NULL, write_once, NULL) && !pthread_join(thread, NULL));
    watched++;
    return 0;
}
