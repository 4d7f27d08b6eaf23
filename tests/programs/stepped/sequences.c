/* Works on one word with exclusive sequences, and checks each result. Build it for plain ARMv8.0,
 * so that the compiler writes the sequences. It prints how many stores it has made. */
#include <pthread.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cases/case.h"

enum { THREADS = 3, TURNS = 40 };

/* Nothing else writes its page, so the first store needs a page fault. */
union {
    uint8_t byte;
    uint16_t half;
    uint32_t word;
    uint64_t whole;
    double real;
    uint64_t pair[2];
    char page[4096];
} lock __attribute__((aligned(4096)));

static unsigned stores;

#define ORDER __ATOMIC_SEQ_CST
#define EXPECT(result, value) expect((result) == (value), __LINE__)

static void expect(int holds, int line)
{
    if (!holds)
        exit(printf("wrong at line %d\n", line));
    stores++;
}

/* The low eight bytes go through 1, 2, 3 and so on. */
static DISTINCT void use_each_kind(void)
{
    uint32_t expected = 6;
    uint64_t low, high;
    uint32_t failed;

    EXPECT(__atomic_fetch_add(&lock.whole, 1, ORDER), 0);
    EXPECT(__atomic_add_fetch(&lock.byte, 1, __ATOMIC_RELAXED), 2);
    EXPECT(__atomic_fetch_or(&lock.half, 1, __ATOMIC_ACQUIRE), 2);
    EXPECT(__atomic_exchange_n(&lock.word, 4, __ATOMIC_RELEASE), 3);
    EXPECT(__atomic_fetch_xor(&lock.whole, 1, ORDER), 4);
    EXPECT(__sync_val_compare_and_swap(&lock.byte, 5, 6), 5);
    while (!__atomic_compare_exchange_n(&lock.word, &expected, 7, 1, ORDER, ORDER))
        ;
    EXPECT(expected, 6);
    EXPECT(__sync_val_compare_and_swap(&lock.whole, 1, 0), 7);
    stores--;
    __asm__ volatile("1: ldaxp %0, %1, %3; adds %0, %0, #1; adc %1, %1, xzr;"
                     "stlxp %w2, %0, %1, %3; cbnz %w2, 1b"
                     : "=&r"(low), "=&r"(high), "=&r"(failed), "+Q"(lock.pair)
                     :
                     : "cc");
    EXPECT(low + high, 8);
}

static DISTINCT void *add_many(void *nothing)
{
    for (int i = 0; i < TURNS; i++)
        __atomic_fetch_add(&lock.whole, 1, ORDER);
    return nothing;
}

static void race(void)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, add_many, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    stores = THREADS * TURNS;
}

/* The child works on its own copy of the word. */
static void add_in_child(void)
{
    int status = 1;

    if (!fork())
        _exit(add_many(NULL) || lock.whole != TURNS);
    wait(&status);
    EXPECT(status, 0);
    lock.whole = 1;
}

/* The module does not run floating-point instructions. */
static DISTINCT void add_reals(void)
{
#ifdef __aarch64__
    uint64_t bits;
    uint32_t failed;

    for (int i = 0; i < TURNS; i++)
        __asm__ volatile("1: ldxr %0, %2; fmov d0, %0; fmov d1, #1.0; fadd d0, d0, d1; fmov %0, d0;"
                         "stxr %w1, %0, %2; cbnz %w1, 1b"
                         : "=&r"(bits), "=&r"(failed), "+Q"(lock.whole)
                         :
                         : "d0", "d1");
#endif
    stores = TURNS;
}

/* Prints the word's address, and waits for a line. A last line then ends the program. */
int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";

    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("ready %p\n", (void *)&lock);
    getchar();
    if (!strcmp(mode, "race"))
        race();
    else if (!strcmp(mode, "child"))
        add_in_child();
    else if (!strcmp(mode, "reals"))
        add_reals();
    else
        use_each_kind();
    printf("done %u\n", stores);
    getchar();
    return strcmp(mode, "reals") ? lock.whole != stores : lock.real != stores;
}
