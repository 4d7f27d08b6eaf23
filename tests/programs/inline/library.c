/* A library with a store through a pointer. */
void add_one(volatile long *counter);

void add_one(volatile long *counter)
{
    ++*counter;
}
