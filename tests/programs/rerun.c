/* One variable of each kind that a watch must find again in a later run. */
#include <stdlib.h>

struct item {
    int price;
};

__thread int per_thread;
int shadowed;

static void ready(void)
{
}

static void work(void)
{
    static int calls;
    struct item *item = NULL;
    int shadowed = 0;

    ready(); /* set here */
    calls = 1;
    shadowed = 2;
    per_thread = 3;
    item = calloc(1, sizeof *item);
    item->price = shadowed + calls + 1;
    free(item);
}

int main(void)
{
    shadowed = 9;
    work();
    return 0;
}
