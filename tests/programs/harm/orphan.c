/* The main thread exits first. The other writes `watched`, and then becomes another program. */
#include <pthread.h>
#include <unistd.h>

#include "../cases/case.h"

volatile long watched;
static pthread_t first;
static int count;
static char **words;

static void *run(void *unused)
{
    pthread_join(first, NULL);
    ready(count, words);
    watched = 1;
    execlp("sh", "sh", "-c", "exit 7", NULL);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    first = pthread_self();
    count = argc;
    words = argv;
    pthread_create(&thread, NULL, run, NULL);
    pthread_exit(NULL);
}
