/* Tells which member a hit touched, and formats its values. For the library's own use. */
#pragma once

#include "client/lib/analysis/access_insn.h"
#include "client/lib/hit/hit.h"

struct hit_value_reader;

NEVER_NULL struct hit_value_reader *hit_value_reader_new(void);
void hit_value_reader_free(struct hit_value_reader *reader);

/* Fills in the hit's address, size, names and values. The reader owns the strings, which are valid
 * until the next call. */
void hit_value_read(struct hit_value_reader *reader, const struct hit_source *source,
                    const struct hit_event *record, const struct access_insn *access_insn,
                    struct hit *hit);

static inline bool record_has_both_values(const struct hit_event *record)
{
    return !(record->flags & (HIT_NO_OLD | HIT_NO_NEW));
}
