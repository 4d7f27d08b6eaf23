/* Maps system call numbers to names and back. arch.mk generates the tables. */
#include "arch/syscalls.h"

#include <string.h>

struct syscall {
    long number;
    const char *name;
};

static const struct syscall native[] = {
#include <syscalls/unistd.h>
    {0, NULL},
};

static const struct syscall compat[] = {
#include <syscalls/unistd_32.h>
    {0, NULL},
};

static const char *find_name(const struct syscall *entry, long number)
{
    while (entry->name && entry->number != number)
        entry++;
    return entry->name;
}

const char *native_syscall_name(const struct arch *arch, long number)
{
    return arch == arch_host() ? find_name(native, number) : NULL;
}

const char *compat_syscall_name(const struct arch *host, long number)
{
    return host == arch_host() ? find_name(compat, number) : NULL;
}

long syscall_number(const struct arch *arch, const char *name)
{
    for (const struct syscall *entry = arch == arch_host() ? native : compat; entry->name; entry++)
        if (*entry->name == *name && !strcmp(entry->name, name))
            return entry->number;
    return -1;
}

long syscall_failure(int64_t number, int64_t result, int *error)
{
    if (number < 0 || result >= 0 || result < -MAX_ERRNO)
        return -1;
    *error = (int)-result;
    return number;
}
