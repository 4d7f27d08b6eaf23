/* Linked into the sanitized daemon with --wrap=worker_run. A worker ends with _exit, which skips
 * the check for leaks, so this makes the check first. */
#include <sanitizer/lsan_interface.h>

#include "daemon/worker_main.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
typeof(worker_run) __real_worker_run, __wrap_worker_run;

int __wrap_worker_run(const struct worker_setup *setup)
{
    const int status = __real_worker_run(setup);

    __lsan_do_leak_check();
    return status;
}
// NOLINTEND(bugprone-reserved-identifier)
