/* ignored_flood THREADS: threads wait in epoll_wait, which any wake-up fails, while ignored signals
 * keep coming. THREADS has a letter for each thread, the main one first:
 *
 *   w  it only waits;
 *   p  it also has a child that keeps stopping and going on, and so sends it SIGCHLD;
 *   k  it also starts an orphan that keeps sending SIGWINCH to the process;
 *   t  it does not wait, but keeps sending that signal itself;
 *   m  it does not wait, but keeps changing its mask, and so takes signals that woke others;
 *   v  it does not wait, but keeps starting vfork children that soon end;
 *   b  it does not wait, but keeps starting threads that wait for a moment;
 *   x  it exits once it is traced.
 *
 * At a line on its input, it prints how many waits have failed. */
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { PAUSE_US = 50 };

volatile long watched;
static long failures;
static pthread_barrier_t started;

/* The child is in a group of its own, so that no shell takes its stops for the job's. */
static pid_t start_child(void)
{
    const pid_t child = fork();

    CHECK(child >= 0 && (child || (!prctl(PR_SET_PDEATHSIG, SIGKILL) && !setpgid(0, 0))));
    return child;
}

static void keep_sending(pid_t to, int signal, int next_signal)
{
    while (!kill(to, signal)) {
        usleep(PAUSE_US);
        kill(to, next_signal);
        usleep(PAUSE_US);
    }
    _exit(0);
}

/* A thread with a child would be a second one at which the kernel aims signals. */
static void start_orphan(void)
{
    const pid_t own = getpid(), child = fork();

    if (child) {
        CHECK(waitpid(child, NULL, 0) == child);
        return;
    }
    if (fork())
        _exit(0);
    /* The test reads our output to its end. */
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    keep_sending(own, SIGWINCH, SIGWINCH);
}

static void start_sender(void)
{
    if (start_child())
        return;

    const pid_t child = getpid();
    if (!start_child())
        keep_sending(child, SIGSTOP, SIGCONT);
    for (;;)
        pause();
}

static void keep_spawning(void)
{
    for (;;) {
        const pid_t child = vfork();

        if (!child)
            _exit(usleep(20 * PAUSE_US));
        CHECK(waitpid(child, NULL, 0) == child);
    }
}

static void wait_for(int poller, int timeout)
{
    if (epoll_wait(poller, &(struct epoll_event){0}, 1, timeout) < 0)
        __atomic_fetch_add(&failures, 1, __ATOMIC_RELAXED);
}

static void *wait_briefly(void *poller)
{
    wait_for(*(const int *)poller, 1);
    return NULL;
}

static void keep_starting_threads(int poller)
{
    enum { THREADS = 16 };
    pthread_t threads[THREADS];

    for (unsigned long i = 0;; i++, usleep(PAUSE_US)) {
        CHECK(i < THREADS || !pthread_join(threads[i % THREADS], NULL));
        CHECK(!pthread_create(&threads[i % THREADS], NULL, wait_briefly, &poller));
    }
}

static void keep_changing_mask(void)
{
    sigset_t one;

    CHECK(!sigemptyset(&one) && !sigaddset(&one, SIGUSR1));
    for (int i = 0;; i ^= 1)
        pthread_sigmask(i ? SIG_UNBLOCK : SIG_BLOCK, &one, NULL);
}

/* Polls, because /proc sends no event. */
static void exit_once_traced(void)
{
    for (char line[256];; usleep(PAUSE_US)) {
        FILE *status = fopen("/proc/thread-self/status", "r");

        CHECK(status);
        while (fgets(line, sizeof line, status))
            if (!strncmp(line, "TracerPid:", strlen("TracerPid:")) && !strstr(line, "\t0\n"))
                pthread_exit(NULL);
        fclose(status);
    }
}

static void *run(void *letter)
{
    const char kind = *(const char *)letter;
    const int poller = epoll_create1(0);

    if (kind == 'p')
        start_sender();
    if (kind == 'k')
        start_orphan();
    pthread_barrier_wait(&started);
    if (kind == 't')
        keep_sending(getpid(), SIGWINCH, SIGWINCH);
    if (kind == 'm')
        keep_changing_mask();
    if (kind == 'v')
        keep_spawning();
    if (kind == 'b')
        keep_starting_threads(poller);
    if (kind == 'x')
        exit_once_traced();
    for (;;)
        wait_for(poller, -1);
}

/* It blocks the signals, or the kernel would always choose it in place of the main thread. */
static void *report(void *unused)
{
    sigset_t all;

    CHECK(!sigfillset(&all) && !pthread_sigmask(SIG_BLOCK, &all, NULL));
    pthread_barrier_wait(&started);
    puts("ready");
    fflush(stdout);
    getchar();
    printf("%ld failures\n", __atomic_load_n(&failures, __ATOMIC_RELAXED));
    exit(unused != NULL);
}

int main(int argc, char **argv)
{
    pthread_t thread;

    CHECK(argc > 1 && !pthread_barrier_init(&started, NULL, strlen(argv[1]) + 1));
    CHECK(!pthread_create(&thread, NULL, report, NULL));
    for (char *letter = argv[1] + 1; *letter; letter++)
        CHECK(!pthread_create(&thread, NULL, run, letter));
    run(argv[1]);
}
