/* The program ends itself when its configuration is missing. */
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    if (!fopen("/nonexistent/server.ini", "r"))
        abort();
    return 0;
}
