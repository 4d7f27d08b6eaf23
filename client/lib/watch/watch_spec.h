/* Parses a watch as it is typed at a debugger's prompt: [OPTION...] WHAT [if CONDITION]. */
#pragma once

#include "client/lib/watch/watch.h"

#define WATCH_SPEC_OPTIONS                                                                         \
    "--read, --any, --changes, --follow, --user-only, --inline or --at LOCATION"

/* Splits `text` in place. `*what` and the strings in `settings` then point into it. Settings that
 * the text does not mention are left as they are. */
MUST_USE struct error *watch_spec_parse(char *text, const char **what,
                                        struct watch_settings *settings);
