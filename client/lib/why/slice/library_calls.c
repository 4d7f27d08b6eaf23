/* The table of well-known library functions. */
#include "client/lib/why/slice/library_calls.h"

#include <string.h>

static const struct library_call known[] = {
    {CALL_COPY, "memcpy", 0},
    {CALL_COPY, "memmove", 0},
    {CALL_COPY, "mempcpy", 0},
    {CALL_FILL, "memset", 0},
    {CALL_TEXT, "strcpy", 0},
    {CALL_TEXT, "stpcpy", 0},
    {CALL_TEXT, "strncpy", 0},
    {CALL_TEXT, "stpncpy", 0},
    {CALL_TEXT, "strlcpy", 0},
    {CALL_TEXT, "strcat", 0},
    {CALL_TEXT, "strncat", 0},
    {CALL_TEXT, "strlcat", 0},
    {CALL_TEXT, "wcscpy", 0},
    {CALL_TEXT, "wcsncpy", 0},
    {CALL_TEXT, "wcscat", 0},
    {CALL_TEXT, "sprintf", 0},
    {CALL_TEXT, "snprintf", 0},
    {CALL_TEXT, "vsprintf", 0},
    {CALL_TEXT, "vsnprintf", 0},
    {CALL_TEXT, "strftime", 0},
    {CALL_TEXT, "gets", 0},
    {CALL_TEXT, "fgets", 0},
    {CALL_INPUT, "scanf", -1},
    {CALL_INPUT, "fscanf", -1},
    {CALL_INPUT, "sscanf", -1},
    {CALL_INPUT, "fread", 0},
    {CALL_INPUT, "read", 1},
    {CALL_INPUT, "pread", 1},
    {CALL_INPUT, "pread64", 1},
    {CALL_INPUT, "recv", 1},
    {CALL_INPUT, "recvfrom", 1},
    {CALL_ALLOCATE, "malloc", -1},
    {CALL_ALLOCATE, "calloc", -1},
    {CALL_ALLOCATE, "memalign", -1},
    {CALL_ALLOCATE, "aligned_alloc", -1},
    {CALL_ALLOCATE, "posix_memalign", -1},
    {CALL_ALLOCATE, "valloc", -1},
    {CALL_ALLOCATE, "mallocx", -1},
    {CALL_REALLOCATE, "realloc", -1},
    {CALL_REALLOCATE, "reallocarray", -1},
    {CALL_REALLOCATE, "rallocx", -1},
    {CALL_FREE, "free", -1},
    {CALL_FREE, "cfree", -1},
    {CALL_FREE, "dallocx", -1},
    {CALL_FREE, "sdallocx", -1},
    {CALL_ASSERT, "assert_fail", -1},
    {CALL_ASSERT, "assert_perror_fail", -1},
    {CALL_CANARY_FAILURE, "stack_chk_fail", -1},
};

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* Placement new and delete, whose last parameter is a plain pointer, allocate nothing. */
static struct library_call find_operator(const char *name)
{
    const bool is_new =
        starts_with(name, "operator new") || starts_with(name, "_Znw") || starts_with(name, "_Zna");
    const bool is_delete = starts_with(name, "operator delete") || starts_with(name, "_Zdl") ||
                           starts_with(name, "_Zda");

    if (is_new && !strstr(name, "void*") && !strstr(name, "Pv"))
        return (struct library_call){CALL_ALLOCATE, "operator new", -1};
    if (is_delete && !strstr(name, ", void*"))
        return (struct library_call){CALL_FREE, "operator delete", -1};
    return (struct library_call){CALL_OTHER, NULL, -1};
}

/* `symbol` may have a parameter list, or the suffix of a copy that gcc has specialised. */
static bool is_function(const char *symbol, const char *name)
{
    return starts_with(symbol, name) && strchr("(.", symbol[strlen(name)]);
}

struct library_call library_call_find(const struct evidence *evidence, const char *name)
{
    static const char *const prefixes[] = {"GI_", "libc_", "IO_", "isoc99_", "isoc23_"};
    /* Only a name that is reserved for the library can be a variant: free_list is not free. */
    const bool is_reserved = *name == '_';
    const char *plain = name + strspn(name, "_");

    for (size_t i = 0; i < evidence->allocator_count; i++) {
        const struct allocator_names *pair = &evidence->allocators[i];

        if (is_function(name, pair->allocate))
            return (struct library_call){CALL_ALLOCATE, pair->allocate, -1};
        if (is_function(name, pair->free))
            return (struct library_call){CALL_FREE, pair->free, -1};
    }
    for (size_t i = 0; is_reserved && i < COUNT_OF(prefixes); i++)
        if (starts_with(plain, prefixes[i])) {
            plain += strlen(prefixes[i]);
            plain += strspn(plain, "_");
        }
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (starts_with(plain, known[i].name)) {
            const char next = plain[strlen(known[i].name)];

            if (!next || (is_reserved && next == '_'))
                return known[i];
        }
    /* The checks that Rust's debug builds make of a pointer, and libstdc++'s assertions. */
    if (strstr(name, "panic_misaligned_pointer_dereference") ||
        strstr(name, "panic_null_pointer_dereference") || strstr(name, "__glibcxx_assert_fail"))
        return (struct library_call){CALL_ASSERT, "assert", -1};
    return find_operator(name);
}
