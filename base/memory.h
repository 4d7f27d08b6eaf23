/* Allocates memory, and frees variables when they leave their scope. Running out of memory aborts,
 * so callers never check for it, and must bound any size that comes from outside. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/error.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* The caller frees what these return. */
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *bytes, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);
NEVER_NULL PRINTF_LIKE(1, 0) char *xvasprintf(const char *format, va_list arguments);

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define UNUSED __attribute__((unused))

/* Defines what AUTO(destructor) calls when a pointer leaves its scope. */
#define DEFINE_CLEANUP(type, destructor)                                                           \
    static inline void cleanup_##destructor(__typeof__(type) *pointer)                             \
    {                                                                                              \
        if (*pointer)                                                                              \
            destructor(*pointer);                                                                  \
    }
#define AUTO(destructor) __attribute__((cleanup(cleanup_##destructor)))
#define AUTO_FREE AUTO(free)
#define AUTO_CLOSE AUTO(close)

static inline void cleanup_free(void *pointer)
{
    free(*(void **)pointer);
}

static inline void cleanup_close(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(struct error *, error_free)

/* These move ownership out of a variable: they return its value, and leave it empty. */
#define TAKE_AS(variable, empty)                                                                   \
    ({                                                                                             \
        __typeof__(variable) taken = (variable);                                                   \
        (variable) = (empty);                                                                      \
        taken;                                                                                     \
    })
#define TAKE(pointer) TAKE_AS(pointer, NULL)
#define TAKE_FD(fd) TAKE_AS(fd, -1)
