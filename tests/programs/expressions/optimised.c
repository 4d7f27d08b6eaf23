/* Variables that optimised code does not store anywhere, but whose values DWARF can compute. */
#include <unistd.h>

#define NOT_INLINED __attribute__((noinline))

struct pair {
    long first, second;
};

struct link {
    const struct link *next;
};

volatile int sink = 21;

NOT_INLINED void hold(void)
{
    char byte;

    if (write(1, "\n", 1) == 1 && read(0, &byte, 1) == 1)
        sink++;
}

static inline long through_pointers(const struct pair *pair, const long *part)
{
    hold();
    return pair->first + *part;
}

NOT_INLINED long computed(int count)
{
    const struct pair local = {count, 7};
    const double half = count * 0.5;
    const float lower = -(float)count - 0.25F;
    const int third = (int)(count / 3.5);

    (void)half, (void)lower, (void)third;
    return through_pointers(&local, &local.second);
}

NOT_INLINED void leave(int result)
{
    sink = result;
}

NOT_INLINED void ends_in_a_jump(int overwritten)
{
    sink = overwritten;
    leave((int)computed(21));
}

NOT_INLINED void called_through_pointer(int forgotten)
{
    sink = forgotten;
    ends_in_a_jump(33);
    sink++;
}

/* Its first instruction is the head of the loop. */
NOT_INLINED void walk(const struct link *head)
{
    const struct link *link = head;

    do
        sink = 0;
    while ((link = link->next));
}

void (*volatile pointer)(int) = called_through_pointer;

int main(int argc, char **argv)
{
    static const struct link last, middle = {&last}, first = {&middle};
    void (*const call)(int) = pointer;

    walk(&first);
    if (argc > 1 || !argv)
        return 0;
    call(44);
    return call == pointer ? 0 : 1;
}
