/* Allocates memory, and aborts if there is none. */
#include "base/memory.h"

#include <string.h>

static void *checked(void *allocation)
{
    if (!allocation) {
        fputs("debugd: out of memory\n", stderr);
        abort();
    }
    return allocation;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *xmemdup(const void *bytes, size_t size)
{
    void *copy = xreallocarray(NULL, 1, size);

    return size ? memcpy(copy, bytes, size) : copy;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;

    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}
