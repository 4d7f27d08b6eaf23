/* Looks up the running kernel's symbols, for watches on kernel addresses. */
#pragma once

#include "debuginfo/address_space/lines.h"

struct kallsyms;

/* /proc/kallsyms is not read until the first look-up. */
struct kallsyms *kallsyms_new(void);
void kallsyms_free(struct kallsyms *symbols);

/* `name` may be MODULE:NAME. The kernel records no sizes, so `*room` gets the distance to the next
 * symbol. */
MUST_USE struct error *kallsyms_find(struct kallsyms *symbols, const char *name, bool is_code,
                                     uint64_t *address, uint64_t *room);

/* Names the function and module at `pc`, where they are known. The strings belong to `symbols`. */
struct source_frame kallsyms_frame_at(struct kallsyms *symbols, uint64_t pc);
/* Whether the address is in the code through which exceptions enter and leave the kernel. */
bool kallsyms_is_entry_code(struct kallsyms *symbols, uint64_t address);
