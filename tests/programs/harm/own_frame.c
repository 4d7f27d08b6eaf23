/* Raises a signal twice on an alternate stack, with 0 and then 2 in r15. Each time the handler adds
 * 1 to the copy in its frame, which is at `saved`. The second time, another thread takes a signal
 * just before that, and neither makes a system call in between. */
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include "../cases/case.h"

volatile greg_t *saved;
static char stack[64 << 10];
static volatile int has_rival, is_rival_due, has_rival_trapped;

static void spin(int signal)
{
    for (has_rival_trapped = signal;;)
        continue;
}

static void *trap_when_due(void *unused)
{
    for (has_rival = 1; !is_rival_due;)
        continue;
    *(volatile int *)unused = 0;
    return NULL;
}

static void add_one(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    saved = &((ucontext_t *)context)->uc_mcontext.gregs[REG_R15];
    for (is_rival_due = has_rival; has_rival && !has_rival_trapped;)
        continue;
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
    signal(SIGSEGV, spin);
    for (pthread_create(&(pthread_t){0}, NULL, trap_when_due, NULL); !has_rival;)
        continue;
    ready(argc, argv);
    trap_with(2);
    _exit(0);
}
