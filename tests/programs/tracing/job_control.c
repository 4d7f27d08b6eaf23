/* job_control HOW: two threads of a child keep writing `watched` while its parent signals it. With
 * "continue" the parent sends SIGCONT alone. With "stop" it stops the child first, and fails if a
 * thread goes on meanwhile. With "race" it sends both at once. The threads block every signal for
 * much of the time, as libc does while it starts a thread. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { ROUNDS = 200, BURST = 20, DELAY_MAX = 100000, WRITES = 4, PAUSE_US = 500, THREADS = 2 };

volatile long watched;
/* Writes to shared memory are single-stepped under page protection, and not emulated. */
volatile struct shared {
    long writes[THREADS];
    int is_done;
} *shared;

DISTINCT void tick(long thread)
{
    __atomic_fetch_add(&watched, 1, __ATOMIC_RELAXED);
    shared->writes[thread]++;
}

static void *keep_writing(void *thread)
{
    sigset_t all, old;

    sigfillset(&all);
    while (!shared->is_done) {
        pthread_sigmask(SIG_BLOCK, &all, &old);
        for (int i = 0; i < WRITES; i++)
            tick((long)thread);
        pthread_sigmask(SIG_SETMASK, &old, NULL);
    }
    return NULL;
}

static long count_writes(void)
{
    return shared->writes[0] + shared->writes[1];
}

static void await_stop(pid_t child)
{
    int status;

    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));

    const long at_stop = count_writes();
    usleep(PAUSE_US);
    CHECK(count_writes() == at_stop);
}

/* The delays vary, so that the signals come at every point of a step. */
static void signal_child(pid_t child, const char *how)
{
    for (int i = 0; i < ROUNDS; i++) {
        for (const long before = count_writes(); count_writes() == before; usleep(PAUSE_US))
            CHECK(!waitpid(child, NULL, WNOHANG));
        for (int sent = 0; sent < (strcmp(how, "stop") ? BURST : 1); sent++) {
            if (strcmp(how, "continue") != 0)
                kill(child, SIGSTOP);
            if (!strcmp(how, "stop"))
                await_stop(child);
            for (volatile int delay = rand() % DELAY_MAX; delay; delay--)
                continue;
            kill(child, SIGCONT);
        }
    }
    shared->is_done = 1;
}

int main(int argc, char **argv)
{
    pthread_t other;
    int status;

    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    const pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        printf("child %d\n", getpid());
        ready(argc, argv);
        CHECK(!pthread_create(&other, NULL, keep_writing, (void *)1));
        keep_writing(NULL);
        return pthread_join(other, NULL);
    }
    signal_child(child, argv[1]);
    CHECK(waitpid(child, &status, 0) == child && !status);
    printf("%ld writes\n", count_writes());
    return 0;
}
