/* Works out from a stepped instruction's operands whether it accessed watched bytes. */
#pragma once

#include "daemon/engine/probe.h"

struct access_match {
    uint32_t flags;           /* HIT_READ, HIT_WRITE, HIT_UNCERTAIN */
    bool may_read, may_write; /* the registers leave it open; changed bytes would prove a write */
};

/* Returns what a step did to the probe's bytes. `after` holds the registers after the step. */
struct access_match step_examine(const struct probe *probe, const struct step *step,
                                 const struct registers *after);

/* Reports the access that the thread's last step made to the probe's bytes. Returns false if it
 * made none. */
bool probe_on_step(struct probe *probe, struct thread *thread);

/* Finds the bytes that one operand of that step covered. Returns false if the registers do not give
 * its address. */
bool step_operand_range(struct thread *thread, const struct memory_operand *operand,
                        uint64_t *address, uint64_t *size);
/* Finds the conditional store of the atomic sequence that was stepped. If there are several, it
 * takes the one at which the sequence ended. */
bool step_find_store(struct thread *thread, struct insn *store);
