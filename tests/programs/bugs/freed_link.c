/* A finished job is updated after it was freed, which ruins the allocator's free list. */
#include <stdlib.h>

#include "apart.h"

struct job {
    long state;
    long owner;
};

struct job *current;

APART struct job *start(long owner)
{
    struct job *job = malloc(sizeof *job);

    *job = (struct job){1, owner};
    return job;
}

APART void finish(struct job *job)
{
    free(job);
}

APART void acknowledge(void)
{
    current->state = 3; /* GUILTY */
}

int main(void)
{
    struct job *first = start(1);

    current = start(2);
    finish(first);
    finish(current);
    acknowledge();
    return start(3)->owner + start(4)->owner != 7;
}
