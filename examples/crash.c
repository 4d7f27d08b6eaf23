/* It crashes on a null pointer, long after the mistake. */
#include <stdio.h>

struct job {
    struct job *next;
    int cost;
} jobs[100];

struct job *volatile current;

static __attribute__((noinline)) void start(struct job *job)
{
    current = job;
}

static __attribute__((noinline)) void retry_later(void)
{
    current = current->next;
}

int main(void)
{
    int total = 0;

    for (int i = 0; i < 100; i++) {
        start(&jobs[i]);
        if (i == 71)
            retry_later();
        total += current->cost;
    }
    printf("%d\n", total);
    return 0;
}
