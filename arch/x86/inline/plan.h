/* Chooses the instructions that the inline engine replaces by jumps, and those that it copies.
 *
 * A jump replaces exactly one whole instruction, so no branch can land inside it. A store that is
 * too short for that gets a short jump to a hole with room for a long one: nearby padding, or a
 * long instruction that is moved away too. Failing both, the instructions that lead to the store
 * are copied. A path that nobody knew of then reaches the original store, which traps. */
#pragma once

#include "arch/x86/inline/instruction.h"
#include "base/array.h"
#include "base/bytes.h"

/* A piece of a target's code, as it was before any patch. */
struct code_source {
    struct memory memory;
    uint64_t start, end;
    /* Whether something else, such as a breakpoint, needs these bytes as and where they are. */
    bool (*is_taken)(const struct code_source *source, uint64_t address, uint64_t size);
};

enum copy_role {
    ROLE_COPY,
    ROLE_STORE,
    ROLE_CALL, /* a system call: the runtime comes first, and then the original instruction */
};

struct copy {
    struct code_insn insn;
    enum copy_role role;
    uint64_t restart; /* in a hook, the instruction from which it can be run again; otherwise 0 */
};

/* Leads from an instruction to its copy. */
struct entry {
    uint64_t address;
    /* What holds the long jump, if the instruction has room only for a short one. */
    uint64_t hole, hole_size;
    bool hole_is_entry; /* it is an instruction with an entry of its own, and not padding */
};

struct plan {
    UT_array *copies; /* by address */
    UT_array *entries;
};

void plan_init(struct plan *plan);
void plan_done(struct plan *plan);
#define cleanup_plan_done plan_done

/* Where the long jump of an entry lies. A hole that may be run starts with another jump. */
uint64_t entry_long_jump(const struct entry *entry);

/* Adds the store that ends at `trap_pc`. Returns NULL, or why it cannot be patched. */
const char *plan_store(struct plan *plan, const struct code_source *source, uint64_t trap_pc);

/* Adds a hook before each system call in the source that calls.h names, and before the one of the C
 * library's syscall(). Returns false if one that is needed cannot be made. */
bool plan_hooks(struct plan *plan, const struct code_source *source);
