/* remote [THREADS [DEPTH]]: the program that debuggers are timed on. It has a block of memory to
 * read, one source line that holds a loop, and plain lines to step over. They run DEPTH calls deep,
 * beside idle threads. With a third argument, it prints a line and waits for one. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

uint8_t block[64 << 20];
volatile long total;

static void spin(void)
{
    /* clang-format off */
    for (volatile int i = 0; i < 1000; i++) continue;
    /* clang-format on */
}

static void visit(long number)
{
    total += number;
}

static void walk(void)
{
    for (long i = 0; i < 100000; i++) {
        total = total * 3 + i;
        visit(i);
    }
}

static void descend(long depth)
{
    if (depth > 1) {
        descend(depth - 1);
    } else {
        spin();
        walk();
    }
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 1; i > 1; i--)
        pthread_create(&thread, NULL, idle, NULL);
    if (argc > 3) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    /* Half is left as zeros, which the protocol compresses. */
    for (uint32_t i = 0; argc < 2 && i < sizeof block / 2; i++)
        block[i] = i * 2654435761U >> 24;
    descend(argc > 2 ? strtol(argv[2], NULL, 10) : 1);
    return 0;
}
