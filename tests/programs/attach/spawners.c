/* Threads keep starting programs until a line is read. Each then writes `watched` once. */
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "../cases/case.h"

enum { THREADS = 8 };

atomic_long watched;
static atomic_bool is_due;

static void *keep_spawning(void *program)
{
    for (pid_t child; !is_due; waitpid(child, NULL, 0))
        if (posix_spawn(&child, program, NULL, NULL, (char *[]){program, NULL}, NULL))
            abort();
    watched++;
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];

    if (argc == 1)
        return 0;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, keep_spawning, argv[0]);
    ready(argc, argv);
    is_due = 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
