/* A recursion that calls itself twice on one line. */
static long leaves(int depth)
{
    if (!depth)
        return 1;
    const long below = leaves(depth - 1) + leaves(depth - 1);
    return below;
}

int main(void)
{
    return leaves(14) != 1 << 14;
}
