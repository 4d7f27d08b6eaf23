/* scenes WAY THREADS ROUNDS [wait]: each thread adds 1 to `counter` ROUNDS times, in that way. With
 * 0 rounds they go on until the input ends. It fails if an increment was lost. */
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <unistd.h>

#include "../cases/case.h"

volatile long counter, other;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile bool is_over;
static long rounds, made;
static void (*add)(void);

static DISTINCT void by_amo(void)
{
    __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
}

static DISTINCT void by_sequence(void)
{
    long seen = counter;

    while (!__atomic_compare_exchange_n(&counter, &seen, seen + 1, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
        ;
}

/* A sequence with three exits, which is more than QEMU has triggers. */
#define SEQUENCE(extra)                                                                            \
    long value, failed;                                                                            \
    __asm__ volatile("1: lr.d %0, (%2)\n" extra "\n bltz %0, 2f\n beq %0, %2, 3f\n"                \
                     "addi %0, %0, 1\n sc.d %1, %0, (%2)\n bnez %1, 1b\n 2: nop\n 3:"              \
                     : "=&r"(value), "=&r"(failed)                                                 \
                     : "r"(&counter)                                                               \
                     : "memory")

static DISTINCT void by_many_exits(void)
{
    SEQUENCE("");
}

/* The ISA promises no progress to a sequence with a multiplication, and the module has none. */
static DISTINCT void by_unusual(void)
{
    SEQUENCE("mul %1, %0, %0");
}

/* The module steps over a store from a floating-point register. */
static DISTINCT void by_float(void)
{
    double next;

    pthread_mutex_lock(&lock);
    memcpy(&next, &(long){counter + 1}, sizeof next);
    __asm__ volatile("fsd %1, %0" : "=m"(counter) : "f"(next));
    pthread_mutex_unlock(&lock);
}

static DISTINCT void by_read(void)
{
    long next;
    int ends[2];

    pthread_mutex_lock(&lock);
    next = counter + 1;
    if (pipe(ends) || write(ends[1], &next, 8) != 8 || read(ends[0], (void *)&counter, 8) != 8)
        abort();
    pthread_mutex_unlock(&lock);
    close(ends[0]);
    close(ends[1]);
}

static void *work(void *number)
{
    cpu_set_t cpus = {0};
    long done = 0;

    CPU_SET((long)number % 2, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    for (; rounds ? done < rounds : !is_over; done++) {
        add();
        if (!rounds)
            usleep(2000);
    }
    __atomic_fetch_add(&made, done, __ATOMIC_SEQ_CST);
    return NULL;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*add)(void);
    } ways[] = {{"amo", by_amo},         {"sequence", by_sequence}, {"exits", by_many_exits},
                {"unusual", by_unusual}, {"float", by_float},       {"read", by_read}};
    const long count = atol(argv[2]);
    pthread_t threads[16];

    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (!strcmp(argv[1], ways[i].name))
            add = ways[i].add;
    rounds = atol(argv[3]);
    ready(argc, argv);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    while (!rounds && getchar() != EOF)
        ;
    is_over = true;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", made);
    return counter != made;
}
