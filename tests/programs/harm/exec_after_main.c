/* The main thread exits first. The other writes `watched`, and starts this program again, which
 * writes it once more. */
#include <pthread.h>
#include <unistd.h>

#include "../cases/case.h"

volatile long watched;
static pthread_t first;

static void *run(void *arguments)
{
    char **argv = arguments;

    pthread_join(first, NULL);
    ready(2, argv);
    watched = 1;
    execl(argv[0], argv[0], NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc == 1) {
        watched = 2;
        return 0;
    }
    first = pthread_self();
    pthread_create(&thread, NULL, run, argv);
    pthread_exit(NULL);
}
