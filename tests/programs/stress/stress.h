/* What the parts of the stress test's target share. tests/stress runs it and checks the hits. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { PAGE = 4096, MAX_ACTORS = 4, BUFFER_SIZE = 256 };

/* Ends the process with status 1, and says where, unless the condition holds. */
#define CHECK(condition) ((condition) ? (void)0 : fail(__func__, #condition))
_Noreturn void fail(const char *function, const char *condition);

/* The first watched variable. It is written under `busy.lock`, so each old value is known. It has
 * a page to itself, which actions may discard or replace. */
extern struct quiet_page {
    _Alignas(PAGE) volatile long value;
} quiet;

/* The second watched variable, for which threads race. The lock and the buffers of system calls
 * share its page, so that page protection has to cope with them. */
extern struct busy_page {
    _Alignas(PAGE) atomic_long counter;
    pthread_mutex_t lock;
    struct scratch {
        int status;
        char bytes[BUFFER_SIZE];
    } scratch[MAX_ACTORS];
} busy;

/* A thread that performs a random series of actions. */
struct actor {
    unsigned seed;
    struct scratch *scratch;
    uint64_t checksum; /* of the actions' results, which depend on the seed alone */
};

/* A random number below the limit. */
unsigned pick(struct actor *actor, unsigned limit);
pthread_t start_thread(void *(*function)(void *), void *argument);
void join_thread(pthread_t thread);

/* An action checks what it can itself, and returns a result for the checksum. */
struct action {
    const char *name;
    long (*perform)(struct actor *actor);
};

/* Each list ends with an empty entry. */
extern const struct action write_actions[], signal_actions[], blocking_actions[], process_actions[];

/* Performs some of the actions that the command line names. A child makes no further processes. */
void act(struct actor *actor, bool is_child);
/* This program's arguments, for starting it again. */
enum { ARG_LOG = 1, ARG_ACTIONS, ARG_SEED, ARG_ROUNDS, ARG_FIRST_ROUND, ARG_COUNT };
extern char **arguments;

/* The log of all writes is a file that every process maps, and the test too. */
enum write_kind { WRITE_DIRECT, WRITE_RACING, WRITE_VFORK, WRITE_BYPASSING, WRITE_DISCARD };

struct log_entry {
    long kind, pid, tid, old, new;
    long birth; /* the length of the log before this process was created; -1 in the first one */
    long execs; /* the header's count at the time */
    long end;   /* the length of the log once the write was done; 0 until then */
};

extern struct log {
    atomic_long length;
    atomic_long execs; /* counts up before and after each exec, so it is odd during one */
    atomic_long should_stop;
    atomic_long wants_patches;  /* the inline engine is watching */
    atomic_long patched_rounds; /* those that have begun with patched stores */
    struct log_entry entries[];
} *write_log;

extern long birth;

/* Locks `quiet.value` and logs the value that the caller must now write to it. */
struct log_entry *begin_write(enum write_kind kind);
/* Checks that the value arrived, and unlocks it. */
void end_write(struct log_entry *entry);
/* One plain, logged write to `quiet.value`. */
long store(struct actor *actor);
/* If the log wants patches, makes logged writes until the inline engine has patched them. */
void warm_up(struct actor *actor);

void install_handlers(bool ignore_sigtrap);
/* How often this thread has handled the signal. */
int times_handled(int number);

/* While a thread blocks SIGCHLD, as posix_spawn does, the kernel queues that signal although it is
 * ignored. It then interrupts another thread's call, with or without a debugger. */
extern atomic_long spawns_begun, spawns_ended;
