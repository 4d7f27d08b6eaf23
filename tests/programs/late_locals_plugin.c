/* A library with a thread-local, and a pointer that is right only once it has been relocated. */
__thread volatile long plugin_own = 7;

static volatile long cell;
volatile long *plugin_pointer = &cell;

void plugin_set(long value)
{
    plugin_own = value;
    *plugin_pointer = value;
}

__attribute__((constructor)) static void begin(void)
{
    plugin_set(2);
}
