/* A length from a packet is trusted, and _FORTIFY_SOURCE stops the copy. */
#include <stdio.h>
#include <string.h>

#include "apart.h"

unsigned char packet[128] = {90, 'n', 'a', 'm', 'e'};

APART void greet(const unsigned char *bytes)
{
    char name[32] = "";

    memcpy(name, bytes + 1, bytes[0]); /* GUILTY */
    puts(name);
}

int main(void)
{
    greet(packet);
    return 0;
}
