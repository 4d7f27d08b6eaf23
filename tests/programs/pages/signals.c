/* Signals whose frames, or whose handlers, touch `arena`. It holds the alternate stack. */
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "scene.h"

struct {
    volatile long mark;
    volatile int caught, values[3];
    char stack[PAGE_MAX - 32] __attribute__((aligned(32)));
} arena PAGE_ALIGNED;

static sigjmp_buf escape;
static void *volatile fault_address;
static volatile int *volatile nowhere;

static void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    CHECK(!sigaltstack(&(stack_t){.ss_sp = arena.stack, .ss_size = sizeof arena.stack}, NULL));
    CHECK(!sigaction(signal,
                     &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
                     NULL));
}

static void note(int signal, siginfo_t *info, void *context)
{
    CHECK(info->si_signo == signal && context);
    arena.values[arena.caught++ % 3] = info->si_value.sival_int;
}

static void mask(int how, int signal)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, signal);
    pthread_sigmask(how, &set, NULL);
}

static int is_blocked(int signal)
{
    sigset_t set;

    pthread_sigmask(SIG_BLOCK, NULL, &set);
    return sigismember(&set, signal);
}

static void queued_in_order(void)
{
    handle(SIGRTMIN, note, SA_ONSTACK);
    mask(SIG_BLOCK, SIGRTMIN);
    for (int i = 0; i < 3; i++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = 7 + i});
    mask(SIG_UNBLOCK, SIGRTMIN);
    CHECK(arena.caught == 3 && arena.values[0] == 7 && arena.values[2] == 9);
}

static void suspended(void)
{
    sigset_t none;

    sigemptyset(&none);
    handle(SIGUSR1, note, SA_ONSTACK);
    mask(SIG_BLOCK, SIGUSR1);
    raise(SIGUSR1);
    CHECK(sigsuspend(&none) == -1 && errno == EINTR);
    CHECK(arena.caught == 1 && is_blocked(SIGUSR1) && !is_blocked(SIGTERM));
}

static int line[2];

static void *interrupt(void *unused)
{
    await_sleep(getpid());
    tgkill(getpid(), getpid(), SIGUSR1);
    while (!arena.caught)
        usleep(1000);
    await_sleep(getpid());
    CHECK(write(line[1], "x", 1) == 1);
    return unused;
}

static ssize_t read_interrupted(int flags)
{
    CHECK(!pipe(line));
    handle(SIGUSR1, note, SA_ONSTACK | flags);
    start(interrupt, NULL);
    return read(line[0], (void *)&arena.mark, 1);
}

static void interrupted(void)
{
    CHECK(read_interrupted(0) == -1 && errno == EINTR && arena.caught == 1);
}

static void restarted(void)
{
    CHECK(read_interrupted(SA_RESTART) == 1 && *(char *)&arena.mark == 'x' && arena.caught == 1);
}

/* SIGSEGV is blocked in here. */
static void recover(int signal, siginfo_t *info, void *context)
{
    arena.mark++;
    CHECK(is_blocked(signal) && context);
    fault_address = info->si_addr;
    siglongjmp(escape, 1);
}

static void own_handler(void)
{
    handle(SIGSEGV, recover, 0);
    for (volatile int round = 1; round <= 3; round++) {
        if (!sigsetjmp(escape, 1))
            nowhere[round] = 1;
        CHECK(fault_address == nowhere + round && arena.mark == round);
    }
    CHECK(!mprotect(&arena, sizeof arena, PROT_READ));
    CHECK(signal(SIGSEGV, SIG_IGN) == (sighandler_t)(void *)recover);
    CHECK(!mprotect(&arena, sizeof arena, PROT_READ | PROT_WRITE));
    arena.mark = 0;
    CHECK(signal(SIGSEGV, SIG_DFL) == SIG_IGN);
}

static void all_blocked(void)
{
    struct sigaction action;
    sigset_t all;

    handle(SIGSEGV, recover, 0);
    handle(SIGTRAP, note, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    arena.mark = 1;
    *(volatile long double *)arena.stack = 1;
    CHECK(is_blocked(SIGSEGV) && is_blocked(SIGTRAP));
    CHECK(!sigaction(SIGSEGV, NULL, &action) && action.sa_sigaction == recover);
    CHECK(!sigaction(SIGTRAP, NULL, &action) && action.sa_sigaction == note);
}

/* As a garbage collector's write barrier does. */
static void unprotect(int signal, siginfo_t *info, void *context)
{
    fault_address = signal && context ? info->si_addr : NULL;
    CHECK(!mprotect(&arena, sizeof arena, PROT_READ | PROT_WRITE));
}

static void barrier(void)
{
    handle(SIGSEGV, unprotect, 0);
    for (int round = 1; round <= 3; round++) {
        fault_address = NULL;
        CHECK(!mprotect(&arena, sizeof arena, PROT_READ));
        arena.mark = round;
        CHECK(fault_address == &arena.mark && arena.mark == round);
    }
}

static void crash_elsewhere(void)
{
    arena.mark = 1;
    *nowhere = 1;
}

static void crash_on_the_page(void)
{
    arena.mark = 1;
    mprotect(&arena, sizeof arena, PROT_READ);
    arena.mark = 2;
}

static void crash_with_the_handler_blocked(void)
{
    handle(SIGSEGV, unprotect, 0);
    mask(SIG_BLOCK, SIGSEGV);
    crash_on_the_page();
}

static void ticking(void)
{
    const struct itimerval often = {{0, 5000}, {0, 5000}};

    handle(SIGALRM, note, SA_RESTART);
    setitimer(ITIMER_REAL, &often, NULL);
    for (int i = 0; i < 300; i++) {
        arena.mark++;
        usleep(100);
    }
    CHECK(arena.mark == 300 && arena.caught);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"queued_in_order", queued_in_order},
        {"suspended", suspended},
        {"interrupted", interrupted},
        {"restarted", restarted},
        {"own_handler", own_handler},
        {"all_blocked", all_blocked},
        {"barrier", barrier},
        {"crash_elsewhere", crash_elsewhere},
        {"crash_on_the_page", crash_on_the_page},
        {"crash_with_the_handler_blocked", crash_with_the_handler_blocked},
        {"ticking", ticking},
        {0},
    };

    return play(scenes, argc, argv);
}
