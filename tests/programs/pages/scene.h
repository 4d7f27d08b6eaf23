/* Shared by the test programs for page protection. Each runs the scenario that its first argument
 * names, and exits with 0 if it behaved as it does unwatched. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "../cases/case.h"

#define PAGE_MAX 65536
#define PAGE_ALIGNED __attribute__((aligned(PAGE_MAX)))

#define CHECK(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "line %d: %s (errno %d)\n", __LINE__, #condition, errno), _exit(1)))

struct scene {
    const char *name;
    void (*play)(void);
};

static inline pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;

    CHECK(!pthread_create(&thread, NULL, function, argument));
    return thread;
}

/* Polls, because no event says that another thread has gone to sleep. */
static inline void await_sleep(pid_t tid)
{
    char path[64], text[512];

    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    for (;; usleep(1000)) {
        FILE *file = fopen(path, "r");

        CHECK(file && fgets(text, sizeof text, file));
        fclose(file);
        if (strrchr(text, ')')[2] == 'S')
            return;
    }
}

static inline int play(const struct scene *scenes, int argc, char **argv)
{
    ready(argc, argv);
    for (; scenes->name; scenes++)
        if (!strcmp(argv[1], scenes->name)) {
            scenes->play();
            return 0;
        }
    return 2;
}
