/* Maps and lends the memory that the pages engine needs inside the process. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* Memory that debugd has mapped in the process, for bounce buffers and for the arguments of
 * injected calls. */
struct scratch {
    uint64_t address, size;
    bool is_taken;
};

/* Begins injecting system calls into the stopped thread. Finish with injection_end. The
 * injector's scratch memory may have moved, so read its address only afterwards. */
void pages_space_inject(struct pages_space *space, struct pages_thread *task,
                        struct injection *injection);
/* Maps anonymous memory that no forked child inherits. Returns its address, or 0. */
uint64_t pages_space_map(struct pages_space *space, struct injection *injection, uint64_t address,
                         uint64_t size, unsigned protection, unsigned flags);
/* Unmaps the scratch memory that no call is using. It is mapped again when it is next needed. */
void scratches_unmap_idle(struct pages_space *space, struct injection *injection);
/* Returns the address of free scratch memory of at least that size, or 0 if none can be mapped. */
uint64_t scratch_take(struct pages_space *space, struct pages_thread *task, uint64_t size);
void scratch_return(const struct pages_space *space, uint64_t address);
