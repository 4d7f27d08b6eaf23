/* Two aliases name each other, so resolving one never ends. */
#include <stdio.h>

#include "apart.h"

int target_of[] = {1, 2, 1, -1};

APART void resolve(int alias, int *result)
{
    int found = alias;

    if (target_of[alias] >= 0)
        resolve(target_of[alias], &found);
    *result = found;
}

int main(void)
{
    int result;

    resolve(0, &result);
    return result;
}
