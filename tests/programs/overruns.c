/* Indexes that leave their arrays, and a copy that changes two members of a long struct. */
#include <stdlib.h>

#define APART __attribute__((noinline))

struct conn {
    long long id;
    short ports[4];
    struct {
        int low, high;
    } ranges[2];
    long long secret;
} global, *on_heap;

struct halves {
    int first[4], second[4];
} halves;

struct settings {
    long long first_limit, second_limit, third_limit;
    char greeting[4];
    short greeting_count; /* and padding */
} settings;

APART void fill_ports(struct conn *conn, int count)
{
    for (int i = 0; i < count; i++)
        ((volatile short *)conn->ports)[i] = (short)(i + 1);
}

APART void set_range(struct conn *conn, int index)
{
    conn->ranges[index].high = 77;
}

APART void set_port(struct conn *conn, int index)
{
    conn->ports[index] = 9;
}

APART void set_previous(struct halves *both, long index)
{
    both->second[index - 1] = 5;
}

APART void set_first(struct halves *both, long index)
{
    both->first[index] = 6;
}

APART void greet(char *text)
{
    *(volatile long long *)text = 0x0101010100696868;
}

APART void ready(void)
{
    __asm__ volatile("" ::: "memory");
}

int main(int argc, char **argv)
{
    (void)argv;
    on_heap = calloc(1, sizeof *on_heap);
    ready();
    fill_ports(&global, 12 + argc);
    set_range(on_heap, 1 + argc);
    set_port(on_heap, -argc);
    set_previous(&halves, 1 + argc);
    for (int i = 0; i < 5 + argc; i++)
        set_first(&halves, i);
    greet(settings.greeting);
    return 0;
}
