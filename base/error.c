/* Creates, extends and frees errors. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/memory.h"

static enum error_code code_of_errno(int number)
{
    switch (number) {
    case EPERM:
    case EACCES:
        return ERROR_DENIED;
    case ESRCH:
        return ERROR_GONE;
    case ENOSYS:
    case EOPNOTSUPP:
        return ERROR_UNSUPPORTED;
    default:
        return ERROR_FAILED;
    }
}

struct error *error_new(enum error_code code, const char *format, ...)
{
    struct error *error = NEW(struct error);
    va_list arguments;

    va_start(arguments, format);
    *error = (struct error){.code = code, .message = xvasprintf(format, arguments)};
    va_end(arguments);
    return error;
}

struct error *error_errno(const char *format, ...)
{
    const int number = errno;
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *what = xvasprintf(format, arguments);
    va_end(arguments);
    return error_new(code_of_errno(number), "%s: %s", what, strerror(number));
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    va_list arguments;

    if (!error)
        return NULL;
    va_start(arguments, format);
    AUTO_FREE char *context = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *cause = error->message;
    error->message = xasprintf("%s: %s", context, cause);
    return error;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error);
}
