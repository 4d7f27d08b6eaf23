/* The inline engine, as the other engines and the worker see it. It is a layer over the bpf or the
 * ptrace engine, whose slot stays armed: stores that trap often are patched, and then record their
 * hits inside the target. See docs/inline.md. */
#pragma once

#include "daemon/engine/probe.h"

/* The name of the file that a watched page is mapped from while stores are patched. */
#define INLINE_FILE_NAME "debugd-inline"

static inline bool is_inline_file(const struct mapping *mapping)
{
    return !strcmp(mapping->path, "/memfd:" INLINE_FILE_NAME " (deleted)");
}

/* If the probe `wants_inline`, this sets its `is_inlined`, or tells the client why not. */
void inline_on_armed(struct probe *probe);
/* Call before a probe that `is_inlined` is disarmed. */
void inline_drop(struct probe *probe);
/* Call from time to time for an armed probe. If it `may_advise_inline`, this suggests the engine
 * once, when traps take most of the target's time and it would help. */
void inline_advise(struct probe *probe);

/* The rest may be called for any target. */

/* Restores the code and the mappings, and delivers the last hits. The threads are left stopped.
 * Stores are patched again once they have trapped for a while. */
void inline_withdraw(struct target *target);
/* The same for good, and with a notice. */
void inline_give_up(struct target *target, const char *reason);
/* If another worker has patched the process, has it withdraw and stop tracing. */
void inline_displace_rival(const struct target *target);

bool inline_needs_tracing(const struct target *target);
/* Call before any engine sees the stop. */
void inline_on_stop(struct target *target, struct thread *thread);
void inline_on_exiting(const struct target *target, const struct thread *thread);
/* Delivers the hits that have been recorded so far. Flush the other engines first. */
void inline_flush(struct target *target);
/* Call before delivering a hit that has trapped. It delivers the patched stores that came before,
 * and replaces any trace of a patch in the hit. */
void inline_before_hit(struct probe *probe, struct hit_event *hit);
/* Puts the program's own code in place of the patches, in bytes that were read at `address`. */
void inline_hide_patches(const struct target *target, uint64_t address, uint8_t *bytes,
                         size_t size);
