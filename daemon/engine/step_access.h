/* Works out from a stepped instruction's operands whether it accessed watched bytes. */
#pragma once

#include "arch/emulate.h"
#include "daemon/engine/probe.h"
#include "daemon/tracee/step.h"

struct access_match {
    uint32_t flags;           /* HIT_READ, HIT_WRITE, HIT_UNCERTAIN */
    bool may_read, may_write; /* the registers leave it open; changed bytes would prove a write */
    uint32_t doubtful; /* HIT_READ, HIT_WRITE: by an operand whose addresses or mask are unknown */
};

static inline bool insn_is_scattered(const struct insn *insn)
{
    return insn->operand_count && insn->operands[0].scattered;
}

/* HIT_READ and HIT_WRITE, for what the operand does. */
static inline uint32_t operand_flags(const struct memory_operand *operand)
{
    return (operand->reads ? HIT_READ : 0) | (operand->writes ? HIT_WRITE : 0);
}

/* The flags of the uncertain hit that a doubtful access makes. They are 0 if the probe does not
 * want that kind, or has a hit by the `known` access. If it may be either kind, they name neither.
 */
uint32_t doubtful_hit_flags(const struct probe *probe, uint32_t known, uint32_t doubtful);

/* Returns what a step did to the probe's bytes. `after` holds the registers after the step. */
struct access_match step_examine(const struct probe *probe, const struct step *step,
                                 const struct registers *after);

/* Reports the access that the thread's last step made to the probe's bytes. The hit is
 * uncertain if the step only may have made one. Returns false if it made none. */
bool probe_on_step(struct probe *probe, struct thread *thread);

/* Finds the bytes that one operand of that step covered. Returns false if the registers do not give
 * its address. */
bool step_operand_range(struct thread *thread, const struct memory_operand *operand,
                        uint64_t *address, uint64_t *size);
/* Finds the conditional store of the atomic sequence that was stepped. If there are several, it
 * takes the one at which the sequence ended. */
bool step_find_store(struct thread *thread, struct insn *store);

/* The stopped thread, with the general registers from before its step. `memory` may be NULL. */
struct machine_state step_machine_state(const struct thread *thread, const struct memory *memory);

/* Finds the elements of the scattered operand of `thread->step`, before or after it has run.
 * Returns false, with a `count` of 0, if it has none or they are unknown. */
bool step_find_elements(const struct thread *thread, struct elements *elements);
/* Finds the elements that the step accessed, and leaves them in `addresses` and `count`.
 * `is_masked` stays set only if the mask is unknown, so that each of them is doubtful. */
bool step_accessed_elements(const struct thread *thread, struct elements *elements);

/* Like thread_step_undisturbed, but does not leave a gather half done unless another stop comes. */
enum step_result step_whole_instruction(struct thread *thread, enum step_method method);
/* Records in `thread->step` which elements were accessed, given those found before the step.
 * Returns `result`, or STEP_DONE for a partial step if a stop came after some of them: the
 * instruction will go on with the others only. */
enum step_result step_note_elements(struct thread *thread, const struct elements *before,
                                    enum step_result result);
