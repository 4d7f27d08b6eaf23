/* Puts itself in the background, waits until it is an orphan, and then forks a child that writes
 * `watched` and runs the program again. That writes it too. */
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

volatile long watched;

int main(int argc, char **argv)
{
    const pid_t first = getpid();

    if (argc > 1)
        return (watched = 3) != 3;
    if (fork())
        return 0;
    while (getppid() == first)
        usleep(1000);
    watched = 1;
    if (!fork()) {
        watched = 2;
        CHECK(!execl(argv[0], argv[0], "again", NULL));
    }
    return wait(NULL) < 0;
}
