/* Pointers to a constant string, to one on the stack, to one that changes, and into a variable. */
#include <string.h>

const char *volatile message;
char changing[8] = "before";
int table[4];

__attribute__((noinline)) void take(const char *constant, const char *local, const int *element)
{
    __asm__ volatile("" : : "r"(constant), "r"(local), "r"(element) : "memory");
}

int main(int argc, char **argv)
{
    char local[16] = "on the stack";

    (void)argv;
    message = "plain\033[2J";
    strcpy(changing, "after");
    message = changing;
    take("constant", local, table + argc);
    return 0;
}
