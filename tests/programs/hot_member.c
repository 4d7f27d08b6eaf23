/* Spends its time on cache misses at one member, in a thread that it makes, for argv[1] seconds of
 * CPU time. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { NODES = 1 << 17, STRIDE = 40503 };

struct node {
    long cold[9];
    struct {
        int weight;
        struct node *next;
    } edge;
};

static double seconds;

static void *chase(void *start)
{
    struct node *node = start;

    while ((double)clock() / CLOCKS_PER_SEC < seconds)
        for (int i = 0; i < NODES; i++)
            node = node->edge.next;
    return node;
}

int main(int argc, char **argv)
{
    struct node *nodes = calloc(NODES, sizeof *nodes);
    pthread_t thread;

    seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    for (long i = 0; i < NODES; i++)
        nodes[i].edge.next = &nodes[(i * STRIDE + 1) % NODES];
    pthread_create(&thread, NULL, chase, nodes);
    pthread_join(thread, NULL);
    return 3;
}
