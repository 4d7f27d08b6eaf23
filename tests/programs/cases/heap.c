/* A pointer is set, moves on and is cleared, and its old object is written once more. */
#include "case.h"

struct object {
    long header[2];
    volatile long references;
};

struct object *volatile current;

static DISTINCT void retain(void)
{
    current->references++;
}

static DISTINCT void stale_write(struct object *old)
{
    old->references = 99;
}

int main(int argc, char **argv)
{
    struct object *first = calloc(1, sizeof *first), *second = calloc(1, sizeof *second);

    first->references = 1;
    second->references = 50;
    current = first;
    ready(argc, argv);
    retain();
    current = second;
    stale_write(first);
    retain();
    current = NULL;
    return second->references != 51;
}
