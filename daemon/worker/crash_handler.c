/* Restores the targets when the worker crashes. */
#include "daemon/worker/crash_handler.h"

#include "base/crash.h"

enum { RESCUE_SECONDS = 5, RESCUE_STACK_SIZE = 1 << 20 };

/* This is global because a signal handler takes no context. */
static struct rescue {
    source_callback *restore;
    void *context;
    char stack[RESCUE_STACK_SIZE]; /* the crash may be an overflow of the usual stack */
} rescue;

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

    source_callback *restore = TAKE(rescue.restore);
    unblock_with_default_action(number);
    unblock_with_default_action(SIGALRM);
    alarm(RESCUE_SECONDS);
    if (restore)
        restore(rescue.context);
    raise(number);
}

void crash_handler_install(source_callback *restore, void *context)
{
    const struct sigaction action = {.sa_sigaction = on_crash,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};

    rescue.restore = restore;
    rescue.context = context;
    sigaltstack(&(stack_t){.ss_sp = rescue.stack, .ss_size = sizeof rescue.stack}, NULL);
    for (int number = 1; number < NSIG; number++)
        if (signal_is_crash(number))
            sigaction(number, &action, NULL);
}
