/* A second source file for values.c, with names that clash and a struct that only it defines. */
#define KEPT __attribute__((used))

struct hidden {
    int secret;
};

KEPT static struct hidden instance = {99};
KEPT static long limit = 200;
struct hidden *const other_hidden = &instance;

int other_count(int by)
{
    KEPT static volatile int calls = 6, unique = 12;

    return calls += by + unique - 12;
}
