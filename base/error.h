/* Defines the error type. A function that can fail returns NULL on success, and otherwise an error
 * that its caller must free or pass on. */
#pragma once

enum error_code {
    ERROR_FAILED,
    ERROR_INVALID,     /* the request is malformed */
    ERROR_NOT_FOUND,   /* no such name; a library that is loaded later may have it */
    ERROR_DENIED,      /* a privilege is missing */
    ERROR_NO_SLOT,     /* the hardware has too few free slots */
    ERROR_UNSUPPORTED, /* this mechanism cannot do it; another one may */
    ERROR_UNAVAILABLE, /* the value exists, but cannot be had now: optimised out, unreadable */
    ERROR_GONE,        /* the process or thread has ended */
    ERROR_AGAIN,       /* lost a race; the same request may succeed */
    ERROR_CODE_COUNT,
};

struct error {
    enum error_code code;
    char *message; /* names the cause and the way out; lower case, no full stop */
};

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

MUST_USE PRINTF_LIKE(2, 3)
    __attribute__((returns_nonnull)) struct error *error_new(enum error_code code,
                                                             const char *format, ...);

/* Takes the code from errno, and appends errno's text to the message. */
MUST_USE PRINTF_LIKE(1, 2)
    __attribute__((returns_nonnull)) struct error *error_errno(const char *format, ...);

/* Puts "CONTEXT: " before the message. Passes NULL through. */
MUST_USE PRINTF_LIKE(2, 3) struct error *error_wrap(struct error *error, const char *format, ...);

/* Accepts NULL. */
void error_free(struct error *error);

/* Returns the call's error, if there is one, from the enclosing function. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error = (call);                                                          \
        if (try_error)                                                                             \
            return try_error;                                                                      \
    } while (0)
