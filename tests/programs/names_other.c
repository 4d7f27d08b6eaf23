/* A second static of the same name as one in names.c. */
static int limit;

int *other_limit(void)
{
    return &limit;
}
