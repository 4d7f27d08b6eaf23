/* Has many threads, and calls exec as soon as the first of them is traced. The new program prints
 * `done`. */
#include <pthread.h>

#include "check.h"

enum { THREADS = 500 };

volatile long watched;
static _Atomic pid_t first;

static void *idle(void *unused)
{
    if (!first)
        first = gettid();
    pause();
    return unused;
}

static int is_traced(const char *name)
{
    FILE *status = fopen(name, "r");
    int tracer = 0;

    CHECK(status);
    for (char line[256]; fgets(line, sizeof line, status);)
        sscanf(line, "TracerPid: %d", &tracer);
    fclose(status);
    return tracer;
}

int main(void)
{
    char name[64];

    for (int i = 0; i < THREADS; i++) {
        CHECK(!pthread_create(&(pthread_t){0}, NULL, idle, NULL));
        while (!first)
            continue;
    }
    snprintf(name, sizeof name, "/proc/self/task/%d/status", first);
    puts("ready");
    fflush(stdout);
    /* Polls, because /proc sends no event. */
    while (!is_traced(name))
        continue;
    return execlp("echo", "echo", "done", NULL);
}
