/* Actions that send, block and handle signals, among them those that a debugger uses itself. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stress.h"

static __thread volatile int handled[NSIG];
static __thread struct log_entry *volatile write_in_handler;
static __thread sigjmp_buf *volatile after_fault;
static __thread void *volatile fault_address;
static bool is_sigtrap_ignored;

static void on_signal(int number, siginfo_t *info, void *context)
{
    CHECK(context && info->si_signo == number);
    if (number == SIGRTMIN)
        CHECK(info->si_value.sival_int == handled[number]);
    handled[number]++;
    if (number == SIGUSR1)
        quiet.value = write_in_handler->new;
    if (number == SIGSEGV) {
        CHECK(after_fault && info->si_addr == fault_address);
        siglongjmp(*after_fault, 1);
    }
}

void install_handlers(bool ignore_sigtrap)
{
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    const int numbers[] = {SIGUSR1, SIGSEGV, SIGTRAP, SIGCONT, SIGRTMIN};

    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        CHECK(!sigaction(numbers[i], &action, NULL));
    is_sigtrap_ignored = ignore_sigtrap;
    if (ignore_sigtrap)
        signal(SIGTRAP, SIG_IGN);
}

int times_handled(int number)
{
    return handled[number];
}

static sigset_t block(int number)
{
    sigset_t set, before;

    sigemptyset(&set);
    sigaddset(&set, number);
    CHECK(!pthread_sigmask(SIG_BLOCK, &set, &before));
    return before;
}

/* Checks that the signal is still blocked, and puts the earlier mask back. */
static void unblock(int number, const sigset_t *before)
{
    sigset_t during;

    CHECK(!pthread_sigmask(SIG_SETMASK, before, &during));
    CHECK(sigismember(&during, number));
}

static long handler_writes(struct actor *actor)
{
    write_in_handler = begin_write(WRITE_DIRECT);
    raise(SIGUSR1);
    end_write(write_in_handler);
    return store(actor);
}

/* Queued signals arrive once each and in order, which the handler checks. */
static long queued(struct actor *actor)
{
    const int first = handled[SIGRTMIN], count = 1 + (int)pick(actor, 4);
    const sigset_t before = block(SIGRTMIN);

    for (int i = 0; i < count; i++)
        CHECK(!pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){first + i}));
    store(actor);
    CHECK(handled[SIGRTMIN] == first);
    unblock(SIGRTMIN, &before);
    CHECK(handled[SIGRTMIN] == first + count);
    return count;
}

/* The kernel discards a pending SIGCONT when a stop signal is sent. */
static long pending_sigcont(struct actor *actor)
{
    const int first = handled[SIGCONT];
    const sigset_t before = block(SIGCONT);

    raise(SIGCONT);
    store(actor);
    unblock(SIGCONT, &before);
    CHECK(handled[SIGCONT] == first + 1);
    return 0;
}

static long own_sigtrap(struct actor *actor)
{
    const int first = handled[SIGTRAP];

    store(actor);
    raise(SIGTRAP);
    CHECK(handled[SIGTRAP] == first + !is_sigtrap_ignored);
    return 0;
}

static long own_fault(struct actor *actor)
{
    volatile char *page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const int first = handled[SIGSEGV];
    sigjmp_buf resume;

    fault_address = (void *)page;
    after_fault = &resume;
    if (!sigsetjmp(resume, true))
        *page = 1;
    after_fault = NULL;
    CHECK(handled[SIGSEGV] == first + 1);
    return munmap((void *)page, PAGE) + store(actor);
}

/* A trap or a fault whose signal is blocked makes the kernel unblock it and reset its action. */
static long blocked_trap(struct actor *actor)
{
    const int number = pick(actor, 2) ? SIGTRAP : SIGSEGV;
    const sigset_t before = block(number);

    store(actor);
    unblock(number, &before);
    return number == SIGTRAP ? own_sigtrap(actor) : own_fault(actor);
}

const struct action signal_actions[] = {
    {"handler_writes", handler_writes},
    {"queued", queued},
    {"pending_sigcont", pending_sigcont},
    {"own_sigtrap", own_sigtrap},
    {"own_fault", own_fault},
    {"blocked_trap", blocked_trap},
    {0},
};
