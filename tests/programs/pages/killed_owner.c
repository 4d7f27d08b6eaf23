/* killed_owner MEMORY KIND: a child locks two robust mutexes in shared memory, beside
 * `shared->data`, and is killed at the first line of input. Fails unless the parent then gets both.
 * MEMORY is a file to make, or "anonymous". KIND is "inherit" for priority-inheriting mutexes,
 * "late" if the child locks them again after that line, and "exec" if it then calls exec too. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "../tracing/check.h"

enum { PATIENCE_S = 10, LARGEST_PAGE = 64 << 10 };

struct shared {
    pthread_mutex_t near;
    volatile long data;
    char gap[LARGEST_PAGE];
    pthread_mutex_t far;
} *shared;

static void *await_both(void *result)
{
    const struct timespec deadline = {.tv_sec = time(NULL) + PATIENCE_S};

    CHECK(pthread_mutex_timedlock(&shared->near, &deadline) == EOWNERDEAD);
    CHECK(pthread_mutex_timedlock(&shared->far, &deadline) == EOWNERDEAD);
    return result;
}

int main(int argc, char **argv)
{
    const int file = argv[1][0] == '/' ? open(argv[1], O_RDWR | O_CREAT, 0600) : -1;
    pthread_mutexattr_t kind;
    pthread_t waiter;
    int locked[2], goes_on[2];
    char byte;

    CHECK(argc > 2 && (file < 0 || !ftruncate(file, sizeof *shared)) && !pipe(locked));
    CHECK(!pipe(goes_on));
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE,
                  MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    if (!strcmp(argv[2], "inherit"))
        pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    CHECK(!pthread_mutex_init(&shared->near, &kind) && !pthread_mutex_init(&shared->far, &kind));

    const int calls_exec = !strcmp(argv[2], "exec"),
              is_late = calls_exec || !strcmp(argv[2], "late");
    const pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        CHECK(!pthread_mutex_lock(&shared->far) && !pthread_mutex_lock(&shared->near));
        CHECK(write(locked[1], "", 1) == 1 && read(goes_on[0], &byte, 1) == 1);
        CHECK(!pthread_mutex_unlock(&shared->near) && !pthread_mutex_unlock(&shared->far));
        shared->data++;
        CHECK(!pthread_mutex_lock(&shared->far) && !pthread_mutex_lock(&shared->near));
        shared->data++;
        CHECK(write(locked[1], "", 1) == 1);
        if (calls_exec)
            execl("/bin/sleep", "sleep", "100", NULL);
        pause();
    }
    CHECK(read(locked[0], &byte, 1) == 1);
    CHECK(is_late || !pthread_create(&waiter, NULL, await_both, NULL));
    dprintf(STDOUT_FILENO, "child %d\n", child);
    getchar();
    if (is_late) {
        CHECK(write(goes_on[1], "", 1) == 1 && read(locked[0], &byte, 1) == 1);
        CHECK(!pthread_create(&waiter, NULL, await_both, NULL));
    }
    if (!calls_exec)
        kill(child, SIGKILL);
    return pthread_join(waiter, NULL);
}
