/* A refund is subtracted where it should be added. Nothing crashes. */
#include <stdio.h>
#include <stdlib.h>

#include "apart.h"

struct item {
    long price;
    int stock;
};

APART void refund(struct item *item, int count)
{
    item->stock -= count; /* GUILTY */
}

APART void restock(struct item *item, int count)
{
    item->stock += count;
}

APART void audit(const struct item *item)
{
    printf("%d\n", item->stock);
}

int main(void)
{
    struct item *item = calloc(1, sizeof *item);

    for (int day = 0; day < 5; day++) {
        restock(item, 2);
        if (day == 3)
            refund(item, 20);
        audit(item);
    }
    return 0;
}
