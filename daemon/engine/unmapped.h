/* Checks what is mapped at a probe's address, and lets a probe wait for memory that is not there
 * yet.
 *
 * A waiting probe is armed like any other, so no access is missed. The process also stops at its
 * system calls meanwhile: the call that maps the bytes gives them their first old value. */
#pragma once

#include "daemon/engine/probe.h"

/* Call before arming. Refuses an address where nothing is mapped, unless `may_await_mapping` is
 * set: it then sets `awaits_mapping`, and starts tracing the process. */
MUST_USE struct error *probe_check_memory(struct probe *probe, enum engine_name engine);

/* Warns the client, once, if other mappings of the bytes can change them unseen. */
void probe_notice_sharing(struct probe *probe);
/* Finds that out anew, after the process has changed its mappings. */
void probe_check_sharing(struct probe *probe);

/* Call when a thread leaves a system call, before the engines compare the bytes. Sends EVENT_MAPPED
 * for each waiting probe whose bytes have appeared. While calls run unseen, call it from time to
 * time with no thread. */
void probes_find_new_mappings(struct target *target, const struct thread *thread);
