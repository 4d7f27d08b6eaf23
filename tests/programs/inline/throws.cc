/* Throws exceptions from signal handlers that have interrupted patched stores. It is built with
 * -fnon-call-exceptions. */
#include <csignal>
#include <sys/time.h>

#include "patched.h"

enum { THROWS = 200 };

volatile long counter;
static volatile long *volatile place = &counter;

/* It needs no cleanup, so an exception may leave it at any instruction. */
__attribute__((noinline)) static void add(long count)
{
    for (; count; count--)
        __atomic_fetch_add(place, 1, __ATOMIC_RELAXED);
}

static void throw_number(int signal)
{
    throw signal;
}

__attribute__((noinline)) static void add_until_thrown()
{
    const itimerval once = {{}, {0, 1000}};

    if (place)
        setitimer(ITIMER_REAL, &once, nullptr);
    add(-1);
}

static int catch_number()
{
    /* The compiler must not conclude that the call cannot throw. */
    void (*volatile run)() = add_until_thrown;

    try {
        run();
    } catch (int signal) {
        return signal;
    }
    return 0;
}

int main()
{
    struct sigaction action = {};

    action.sa_handler = throw_number;
    action.sa_flags = SA_NODEFER;
    sigaction(SIGALRM, &action, nullptr);
    sigaction(SIGSEGV, &action, nullptr);
    UNTIL_PATCHED(&counter, add(1));
    for (int i = 0; i < THROWS; i++)
        CHECK(catch_number() == SIGALRM);
    place = nullptr;
    CHECK(catch_number() == SIGSEGV && is_patched(&counter));
    printf("made %ld\n", counter);
    return 0;
}
