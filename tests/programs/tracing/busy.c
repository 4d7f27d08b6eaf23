/* busy ACTION: makes many system calls, and then does what a tracer must not miss. It fails if that
 * works otherwise than it does untraced. The actions are the functions in main's table. */
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "check.h"

volatile long watched;

DISTINCT void tick(void)
{
    __asm__ volatile("");
}

static void on_trap(int signal)
{
    (void)signal;
}

static void await_child(void)
{
    int status;

    CHECK(waitpid(-1, &status, __WALL) > 0 && status == 0);
}

static void ignore_sigtrap(void)
{
    signal(SIGTRAP, SIG_IGN);
    tick();
    CHECK(signal(SIGTRAP, SIG_DFL) == SIG_IGN);
}

static void handle_sigtrap(void)
{
    sigset_t all;

    signal(SIGTRAP, on_trap);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    tick();
    CHECK(signal(SIGTRAP, SIG_DFL) == on_trap);
}

static void keep_mask(int how, bool is_blocked)
{
    sigset_t mask;

    CHECK(!sigemptyset(&mask) && !sigaddset(&mask, SIGTRAP) && !sigprocmask(how, &mask, NULL));
    tick();
    CHECK(!sigprocmask(SIG_BLOCK, NULL, &mask) && sigismember(&mask, SIGTRAP) == is_blocked);
}

static void block_sigtrap(void)
{
    keep_mask(SIG_BLOCK, true);
}

static void block_all_but_sigtrap(void)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    keep_mask(SIG_UNBLOCK, false);
}

static int trace_parent(void *unused)
{
    (void)unused;
    return ptrace(PTRACE_SEIZE, getppid(), 0, 0) != 0;
}

static void start_tracer(void)
{
    static _Alignas(16) char stack[1 << 16];

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    CHECK(clone(trace_parent, stack + sizeof stack, CLONE_UNTRACED, NULL) > 0);
    await_child();
}

static void ask_for_tracer(void)
{
    if (!fork()) {
        become_busy();
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0);
    }
    await_child();
}

static void fork_while_not_dumpable(void)
{
    CHECK(!prctl(PR_SET_DUMPABLE, 0));
    if (!fork()) {
        tick();
        _exit(0);
    }
    await_child();
}

#define ACTION(name) {#name, name}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } actions[] = {ACTION(ignore_sigtrap),         ACTION(handle_sigtrap), ACTION(block_sigtrap),
                   ACTION(block_all_but_sigtrap),  ACTION(start_tracer),   ACTION(ask_for_tracer),
                   ACTION(fork_while_not_dumpable)};

    become_busy();
    for (size_t i = 0; argc > 1 && i < sizeof actions / sizeof *actions; i++)
        if (!strcmp(argv[1], actions[i].name)) {
            actions[i].run();
            return puts("all is well") < 0;
        }
    return 2;
}
