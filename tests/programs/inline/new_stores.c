/* One store after another becomes hot, so the engine keeps changing its patches. Meanwhile other
 * threads keep entering its runtime, to fork or to wait for its lock. No increment may be lost. */
#include <pthread.h>
#include <sys/wait.h>

#include "patched.h"

enum { WRITERS = 2, TURNS = 1000, BATCHES = 4 };

volatile long counter __attribute__((aligned(4096)));
static volatile bool is_over;

/* Returns how many increments it has made. The asm keeps gcc from merging the functions. */
#define HOT_STORE(name)                                                                            \
    __attribute__((noinline)) static long name(void)                                               \
    {                                                                                              \
        for (int i = 0; i < TURNS; i++)                                                            \
            __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);                                     \
        __asm__ volatile("# " #name);                                                              \
        return TURNS;                                                                              \
    }
#define FOUR(each, name) each(name##0) each(name##1) each(name##2) each(name##3)
#define SIXTEEN(each, name)                                                                        \
    FOUR(each, name##0) FOUR(each, name##1) FOUR(each, name##2) FOUR(each, name##3)
#define ALL(each) SIXTEEN(each, store0) SIXTEEN(each, store1) SIXTEEN(each, store2)
#define LISTED(name) name,

HOT_STORE(store_always)
ALL(HOT_STORE)

static void *keep_storing(void *made)
{
    while (!is_over) {
        *(long *)made += store_always();
        usleep(100);
    }
    return NULL;
}

static void *keep_forking(void *unused)
{
    for (unsigned turn = 0; !is_over; turn++) {
        const pid_t child = is_patched(&counter) && !usleep(turn % 8 * 250) ? fork() : -1;
        int status = 0;

        if (!child) {
            counter = -1;
            _exit(0);
        }
        CHECK(child < 0 || (waitpid(child, &status, 0) == child && !status));
    }
    return unused;
}

int main(void)
{
    static long (*const stores[])(void) = {ALL(LISTED)};
    pthread_t threads[WRITERS + 1];
    long made[WRITERS] = {0}, total = 0;

    for (int i = 0; i < WRITERS; i++)
        CHECK(!pthread_create(&threads[i], NULL, keep_storing, &made[i]));
    CHECK(!pthread_create(&threads[WRITERS], NULL, keep_forking, NULL));
    for (size_t i = 0; i < sizeof stores / sizeof *stores * BATCHES; i++)
        total += stores[i / BATCHES]();
    is_over = true;
    for (int i = 0; i <= WRITERS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < WRITERS; i++)
        total += made[i];
    CHECK(counter == total);
    fprintf(stderr, "made %ld\n", total);
    return 0;
}
