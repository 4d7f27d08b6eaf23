/* earlier_threads SCENE: the main thread writes `watched.value` when threads or children end that
 * were started before the watch. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "../cases/case.h"

enum { STACK = 64 << 10, THREADS = 20 };

struct {
    volatile long value;
} watched;

static char child_stack[STACK] __attribute__((aligned(16)));
static volatile int is_over;

static DISTINCT void add_one(void)
{
    watched.value++;
}

static int exit_when_told(void *unused)
{
    while (!is_over)
        continue;
    return unused != NULL;
}

static int exec_when_told(void *unused)
{
    exit_when_told(unused);
    return execlp("true", "true", NULL);
}

static int die_when_told(void *unused)
{
    exit_when_told(unused);
    return kill(getpid(), SIGKILL);
}

/* The bytes are the child's id word, and hold 1. No system call comes between their clearing and
 * the next store. */
static void clear_after_child(int (*child)(void *), int flags, int argc, char **argv)
{
    if (clone(child, child_stack + STACK, CLONE_VM | CLONE_CHILD_CLEARTID | flags, NULL, NULL, NULL,
              &watched.value) < 0)
        abort();
    ready(argc, argv);
    add_one();
    is_over = 1;
    while (watched.value)
        continue;
    watched.value = 101;
}

static void *lock_and_end(void *mutex)
{
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    return NULL;
}

/* Each store comes straight after the end of a thread, whose id word lies elsewhere. */
static void join_one_by_one(int argc, char **argv)
{
    static pthread_mutex_t mutexes[THREADS];
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        if (pthread_mutex_lock(&mutexes[i]) ||
            pthread_create(&threads[i], NULL, lock_and_end, &mutexes[i]))
            abort();
    ready(argc, argv);
    for (int i = 0; i < THREADS; i++) {
        pthread_mutex_unlock(&mutexes[i]);
        pthread_join(threads[i], NULL);
        add_one();
    }
}

static void *end_at_once(void *unused)
{
    return unused;
}

static void *start_short_threads(void *unused)
{
    pthread_t thread;

    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&thread, NULL, end_at_once, NULL) || pthread_join(thread, NULL))
            abort();
    is_over = 1;
    pause();
    return unused;
}

/* These threads start under the watch, and the stores go on while they end. */
static void store_beside_short_threads(int argc, char **argv)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, end_at_once, NULL) || pthread_join(thread, NULL))
        abort();
    ready(argc, argv);
    if (pthread_create(&thread, NULL, start_short_threads, NULL))
        abort();
    do
        add_one();
    while (!is_over);
}

int main(int argc, char **argv)
{
    const char *scene = argv[1];

    if (!strcmp(scene, "exit"))
        clear_after_child(exit_when_told, CLONE_THREAD | CLONE_SIGHAND, argc, argv);
    else if (!strcmp(scene, "child's exit"))
        clear_after_child(exit_when_told, SIGCHLD, argc, argv);
    else if (!strcmp(scene, "child's exec"))
        clear_after_child(exec_when_told, SIGCHLD, argc, argv);
    else if (!strcmp(scene, "child's death"))
        clear_after_child(die_when_told, SIGCHLD, argc, argv);
    else if (!strcmp(scene, "joins"))
        join_one_by_one(argc, argv);
    else
        store_beside_short_threads(argc, argv);
    _exit(0);
}
