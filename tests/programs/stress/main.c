/* The stress test's target: it performs random actions in rounds, and checks their results.
 *
 *     stress                                       lists the actions
 *     stress LOG ACTIONS SEED ROUNDS FIRST_ROUND   runs those that the ACTIONS list names
 *
 * With ROUNDS at 0 it runs until the log says to stop. With ROUNDS at -1 it is a spawned child, and
 * FIRST_ROUND is its `birth`. Its output and status depend only on the arguments and on the number
 * of rounds. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stress.h"

enum { MAX_ACTIONS = 64, FIRST_STATUS = 10 };

char **arguments;
struct log *write_log;
long birth = -1;

static const struct action *const lists[] = {write_actions, signal_actions, blocking_actions,
                                             process_actions};
/* Those that make processes come last. */
static const struct action *chosen[MAX_ACTIONS];
static unsigned chosen_count, chosen_for_children;

void fail(const char *function, const char *condition)
{
    dprintf(STDOUT_FILENO, "FAILED in %s, thread %d: %s (errno %d)\n", function, gettid(),
            condition, errno);
    _exit(1);
}

unsigned pick(struct actor *actor, unsigned limit)
{
    return rand_r(&actor->seed) % limit;
}

pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;

    CHECK(!pthread_create(&thread, NULL, function, argument));
    return thread;
}

void join_thread(pthread_t thread)
{
    CHECK(!pthread_join(thread, NULL));
}

void act(struct actor *actor, bool is_child)
{
    for (unsigned left = 2 + pick(actor, 4); left; left--) {
        const unsigned index = pick(actor, is_child ? chosen_for_children : chosen_count);

        actor->checksum = actor->checksum * 31 + index + chosen[index]->perform(actor);
    }
}

static bool is_named(const char *name)
{
    const size_t length = strlen(name);

    for (const char *at = arguments[ARG_ACTIONS]; (at = strstr(at, name)); at += length)
        if ((at == arguments[ARG_ACTIONS] || at[-1] == ',') && (!at[length] || at[length] == ','))
            return true;
    return false;
}

static void choose_actions(void)
{
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        if (lists[i] == process_actions)
            chosen_for_children = chosen_count;
        for (const struct action *action = lists[i]; action->name; action++)
            if (action->perform == store || is_named(action->name))
                chosen[chosen_count++] = action;
    }
}

static void list_actions(void)
{
    puts("exec\nmain_thread_exits\nsigtrap_ignored");
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (const struct action *action = lists[i]; action->name; action++)
            puts(action->name);
}

static void map_log(void)
{
    const int file = open(arguments[ARG_LOG], O_RDWR);

    CHECK(file >= 0);
    write_log = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(write_log != MAP_FAILED);
    close(file);
}

static long number(int index)
{
    return strtol(arguments[index], NULL, 10);
}

/* It works on a copy, since a forked child reuses the stacks of all other threads. */
static void *run_actor(void *argument)
{
    struct actor *actor = argument, copy = *actor;

    act(&copy, false);
    *actor = copy;
    return NULL;
}

static void run_round(struct actor *director, long round)
{
    const unsigned count = 1 + pick(director, MAX_ACTORS);
    struct actor actors[MAX_ACTORS];
    pthread_t threads[MAX_ACTORS];

    for (unsigned i = 0; i < count; i++)
        actors[i] = (struct actor){pick(director, RAND_MAX), &busy.scratch[i], 0};
    warm_up(&(struct actor){.seed = round});
    for (unsigned i = 1; i < count; i++)
        threads[i] = start_thread(run_actor, &actors[i]);
    store(&actors[0]);
    run_actor(&actors[0]);
    for (unsigned i = 1; i < count; i++) {
        join_thread(threads[i]);
        actors[0].checksum ^= actors[i].checksum;
    }
    dprintf(STDOUT_FILENO, "round %ld: %lx\n", round, (unsigned long)actors[0].checksum);
}

static void *sleep_forever(void *unused)
{
    pause();
    CHECK(unused);
    return NULL;
}

static void *exec_self(void *unused)
{
    write_log->execs++;
    execv(arguments[0], arguments);
    CHECK(unused);
    return NULL;
}

/* The exec comes from this thread or a new one, and has a sleeping thread to end. */
static void exec_at(struct actor *director, long round)
{
    char text[24];

    snprintf(text, sizeof text, "%ld", round);
    arguments[ARG_FIRST_ROUND] = text;
    start_thread(sleep_forever, NULL);
    if (pick(director, 2))
        join_thread(start_thread(exec_self, NULL));
    exec_self(NULL);
}

static void *run_rounds(void *unused)
{
    const long rounds = number(ARG_ROUNDS), seed = number(ARG_SEED);
    /* An exec ends most watches, so a run with attaches has few. */
    const unsigned rounds_per_exec = seed % 2 ? 3 : 60;

    for (long round = number(ARG_FIRST_ROUND);;) {
        struct actor director = {.seed = seed * 7919 + round};

        run_round(&director, round++);
        if (rounds ? round == rounds : write_log->should_stop)
            exit(FIRST_STATUS + (int)(round % 5));
        if (is_named("exec") && !pick(&director, rounds_per_exec))
            exec_at(&director, round);
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != ARG_COUNT) {
        list_actions();
        return 0;
    }
    arguments = argv;
    map_log();
    choose_actions();
    install_handlers(is_named("sigtrap_ignored"));
    if (number(ARG_ROUNDS) < 0) {
        struct actor child = {number(ARG_SEED), &busy.scratch[0], 0};

        birth = number(ARG_FIRST_ROUND);
        act(&child, true);
        return FIRST_STATUS + (int)(child.checksum % 100);
    }
    write_log->execs++;
    if (is_named("main_thread_exits")) {
        start_thread(run_rounds, NULL);
        /* pthread_exit would unwind the stack, which takes minutes to single-step. */
        syscall(SYS_exit, 0);
    }
    run_rounds(NULL);
}
