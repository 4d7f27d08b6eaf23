/* A server whose child and grandchild exist before "ready". Each writes after a line is read. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

volatile long generation;

int main(void)
{
    long depth = 0;

    while (depth < 2 && !fork())
        depth++;
    if (depth == 2) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    wait(NULL);
    generation = depth + 1;
    return 0;
}
