/* A login that hands out administrator rights, though no line of it says so. */
#include <stdio.h>

struct account {
    char name[16];
    int is_admin;
} account;

static __attribute__((noinline)) void copy_word(char *to, const char *from)
{
    while (*from > ' ')
        *to++ = *from++;
}

static __attribute__((noinline)) void log_in(const char *line)
{
    copy_word(account.name, line);
    printf("%.16s is %s\n", account.name, account.is_admin ? "an administrator" : "a guest");
}

int main(int argc, char **argv)
{
    log_in(argc > 1 ? argv[1] : "a-name-too-long-1 from the network");
    return 0;
}
