/* The program that the manual's commands call `server`. With the argument `forever` it is the one
 * that they attach to. */
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../cases/case.h"

struct config {
    long generation, limit;
} cfg = {.limit = 10};

struct conn {
    int refs;
    struct {
        int port;
    } peer;
} first, *conn = &first;

struct {
    long slot[512];
} big __attribute__((aligned(4096)));

static DISTINCT void wreck(long n)
{
    cfg.limit = n - 1;
}

static DISTINCT void stray(long i)
{
    big.slot[i] = 0xbad;
}

static DISTINCT void *resize(void *buffer, size_t size)
{
    return realloc(buffer, size);
}

static DISTINCT void reload(long round)
{
    wreck(-round);
    conn->peer.port = 0;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    const int forever = argc > 1 && !strcmp(argv[1], "forever");
    pthread_t thread;

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_create(&thread, NULL, idle, NULL);
    if (forever)
        dprintf(STDOUT_FILENO, "%p\n", (void *)&cfg.limit);
    for (long round = 0; forever || round < 2; round++) {
        reload(round);
        stray(300);
        free(resize(malloc(1), 8192));
        usleep(100000);
    }
    return 0;
}
