/* Two builds of this have their variables in opposite order. */
#ifdef SWAPPED
long second = 2, first = 1;
#else
long first = 1, second = 2;
#endif

struct {
    long low, high;
} volatile range;

__attribute__((noinline)) static void store(long *variable, long value)
{
    *variable = value;
}

void count(void)
{
    store(&first, 10);
    store(&second, 20);
    range.high = 30;
}
