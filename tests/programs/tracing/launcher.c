/* launcher PROGRAM...: writes `watched`, and runs the program in a child. Alone, it prints its
 * effective user id and the variable WORD; with "traced", its child asks to be traced by it. */
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

volatile long watched;

int main(int argc, char **argv)
{
    int status;

    if (argc == 1)
        return printf("user %d, %s\n", geteuid(), getenv("WORD")) < 0;
    watched++;
    if (!fork())
        _exit(strcmp(argv[1], "traced") ? execv(argv[1], argv + 1)
                                        : ptrace(PTRACE_TRACEME, 0, 0, 0));
    CHECK(wait(&status) > 0 && status == 0);
    watched++;
    return 0;
}
