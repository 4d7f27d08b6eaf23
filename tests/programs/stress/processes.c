/* Actions that create child processes, and stop and continue them. */
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stress.h"

atomic_long spawns_begun, spawns_ended;

/* The kernel writes the status to a watched page. */
static int await_child(struct actor *actor, pid_t child, int options)
{
    actor->scratch->status = -1;
    CHECK(waitpid(child, &actor->scratch->status, options) == child);
    return actor->scratch->status;
}

static int exit_status(struct actor *actor, pid_t child)
{
    const int status = await_child(actor, child, 0);

    CHECK(WIFEXITED(status) && WEXITSTATUS(status) != 1);
    return WEXITSTATUS(status);
}

/* The lock is held, so that the child does not inherit a write that is half done. */
static pid_t fork_between_writes(void)
{
    const long length = write_log->length;

    pthread_mutex_lock(&busy.lock);
    /* Newer glibc blocks signals during fork, as during a spawn. The SIGCHLD of a quick child is
     * then not discarded, and interrupts another thread's call. */
    spawns_begun++;

    const pid_t child = fork();
    spawns_ended++;
    pthread_mutex_unlock(&busy.lock);
    CHECK(child >= 0);
    if (!child) {
        /* A parent that fails leaves no child behind. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        birth = length;
        spawns_ended = spawns_begun;
    }
    return child;
}

static long fork_child(struct actor *actor)
{
    const pid_t child = fork_between_writes();

    if (!child) {
        act(actor, true);
        _exit(2 * (int)(actor->checksum % 100));
    }
    return exit_status(actor, child);
}

static long vfork_child(struct actor *actor)
{
    struct log_entry *entry = begin_write(WRITE_VFORK);
    const pid_t child = vfork();

    if (!child) {
        quiet.value = entry->new;
        _exit(0);
    }
    end_write(entry);
    return exit_status(actor, child) + store(actor);
}

static long spawn_self(struct actor *actor)
{
    char *words[ARG_COUNT + 1], seed[24], length[24], rounds[] = "-1";
    pid_t child;

    memcpy(words, arguments, sizeof words);
    snprintf(seed, sizeof seed, "%u", pick(actor, RAND_MAX));
    snprintf(length, sizeof length, "%ld", write_log->length);
    words[ARG_SEED] = seed;
    words[ARG_ROUNDS] = rounds;
    words[ARG_FIRST_ROUND] = length;
    spawns_begun++;
    CHECK(!posix_spawn(&child, words[0], NULL, NULL, words, environ));

    const int status = exit_status(actor, child);
    spawns_ended++;
    return status;
}

static long run_shell(struct actor *actor)
{
    spawns_begun++;
    CHECK(system("exit 7") == W_EXITCODE(7, 0));
    spawns_ended++;
    return store(actor);
}

static long kill_child(struct actor *actor)
{
    const pid_t child = fork_between_writes();

    if (!child) {
        store(actor);
        for (;;)
            pause();
    }
    usleep(pick(actor, 500));
    CHECK(!kill(child, SIGTERM));
    CHECK(await_child(actor, child, 0) == SIGTERM);
    return 0;
}

/* The child writes until it has handled a SIGCONT. Its parent stops it in the middle of that. */
static long job_control(struct actor *actor)
{
    const int continued = times_handled(SIGCONT);
    const pid_t child = fork_between_writes();

    if (!child) {
        while (times_handled(SIGCONT) == continued) {
            store(actor);
            usleep(200);
        }
        _exit(0);
    }
    usleep(pick(actor, 500));
    CHECK(!kill(child, SIGSTOP));
    CHECK(await_child(actor, child, WUNTRACED) == W_STOPCODE(SIGSTOP));
    CHECK(!kill(child, SIGCONT));
    return exit_status(actor, child);
}

const struct action process_actions[] = {
    {"fork", fork_child},
    {"vfork", vfork_child},
    {"spawn", spawn_self},
    {"system", run_shell},
    {"kill_child", kill_child},
    {"job_control", job_control},
    {0},
};
