/* Linked into the sanitized programs, so that a report from any of their processes reaches the
 * tests as a file. ASAN_OPTIONS would do that too, but the watched programs would inherit it. */
#include <sanitizer/asan_interface.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers choose these names
const char *__ubsan_default_options(void);

/* With handle_segv=2, the worker's own crash handler cannot hide a crash. */
const char *__asan_default_options(void)
{
    return "handle_segv=2:handle_abort=2:detect_stack_use_after_return=1";
}

const char *__ubsan_default_options(void)
{
    return "print_stacktrace=1";
}
// NOLINTEND(bugprone-reserved-identifier)

__attribute__((constructor)) static void send_reports_to_files(void)
{
    const char *prefix = getenv("SANITIZER_REPORTS");

    if (prefix)
        __sanitizer_set_report_path(prefix);
}
