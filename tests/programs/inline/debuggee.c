/* debuggee SCENE [wait]: waits until its stores are patched, and then plays the scene. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "patched.h"

enum { ROUNDS = 8, MARK = 1234, PAGE = 4096 };

volatile long counter, made, neighbour, goal = -1;
static volatile bool is_over;

__attribute__((noinline)) static void bump(volatile long *place)
{
    ++*place; // the hot store
    made++;   // the next line
}

/* It hides the address, or the compiler would make a copy of bump() for it. */
static volatile long *volatile hot_place = &counter;

__attribute__((noinline)) static void spin(void)
{
    while (!is_over)
        bump(hot_place);
    is_over = false;
}

__attribute__((noinline)) static void warm_up(void)
{
    UNTIL_PATCHED(&counter, bump(hot_place));
}

static void end_spin(int signal)
{
    is_over = signal;
}

static void spin_until_alarm(void)
{
    warm_up();
    signal(SIGALRM, end_spin);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 3000}, NULL);
    spin();
}

static void reach_goal(void)
{
    warm_up();
    goal = counter + 1000;
    for (int i = 0; i < 2000; i++)
        bump(hot_place);
}

/* With "fault" the patched store itself crashes. With "quit" the signal comes at any moment. */
static void dump_core(bool faults)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGQUIT};
    struct rlimit limit;
    timer_t timer;

    getrlimit(RLIMIT_CORE, &limit);
    setrlimit(RLIMIT_CORE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    signal(SIGQUIT, SIG_DFL);
    warm_up();
    neighbour = MARK;
    if (faults)
        hot_place = NULL;
    else if (!timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer))
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 20000000}, NULL);
    spin();
}

/* Each process gets its own patches, and counts on from the fork. */
static void fork_twice(void)
{
    for (int i = 0; i < 2; i++) {
        int status;

        reach_goal();

        const long at_fork = made;
        const pid_t child = fork();
        if (!child) {
            reach_goal();
            printf("made %ld\n", made - at_fork);
            exit(counter != made);
        }
        reach_goal();
        CHECK(waitpid(child, &status, 0) == child && !status);
    }
}

/* The child must get the page that was moved there, and not the one that the engine knew. */
static void remap_and_fork(void)
{
    char *page = (char *)((uintptr_t)&counter & -PAGE);
    char *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int status;

    warm_up();
    CHECK(mremap(memcpy(copy, page, PAGE), PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page) ==
          page);
    bump(hot_place);
    if (!fork())
        _exit(counter != made);
    CHECK(wait(&status) > 0 && !status);
}

static void *next_mapping(void)
{
    enum { SIZE = 1 << 20 };
    void *address = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    munmap(address, SIZE);
    return address;
}

static void compare_addresses(void)
{
    const void *before = next_mapping();

    warm_up();
    CHECK(next_mapping() == before);
}

int main(int argc, char **argv)
{
    const char *scene = argv[1];

    setlinebuf(stdout);
    if (argc > 2) {
        puts("ready");
        getchar();
    }
    for (int i = 0; i < ROUNDS; i++)
        if (!strcmp(scene, "goals"))
            reach_goal();
        else if (!strcmp(scene, "alarms"))
            spin_until_alarm();
    signal(SIGUSR1, end_spin);
    for (int i = 0; i < ROUNDS && !strcmp(scene, "spins"); i++) {
        warm_up();
        puts("patched");
        spin();
    }
    if (!strcmp(scene, "forks"))
        fork_twice();
    if (!strcmp(scene, "remap"))
        remap_and_fork();
    if (!strcmp(scene, "addresses"))
        compare_addresses();
    if (!strcmp(scene, "fault") || !strcmp(scene, "quit"))
        dump_core(*scene == 'f');
    CHECK(counter == made);
    printf("made %ld\n", made);
    return 0;
}
