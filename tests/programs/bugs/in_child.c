/* A forked worker truncates a pointer to 32 bits, and its parent only sees it fail. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "apart.h"

struct event {
    int kind;
    void *context;
};

struct event queue[4];

APART void post(int index, unsigned context)
{
    queue[index].kind = 1;
    queue[index].context = (void *)(uintptr_t)context; /* GUILTY */
}

APART int handle(const struct event *event)
{
    return *(const int *)event->context;
}

int main(void)
{
    int status;

    if (!fork()) {
        post(2, (uintptr_t)calloc(1, sizeof(int)));
        return handle(&queue[2]);
    }
    wait(&status);
    return status != 0;
}
