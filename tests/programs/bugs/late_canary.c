/* Only the 1,500th log line is too long for its buffer. */
#include <stdio.h>

#include "apart.h"

long total;

APART void log_request(int number, const char *agent)
{
    char line[40];

    total += sprintf(line, "request %d from %s", number, agent); /* GUILTY */
    total += line[0];
}

int main(void)
{
    for (int i = 1; i <= 2000; i++)
        log_request(i, i == 1500 ? "Mozilla/5.0 (X11; Linux x86_64)" : "curl");
    return total == 0;
}
