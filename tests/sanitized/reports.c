/* Linked into the sanitized programs, so that a report from any of their processes reaches the
 * tests as a file. ASAN_OPTIONS would do that too, but the watched programs would inherit it. */
#include <limits.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers choose these names
const char *__ubsan_default_options(void);

/* With handle_segv=2, the worker's own crash handler cannot hide a crash. */
const char *__asan_default_options(void)
{
    return "handle_segv=2:handle_abort=2:detect_stack_use_after_return=1";
}

/* UBSan starts up at its first report, and then sets the path anew from these options. */
const char *__ubsan_default_options(void)
{
    static char options[PATH_MAX];

    snprintf(options, sizeof options, "print_stacktrace=1:log_path=%s",
             getenv("SANITIZER_REPORTS") ?: "stderr");
    return options;
}
// NOLINTEND(bugprone-reserved-identifier)

__attribute__((constructor)) static void send_reports_to_files(void)
{
    const char *prefix = getenv("SANITIZER_REPORTS");

    if (prefix)
        __sanitizer_set_report_path(prefix);
}
