/* Checks whether the inline engine can serve a probe and a process. Each function returns NULL if
 * it can, and otherwise the reason. */
#pragma once

#include "daemon/engine/inline/images.h"
#include "daemon/engine/probe.h"

/* What follows from the kind of the armed probe. */
const char *check_probe(const struct probe *probe);
/* What follows from where its bytes are, and from the program. */
const char *check_place(const struct probe *probe, const struct images *images);

/* What may change while the process runs. `probes` are those that are to be patched for. */
const char *check_process(const struct target *target, struct probe *const *probes, size_t count);
/* The same for what can be known only while the process is frozen. `*is_final` says that it will
 * not change. */
const char *check_frozen(const struct target *target, const struct probe *probe, bool *is_final);
