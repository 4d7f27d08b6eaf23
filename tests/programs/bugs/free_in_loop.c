/* A list is walked through a node that has just been freed. */
#include <stdlib.h>

#include "apart.h"

struct node {
    struct node *next;
    int is_done;
};

struct node *head;

APART void push(int is_done)
{
    struct node *node = malloc(sizeof *node);

    *node = (struct node){head, is_done};
    head = node;
}

APART void discard(struct node *node)
{
    free(node); /* GUILTY */
    head = NULL;
}

int main(void)
{
    for (int i = 0; i < 5; i++)
        push(i == 2);
    for (struct node *node = head; node; node = node->next)
        if (node->is_done)
            discard(node);
    return 0;
}
