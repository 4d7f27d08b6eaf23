/* Arming every thread of a running process exactly once. A new thread inherits its maker's events,
 * so the difficulty is the threads that are made during the attach. */
#pragma once

#include "daemon/broker/grant.h"

struct cover {
    const struct grant *grant;
    struct error *(*arm)(pid_t tid, void *context);
    void *context;
};

/* Both fail with ERROR_AGAIN when they lose a race. The caller then closes what was armed. */

/* Succeeds only if no thread comes or goes meanwhile. */
MUST_USE struct error *cover_steady_threads(const struct cover *cover);

/* Needs one slot more than the `slots` that `arm` takes. */
MUST_USE struct error *cover_changing_threads(const struct cover *cover, size_t slots);
