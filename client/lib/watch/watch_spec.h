/* A watch as it is typed at a debugger's prompt: [OPTION...] WHAT [if CONDITION]. */
#pragma once

#include "client/lib/watch/watch.h"

#define WATCH_SPEC_OPTIONS "--read, --any, --changes, --follow or --at LOCATION"

/* Cuts `text` into pieces, at which `*what` and the strings of `settings` then point. Settings that
 * it does not name are left as they are. */
MUST_USE struct error *watch_spec_parse(char *text, const char **what,
                                        struct watch_settings *settings);
