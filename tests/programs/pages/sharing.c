/* Children that run in their parent's address space, and write `arena` there. */
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>

#include "scene.h"

struct {
    volatile long value;
    int status;
    char rest[2000];
} arena PAGE_ALIGNED;

static char stack[1 << 18] PAGE_ALIGNED;
static int to_child[2], to_parent[2];

static DISTINCT void add_one(void)
{
    arena.value++;
}

static void await_success(pid_t child)
{
    CHECK(waitpid(child, &arena.status, 0) == child && !arena.status);
}

static int store(void *unused)
{
    add_one();
    return unused != NULL;
}

static pid_t start_child(int (*function)(void *), int flags)
{
    const pid_t child = clone(function, stack + sizeof stack, CLONE_VM | SIGCHLD | flags, NULL);

    CHECK(child > 0);
    return child;
}

static void by_vfork(void)
{
    const pid_t child = vfork();

    if (!child)
        _exit(store(NULL));
    await_success(child);
}

static void by_vfork_and_exec(void)
{
    const pid_t child = vfork();

    if (!child) {
        execl("/nonexistent", "none", NULL);
        add_one();
        execl("/proc/self/exe", "sharing", "exit", NULL);
        _exit(1);
    }
    await_success(child);
}

static void by_clone(void)
{
    await_success(start_child(store, 0));
}

static void by_clone_with_handlers(void)
{
    await_success(start_child(store, CLONE_SIGHAND | CLONE_FILES));
}

static int store_in_grandchild(void *unused)
{
    by_vfork();
    return unused != NULL;
}

static void by_grandchild(void)
{
    await_success(start_child(store_in_grandchild, 0));
}

static void by_untraced_clone(void)
{
    await_success(start_child(store, CLONE_UNTRACED));
}

static void by_posix_spawn(void)
{
    pid_t child;

    CHECK(!posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *[]){"sharing", "exit", NULL},
                       environ));
    await_success(child);
    CHECK(posix_spawn(&child, "/nonexistent", NULL, NULL, (char *[]){"none", NULL}, environ));
    add_one();
}

static void by_system(void)
{
    for (int i = 0; i < 3; i++)
        CHECK(WEXITSTATUS(system("exit 3")) == 3); // NOLINT(cert-env33-c): it is the subject
    add_one();
}

static int store_when_told(void *unused)
{
    char byte;

    close(to_child[1]);
    while (read(to_child[0], &byte, 1) == 1)
        CHECK(!store(NULL) && write(to_parent[1], "", 1) == 1);
    return unused != NULL;
}

static pid_t start_listener(int (*function)(void *))
{
    CHECK(!pipe(to_child) && !pipe(to_parent));
    return start_child(function, 0);
}

static void by_earlier_child(void)
{
    char byte;

    CHECK(write(to_child[1], "", 1) == 1 && read(to_parent[0], &byte, 1) == 1);
}

static int outlive_parent(void *unused)
{
    store_when_told(unused);
    add_one();
    CHECK(write(2, "survived\n", 9) == 9);
    return 0;
}

static void by_orphan(void)
{
    start_listener(outlive_parent);
    by_earlier_child();
}

static void by_set_uid_program(void)
{
    const char *program = getenv("PROGRAM");
    pid_t child;

    CHECK(program);
    CHECK(!posix_spawn(&child, program, NULL, NULL, (char *[]){"sharing", "untraced", NULL},
                       environ));
    await_success(child);
    add_one();
}

static void *idle(void *unused)
{
    for (;;)
        usleep(1000);
    return unused;
}

static void *play_alone(void *unused)
{
    start_listener(store_when_told);
    ready(2, (char *[]){"", "wait"});
    add_one();
    by_earlier_child();
    add_one();
    exit(arena.value != 3 || unused);
}

/* The second argument may ask for another thread. The parent writes before and after each child. */
int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"vfork", by_vfork},
        {"vfork_and_exec", by_vfork_and_exec},
        {"clone", by_clone},
        {"clone_with_handlers", by_clone_with_handlers},
        {"grandchild", by_grandchild},
        {"untraced_clone", by_untraced_clone},
        {"posix_spawn", by_posix_spawn},
        {"system", by_system},
        {"earlier_child", by_earlier_child},
        {"orphan", by_orphan},
        {"set_uid_program", by_set_uid_program},
        {0},
    };

    if (!strcmp(argv[1], "exit"))
        return 0;
    if (!strcmp(argv[1], "untraced"))
        return getuid() == geteuid();
    if (!strcmp(argv[1], "without_main_thread")) {
        start(play_alone, NULL);
        pthread_exit(NULL);
    }
    if (argc > 2 && !strcmp(argv[2], "threaded"))
        start(idle, NULL);
    if (!strcmp(argv[1], "earlier_child"))
        start_listener(store_when_told);
    ready(argc, argv);
    add_one();
    CHECK(!play(scenes, 2, argv));
    add_one();
    return arena.value != 3;
}
