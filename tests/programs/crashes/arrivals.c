/* Gets to the same places many times, of which one matters. Its argument says which scene. */
#include <stdlib.h>
#include <string.h>

struct port {
    int id;
    long traffic;
};

void poll_port(struct port *port)
{
    (void)port;
}

static void ports(void)
{
    struct port *all[3];

    poll_port(NULL);
    for (int i = 0; i < 3; i++) {
        all[i] = malloc(sizeof *all[i]);
        *all[i] = (struct port){i, 0};
        poll_port(all[i]);
        all[i]->traffic = 10 + i;
    }
    for (int i = 0; i < 3; i++)
        all[i]->traffic = 20 + i;
}

void scribble(long *word, long value)
{
    *word = value;
}

long serve(int request)
{
    long guard = 0;

    if (request == 150) /* SERVING */
        scribble(&guard, request);
    return guard;
}

void bystander(void)
{
    volatile long junk[8];

    for (int i = 0; i < 8; i++)
        junk[i] = -1;
}

long descend(int depth, long *outer)
{
    long own = 0;

    if (depth < 2) /* DESCENDING */
        descend(depth + 1, &own);
    scribble(outer, depth);
    return own;
}

int main(int argc, char **argv)
{
    long result;

    if (argc > 1 && !strcmp(argv[1], "ports"))
        ports();
    if (argc > 1 && !strcmp(argv[1], "descend"))
        descend(0, &result);
    for (int i = 0; argc > 1 && !strcmp(argv[1], "serve") && i < 200; i++) {
        serve(i);
        bystander();
    }
    return 0;
}
