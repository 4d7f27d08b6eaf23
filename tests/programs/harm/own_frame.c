/* Raises a signal twice on an alternate stack, with 0 and then 2 in r15. Each time the handler adds
 * 1 to the copy in its frame, which is at `saved`. */
#include <signal.h>
#include <ucontext.h>

#include "../cases/case.h"

volatile greg_t *saved;
static char stack[64 << 10];

static void add_one(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    saved = &((ucontext_t *)context)->uc_mcontext.gregs[REG_R15];
    ++*saved;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

static DISTINCT void trap_with(long value)
{
    __asm__ volatile("mov %0, %%r15; ud2" : : "r"(value) : "r15", "memory");
}

int main(int argc, char **argv)
{
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGILL,
              &(struct sigaction){.sa_sigaction = add_one, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    trap_with(0);
    ready(argc, argv);
    trap_with(2);
    return 0;
}
