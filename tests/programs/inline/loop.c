/* loop SCENE COUNT: makes COUNT stores once they are patched, and prints how many it has made. */
#include <pthread.h>
#include <unistd.h>

#include "patched.h"

enum { THREADS = 4 };

#ifdef FILLS_LAST_PAGE
/* The program's code then ends a few bytes before the end of a page. */
__asm__(".pushsection .fini; .balign 4096, 0x90; .fill 4096 - 32, 1, 0x90; .popsection");
#endif

volatile long counter, second;
long limit = 5;
long *limit_pointer = &limit;
static long count, made;

__attribute__((noinline)) static void bump(void)
{
    counter++; // the hot store
    made++;
}

__attribute__((noinline)) static void by_left(void)
{
    bump();
    __asm__ volatile("nop");
}

__attribute__((noinline)) static void by_right(int depth)
{
    if (depth)
        by_right(depth - 1);
    else
        bump();
    __asm__ volatile("nop; nop");
}

__attribute__((noinline)) static void stray(void)
{
    void *(*volatile fill)(void *, int, size_t) = memset;

    fill((void *)&counter, 0xff, sizeof counter);
    __asm__ volatile("nop");
}

__attribute__((noinline)) static void *add(void *unused)
{
    for (long i = 0; i < count; i++)
        __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
    return unused;
}

static void run_threads(void)
{
    void *(*volatile start)(void *) = add;
    pthread_t threads[THREADS];

    count = 1;
    UNTIL_PATCHED(&counter, (start(NULL), made++));
    count = limit;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, add, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    made += THREADS * count;
}

static volatile bool is_over;

__attribute__((noinline)) static void *add_until_over(void *unused)
{
    while (!is_over)
        __atomic_fetch_add(&counter, 2, __ATOMIC_SEQ_CST);
    return unused;
}

/* The other thread overwrites each odd value long before its trap is handled. */
static void race_with_strays(long strays)
{
    pthread_t thread;

    pthread_create(&thread, NULL, add_until_over, NULL);
    while (!is_patched(&counter))
        continue;
    for (long i = 0; i < strays; i++) {
        const long before = counter;

        while (counter - before < 100000)
            continue;
        __atomic_store_n(&counter, -1000000000001, __ATOMIC_SEQ_CST);
        while (counter == -1000000000001)
            continue;
    }
    is_over = true;
    pthread_join(thread, NULL);
}

static void mix_with_traps(long rounds)
{
    int ends[2];

    CHECK(!pipe(ends));
    for (long i = 0; i < rounds; i++) {
        for (int j = 0; j < 100; j++)
            bump();
        if (i % 2) {
            CHECK(write(ends[1], &i, sizeof i) == sizeof i);
            CHECK(read(ends[0], (void *)&counter, sizeof i) == sizeof i);
        } else {
            __asm__ volatile("fildq %1; fistpq %0" : "=m"(counter) : "m"(i));
        }
        made++;
    }
}

int main(int argc, char **argv)
{
    const char *scene = argv[1];
    const long wanted = strtol(argv[2], NULL, 10);

    if (argc > 3) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (!strcmp(scene, "threads")) {
        limit = wanted;
        run_threads();
    } else if (!strcmp(scene, "race")) {
        race_with_strays(wanted);
    } else if (!strcmp(scene, "unpatched")) {
        while (made < wanted)
            bump();
    } else {
        UNTIL_PATCHED(&counter, bump());
    }
    if (!strcmp(scene, "mixed"))
        mix_with_traps(wanted);
    for (long i = 0; !strcmp(scene, "paths") && i < wanted; i++) {
        by_left();
        by_right(i % 3);
    }
    for (long i = 0, is_stray = !strcmp(scene, "stray");
         (is_stray || !strcmp(scene, "plain")) && i < wanted; i++) {
        bump();
        if (is_stray && i == wanted / 2)
            stray();
    }
    for (long i = 0; !strcmp(scene, "two") && i < wanted; i++) {
        bump();
        second = counter;
    }
    fprintf(stderr, "made %ld\n", made);
    return 0;
}
