/* Restores the targets when the worker crashes. */
#include "daemon/worker/crash_handler.h"

#include "base/crash.h"

enum { RESTORE_SECONDS = 5, HANDLER_STACK_SIZE = 1 << 20 };

/* This is global because a signal handler takes no context. */
static struct crash {
    source_callback *restore;
    void *context;
    char stack[HANDLER_STACK_SIZE]; /* the crash may be an overflow of the usual stack */
} crash;

static void unblock_with_default_action(int number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static void on_crash(int number, siginfo_t *info, UNUSED void *interrupted)
{
    if (info->si_code <= SI_USER && info->si_pid != getpid()) {
        raise(SIGTERM);
        return;
    }

    source_callback *restore = TAKE(crash.restore);
    unblock_with_default_action(number);
    unblock_with_default_action(SIGALRM);
    alarm(RESTORE_SECONDS);
    if (restore)
        restore(crash.context);
    raise(number);
}

void crash_handler_install(source_callback *restore, void *context)
{
    const struct sigaction action = {.sa_sigaction = on_crash,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};

    crash.restore = restore;
    crash.context = context;
    sigaltstack(&(stack_t){.ss_sp = crash.stack, .ss_size = sizeof crash.stack}, NULL);
    for (int number = 1; number < NSIG; number++)
        if (signal_is_crash(number))
            sigaction(number, &action, NULL);
}
