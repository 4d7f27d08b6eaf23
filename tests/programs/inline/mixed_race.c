/* mixed_race PATCHED MIXED ROUNDS TRAPS STORES PAUSE: threads add 1 to a counter atomically.
 * PATCHED of them use only a patched store. In each of their ROUNDS, MIXED others make TRAPS stores
 * that cannot be patched and STORES that are, and then sleep for PAUSE microseconds. */
#include <pthread.h>
#include <sys/mman.h>

#include "patched.h"

enum { PAGE = 4096, THREADS_MAX = 8 };

volatile long counter __attribute__((aligned(PAGE)));
static volatile bool is_over;
static int rounds, traps, stores, pause_us;
static void (*add_with_trap)(volatile long *);

__attribute__((noinline)) static void add_patched(void)
{
    __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
}

/* The engine never patches generated code. This is `lock incq (%rdi); ret`. */
static void generate_store(void)
{
    static const uint8_t code[] = {0xf0, 0x48, 0xff, 0x07, 0xc3};
    void *page =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(page != MAP_FAILED);
    add_with_trap = memcpy(page, code, sizeof code);
}

static void *add_until_over(void *unused)
{
    while (!is_over)
        add_patched();
    return unused;
}

/* A thread that wakes from its pause may preempt another in the middle of a patched store. */
static void *add_in_both_ways(void *unused)
{
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < traps; i++)
            add_with_trap(&counter);
        for (int i = 0; i < stores; i++)
            add_patched();
        if (pause_us)
            usleep(pause_us);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS_MAX];

    CHECK(argc == 7);

    const int patched = atoi(argv[1]), mixed = atoi(argv[2]);
    CHECK(patched + mixed <= THREADS_MAX);
    rounds = atoi(argv[3]);
    traps = atoi(argv[4]);
    stores = atoi(argv[5]);
    pause_us = atoi(argv[6]);
    generate_store();
    UNTIL_PATCHED(&counter, add_patched());
    for (int i = 0; i < mixed + patched; i++)
        CHECK(!pthread_create(&threads[i], NULL, i < mixed ? add_in_both_ways : add_until_over,
                              NULL));
    for (int i = 0; i < mixed + patched; i++) {
        is_over = i >= mixed;
        pthread_join(threads[i], NULL);
    }
    fprintf(stderr, "made %ld\n", counter);
    return 0;
}
