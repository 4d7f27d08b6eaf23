/* Calls count(), with an argument only after it has read a line. */
#include <stdio.h>

void count(void);

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    count();
    return 0;
}
