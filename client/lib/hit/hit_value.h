/* Which member a hit touched, and its values as text. For the library's own use. */
#pragma once

#include "client/lib/analysis/access_insn.h"
#include "client/lib/hit/hit.h"

struct field_reader;

NEVER_NULL struct field_reader *field_reader_new(void);
void field_reader_free(struct field_reader *reader);

/* Fills in the hit's place, names and values. The strings last until the next call. */
void field_read(struct field_reader *reader, const struct probe *probe,
                const struct hit_event *record, const struct blame *blame, struct hit *hit);

static inline bool record_has_both_values(const struct hit_event *record)
{
    return !(record->flags & (HIT_NO_OLD | HIT_NO_NEW));
}
