/* Makes the main stack overflow where it does unwatched.
 *
 * The kernel applies RLIMIT_STACK to a stack's lowest mapping alone, and a closed page splits the
 * stack into several. So an inaccessible page of ours, the guard, marks the true limit. It moves
 * when the limit does. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* Maps, moves or removes the guard, as the watched pages and the limit now require. */
void stack_guard_update(struct pages_space *space, struct injection *injection);
void stack_guard_remove(struct pages_space *space, struct injection *injection);
/* Whether the bytes overlap the guard itself. */
bool stack_guard_overlaps(const struct pages_space *space, uint64_t address, uint64_t size);
/* Call when the program has changed its mappings there, which may have made room for the guard. */
void stack_guard_note_remapping(struct pages_space *space, uint64_t address, uint64_t size);

/* Another process can change the limit, and nothing tells us. These two look for that. If they
 * return true, the next pages_space_apply moves the guard. The first looks only if the guard keeps
 * the stack from growing over the bytes. */
bool stack_guard_check_access(struct pages_space *space, uint64_t address, uint64_t size);
bool stack_guard_check_limit(struct pages_space *space);

/* Call at each stop. Returns true for a fault that only an outdated guard has caused. A fault on a
 * guard that is right gets the details that it would have with nothing mapped there. */
bool stack_guard_take_fault(struct pages_space *space, struct thread *thread);
