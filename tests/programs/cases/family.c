/* A parent writes, its child writes before and after exec, and the parent writes again. */
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

volatile long generation;

int main(int argc, char **argv)
{
    int status;

    if (argc > 1 && !strcmp(argv[1], "again")) {
        generation = 3;
        return 0;
    }
    if (argc > 1 && !strcmp(argv[1], "vfork")) {
        if (!vfork()) {     // NOLINT: the shared memory is the point
            generation = 5; // NOLINT
            _exit(0);
        }
        generation = 6;
        return 0;
    }
    ready(argc, argv);
    generation = 1;
    if (!fork()) {
        generation = 2;
        execl(argv[0], argv[0], "again", NULL);
        _exit(9);
    }
    wait(&status);
    generation = 4;
    return status != 0;
}
