/* A library, for shop.c and steps.c. */
int tax(int amount)
{
    int rate = 19; /* taxes */

    return amount * rate / 100;
}
