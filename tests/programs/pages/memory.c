/* `*block` in each kind of memory, and the program's own changes to its mappings. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "scene.h"

struct block {
    long values[64];
    struct {
        char name[100];
        unsigned low : 3, high : 5;
    } record;
};

volatile struct block *block, initialised = {{[9] = 1}};
volatile long array[1 << 17] PAGE_ALIGNED;
volatile struct {
    long watched[16], neighbour;
} crowd PAGE_ALIGNED;

enum { SIZE = 4 * PAGE_MAX, THREADS = 4, WRITES = 500 };

static char *region;

static char *map(void *place, int flags)
{
    char *start = mmap(place, SIZE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

    CHECK(start != MAP_FAILED);
    return start;
}

static void ignore(int signal)
{
    (void)signal;
}

static DISTINCT void touch(void)
{
    int line[2];

    block->values[3] = 1;
    signal(SIGUSR1, ignore);
    raise(SIGUSR1);
    block->record.high = 9;
    CHECK(!pipe(line) && write(line[1], "a name of some length", 21) == 21);
    CHECK(read(line[0], (char *)block->record.name + 1, 99) == 21 && block->values[3] == 1);
}

static void remap(void)
{
    block->values[0] = 1;
    CHECK(!mprotect(region, SIZE, PROT_NONE) && !mprotect(region, SIZE, PROT_READ | PROT_WRITE));
    block->values[0] = 2;
    CHECK(!munmap(region, SIZE) && map(region, MAP_PRIVATE | MAP_FIXED) == region);
    block->values[0] = 3;
    region[0] = region[SIZE - 1] = 1;

    char *moved = mremap(region, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, map(NULL, MAP_PRIVATE));
    CHECK(moved != MAP_FAILED && *(long *)(moved + PAGE_MAX) == 3);
    *(volatile long *)(moved + PAGE_MAX) = 4;
    CHECK(mremap(moved, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, region) == region);
    block->values[0] = 5;
    CHECK(!madvise(region, SIZE, MADV_DONTNEED) && !block->values[0]);
}

static void move_break(void)
{
    block->values[0] = 1;
    CHECK(sbrk(-SIZE) != (void *)-1 && sbrk(SIZE) != (void *)-1);
    block->values[0] = 2;
}

static void *fill(void *first)
{
    for (long i = 0; i < WRITES; i++) {
        array[(i * THREADS + (long)first) * 61] = -i - 1;
        __atomic_fetch_add(&array[1], 1, __ATOMIC_RELAXED);
    }
    return NULL;
}

static void race(void)
{
    pthread_t threads[THREADS];

    for (long i = 0; i < THREADS; i++)
        threads[i] = start(fill, (void *)i);
    for (long i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CHECK(array[1] == THREADS * WRITES);
}

static void jostle(void)
{
    for (int i = 0; i < 1500; i++)
        crowd.neighbour = i;
    crowd.watched[2] = 1;
}

static void confine(void)
{
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
    ready(0, NULL);
    block->values[0] = 1;
    syscall(SYS_exit, 0);
}

static void confine_later(void)
{
    block->values[0] = 7;
    confine();
}

static void on_own_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    array[(1 << 17) - 1] = 1;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, (void *)array, sizeof array);
    CHECK(!pthread_create(&thread, &attributes, (void *(*)(void *))(void *)getppid, NULL));
    pthread_join(thread, NULL);
}

static DISTINCT long descend(int depth)
{
    volatile char frame[4000];

    frame[0] = 1;
    return depth ? descend(depth - 1) + frame[0] : 0;
}

/* The block is on the lowest page that the stack has ever had. */
static DISTINCT void grow_stack(int argc, char **argv)
{
    volatile struct block blocks[1000];

    block = blocks;
    block->values[0] = 0;
    ready(argc, argv);
    block->values[0] = 1;
    CHECK(descend(100) == 100);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"data", touch},
        {"heap", touch},
        {"stack", touch},
        {"shared", touch},
        {"remap", remap},
        {"break", move_break},
        {"race", race},
        {"jostle", jostle},
        {"confine_later", confine_later},
        {"own_stack", on_own_stack},
        {0},
    };
    struct block local = {0};
    const char *name = argv[1];

    block = &initialised;
    if (!strcmp(name, "confine"))
        confine();
    if (!strcmp(name, "grow_stack")) {
        grow_stack(argc, argv);
        return 0;
    }
    if (!strcmp(name, "heap"))
        block = calloc(1, sizeof *block);
    if (!strcmp(name, "stack"))
        block = &local;
    if (!strcmp(name, "shared") || !strcmp(name, "remap"))
        region = map(NULL, *name == 's' ? MAP_SHARED : MAP_PRIVATE);
    if (!strcmp(name, "break"))
        region = (char *)((long)sbrk(SIZE) / 8 * 8 + 8);
    if (region)
        block = (void *)(region + PAGE_MAX);
    return play(scenes, argc, argv);
}
