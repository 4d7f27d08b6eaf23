/* overflow SCENE: overflows the main stack, which `*block` lies on, and prints where and how. The
 * place is counted from the stack's top, so that it is the same in each run. */
#include <alloca.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "scene.h"

enum { LIMIT = 4 << 20, BLOCK_DEPTH = 1 << 20 };

struct block {
    volatile long values[64];
} *block;

static sigjmp_buf after_overflow;
static siginfo_t fault;
static uintptr_t top;

static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)context;
    fault = *info;
    siglongjmp(after_overflow, signal);
}

static uintptr_t find_top(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];

    CHECK(maps);
    while (fgets(line, sizeof line, maps) && !strstr(line, "[stack]"))
        continue;
    fclose(maps);
    return strtoul(strchr(line, '-') + 1, NULL, 16);
}

static DISTINCT long recurse(long depth)
{
    volatile long frame[32];

    frame[0] = depth;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void set_limit(pid_t pid, rlim_t size)
{
    struct rlimit limit;

    CHECK(!prlimit(pid, RLIMIT_STACK, NULL, &limit));
    limit.rlim_cur = size;
    CHECK(!prlimit(pid, RLIMIT_STACK, &limit, NULL));
}

static void set_limit_from_child(rlim_t size)
{
    if (!fork()) {
        set_limit(getppid(), size);
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
}

/* The kernel grows a stack for an access at any distance from the stack pointer. */
static void change_limit(const char *scene)
{
    char *const beyond = (char *)top - LIMIT * 3 / 2, *const edge = (char *)top - LIMIT - PAGE_MAX;

    if (!strcmp(scene, "raised") || !strcmp(scene, "lowered"))
        set_limit(0, scene[0] == 'r' ? 2 * LIMIT : LIMIT / 2);
    if (strstr(scene, "by_child"))
        set_limit_from_child(2 * LIMIT);
    if (!strcmp(scene, "jump_by_child"))
        *(volatile char *)beyond = 1;
    if (!strcmp(scene, "call_by_child"))
        CHECK(read(open("/dev/zero", O_RDONLY), beyond, 1) == 1);
    if (!strcmp(scene, "maps_read"))
        CHECK(find_top() == top);
    if (!strcmp(scene, "mapped_there")) {
        CHECK(mmap(edge, PAGE_MAX, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == edge);
        CHECK(!munmap(edge, PAGE_MAX));
    }
}

static DISTINCT void overflow(int argc, char **argv)
{
    struct block local;

    block = &local;
    ready(argc, argv);
    change_limit(argv[1]);
    if (!sigsetjmp(after_overflow, 1))
        recurse(0);
    block->values[0] = 1;
    fprintf(stderr, "code %d, %lu pages deep\n", fault.si_code,
            (unsigned long)(top - 1 - (uintptr_t)fault.si_addr) / getpagesize());
}

int main(int argc, char **argv)
{
    static char own_stack[PAGE_MAX];
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};

    top = find_top();
    set_limit(0, LIMIT);
    CHECK(!sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL));
    CHECK(!sigaction(SIGSEGV, &action, NULL));
    *(volatile char *)alloca(BLOCK_DEPTH) = 1;
    overflow(argc, argv);
    return 0;
}
