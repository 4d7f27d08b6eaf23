/* What a step did to watched bytes, told from its instruction. */
#pragma once

#include "daemon/engine/probe.h"

struct access_match {
    uint32_t flags;           /* HIT_READ, HIT_WRITE, HIT_UNCERTAIN */
    bool may_read, may_write; /* the registers do not tell; a change would show a write */
};

/* What a step did to the probe's bytes, given the registers after it. */
struct access_match step_examine(const struct probe *probe, const struct step *step,
                                 const struct registers *after);

/* Reports the access of the thread's last step to the probe's bytes. False if there was none. */
bool probe_on_step(struct probe *probe, struct thread *thread);

/* The bytes of one operand of that step. False if the registers do not tell. */
bool step_operand_range(struct thread *thread, const struct memory_operand *operand,
                        uint64_t *address, uint64_t *size);
/* The store of the atomic sequence that was stepped; of several, the one that it ended with. */
bool step_find_store(struct thread *thread, struct insn *store);
