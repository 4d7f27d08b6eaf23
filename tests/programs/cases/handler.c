/* A signal handler on an alternate stack makes the write. */
#include <signal.h>

#include "case.h"

volatile long caught;
static char alternate[1 << 16];

static DISTINCT void on_alarm(int signal)
{
    caught = signal;
}

static DISTINCT void interrupted(void)
{
    raise(SIGALRM);
}

int main(int argc, char **argv)
{
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_ONSTACK}, NULL);
    ready(argc, argv);
    interrupted();
    return caught != SIGALRM;
}
