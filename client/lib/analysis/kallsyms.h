/* The running kernel's symbols, from /proc/kallsyms. */
#pragma once

#include "debuginfo/address_space/lines.h"

struct kallsyms;

/* Nothing is read until it is needed. */
struct kallsyms *kallsyms_new(void);
void kallsyms_free(struct kallsyms *symbols);

/* `name` may be MODULE:NAME. The kernel keeps no sizes: `*room` is the distance to the next one. */
MUST_USE struct error *kallsyms_find(struct kallsyms *symbols, const char *name, bool is_code,
                                     uint64_t *address, uint64_t *room);

/* The strings live as long as `symbols`. */
struct source_frame kallsyms_frame_at(struct kallsyms *symbols, uint64_t pc);
