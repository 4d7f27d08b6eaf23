/* Has the kernel read and write a variable, and children write it, once a line has come. A
 * second line ends the program. */
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cases/case.h"

union {
    volatile uint64_t number;
    char text[16];
} shared __attribute__((aligned(16)));

static int ends[2];

static DISTINCT void use_in_calls(void)
{
    const uint64_t five = 5;

    (void)!write(ends[1], &five, sizeof five);
    (void)!read(ends[0], shared.text, sizeof five);
    (void)!write(ends[1], shared.text, sizeof five);
    (void)!read(ends[0], shared.text, sizeof five);
    prctl(PR_SET_NAME, shared.text);
}

static DISTINCT int add_one(void *nothing)
{
    shared.number++;
    return nothing != NULL;
}

static int add_when_told(void *nothing)
{
    char byte;

    return read(ends[0], &byte, 1) == 1 && add_one(nothing);
}

static pid_t start_child(int (*run)(void *), int flags)
{
    static char stacks[4][1 << 16] __attribute__((aligned(16)));
    static int count;

    return clone(run, stacks[count++] + sizeof *stacks, flags | SIGCHLD, NULL);
}

static DISTINCT void use_in_children(pid_t early)
{
    (void)!write(ends[1], "", 1);
    waitpid(early, NULL, 0);
    waitpid(start_child(add_one, CLONE_VM | CLONE_VFORK), NULL, 0);
    waitpid(start_child(add_one, 0), NULL, 0);
    waitpid(start_child(add_one, CLONE_VM), NULL, 0);
    add_one(NULL);
}

int main(int argc, char **argv)
{
    const int has_children = argc > 1 && !strcmp(argv[1], "children");

    if (pipe(ends))
        return 1;
    shared.number = 0;

    const pid_t early = has_children ? start_child(add_when_told, CLONE_VM) : 0;
    printf("ready %p\n", (void *)&shared);
    fflush(stdout);
    getchar();
    if (has_children)
        use_in_children(early);
    else
        use_in_calls();
    puts("done");
    fflush(stdout);
    getchar();
    return 0;
}
