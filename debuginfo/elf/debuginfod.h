/* Downloads debug info from the debuginfod servers that DEBUGINFOD_URLS names. */
#pragma once

#include "debuginfo/elf/image.h"

/* What all downloads of one module cache share. It starts zeroed. */
struct debuginfod {
    /* Shows one line of progress. If NULL, the line goes to standard error. */
    void (*tell)(void *context, const char *message);
    void *context;
    bool is_abandoned; /* after an interrupt or a timeout, no server is asked again */
};

/* Returns an open file, which the caller owns, or -1. `name` is what messages call the file. It
 * waits for the download, and ends that as soon as SIGINT, SIGTERM or SIGHUP is pending. The signal
 * stays pending for the caller's main loop. */
int debuginfod_fetch(struct debuginfod *debuginfod, struct span build_id, const char *name);
