/* many_calls ACTION...: does each action in turn, and prints how often it has given up its CPU.
 * Each ptrace stop counts as one such switch. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CALLS = 20000 };
#define LATE_ADDRESS ((void *)0x20000000)

volatile long watched;
static int channel[2];

static void write_by_kernel(void)
{
    const long value = watched + 100;

    if (write(channel[1], &value, sizeof value) != sizeof value ||
        read(channel[0], (void *)&watched, sizeof watched) != sizeof watched)
        exit(1);
}

static void call_until_input(void)
{
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    while (read(STDIN_FILENO, &(char){0}, 1) < 0)
        continue;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void on_trap(int signal)
{
    (void)signal;
}

static void block_all(void)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
}

static void print_sigtrap(void)
{
    struct sigaction action;
    sigset_t mask;

    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigaction(SIGTRAP, NULL, &action);
    fprintf(stderr, "blocked=%d handled=%d\n", sigismember(&mask, SIGTRAP),
            action.sa_handler == on_trap);
}

static void act(const char *action)
{
    if (!strcmp(action, "store"))
        watched++;
    else if (!strcmp(action, "kernel"))
        write_by_kernel();
    else if (!strcmp(action, "calls"))
        for (int i = 0; i < CALLS; i++)
            getppid();
    else if (!strcmp(action, "poll"))
        call_until_input();
    else if (!strcmp(action, "thread"))
        pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    else if (!strcmp(action, "wait"))
        getchar();
    else if (!strcmp(action, "map"))
        *(volatile long *)mmap(LATE_ADDRESS, sizeof(long), PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) = 7;
    else if (!strcmp(action, "handle"))
        signal(SIGTRAP, on_trap);
    else if (!strcmp(action, "block"))
        block_all();
    else
        print_sigtrap();
}

int main(int argc, char **argv)
{
    struct rusage usage;

    if (pipe(channel))
        return 1;
    for (int i = 1; i < argc; i++)
        act(argv[i]);
    getrusage(RUSAGE_SELF, &usage);
    fprintf(stderr, "switches=%ld\n", usage.ru_nvcsw);
    return 0;
}
