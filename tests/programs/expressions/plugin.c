/* A library with thread-local variables. */
__thread int plugin_first = 5;
__thread long plugin_own[3] = {7, 8, 9};

void plugin_use(void)
{
    plugin_first++;
}
