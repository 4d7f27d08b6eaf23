/* Tells whether two records have the same call stack, without unwinding them.
 *
 * The frames follow from the pc, the stack pointer, the return addresses and the saved frame
 * pointers. So the key is a hash of every word that could be a return address, of the chain of
 * frame pointers, and of what signal frames have saved. Stale words make equal stacks look
 * different, which only costs time. It is kept up to date as a lane's words change. */
#pragma once

#include "daemon/engine/inline/lanes.h"

struct stack_keys;

struct stack_keys *stack_keys_new(const struct target *target);
void stack_keys_free(struct stack_keys *keys);
/* Call before a batch of records. Returns true if code has been mapped, and earlier keys are void.
 */
bool stack_keys_refresh(struct stack_keys *keys);

/* For each record, call these in this order: once the lane has its new registers and window, for
 * each word that is sent, and at the end. */
void stack_keys_begin(struct stack_keys *keys, struct lane *lane);
void stack_keys_set_word(struct stack_keys *keys, struct lane *lane, uint64_t address,
                         uint64_t value);
uint64_t stack_keys_finish(struct lane *lane);

static inline uint64_t key_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}
