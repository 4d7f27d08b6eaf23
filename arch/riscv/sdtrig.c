// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Encodes and decodes the trigger registers mcontrol6, mcontrol and icount. */
#include "arch/riscv/sdtrig.h"

#define FIELD(high, low) ((~0ULL >> (63 - (high))) & (~0ULL << (low)))
#define FLAG(bit) FIELD(bit, bit)

enum { TYPE_SHIFT = 60, MATCH_SHIFT = 7 };
enum match { MATCH_EQUAL, MATCH_NAPOT, MATCH_AT_LEAST, MATCH_BELOW };

/* The bits that mcontrol6 and mcontrol have in common. */
#define ACCESS FIELD(2, 0)
#define USER FLAG(3)
#define SUPERVISOR FLAG(4)
#define MATCH FIELD(10, 7)
#define CHAIN FLAG(11)
#define ACTION FIELD(15, 12)

/* Size, select and timing: with these 0, the address of an access of any size is compared. */
#define MCONTROL6_NARROWING (FIELD(18, 16) | FLAG(21))
#define MCONTROL_NARROWING (FIELD(19, 16) | FIELD(22, 21))
#define MCONTROL6_ZERO FLAG(19)
#define MCONTROL_ZERO FLAG(5)

#define ICOUNT_USER FLAG(6)
#define ICOUNT_MODES (ICOUNT_USER | FLAG(7) | FLAG(9) | FLAG(25) | FLAG(26))
#define ICOUNT_PENDING FLAG(8)
#define ICOUNT_COUNT FIELD(23, 10)
#define ICOUNT_ONE FLAG(10)

static __u64 type_field(enum sdtrig_type type)
{
    return (__u64)type << TYPE_SHIFT;
}

unsigned sdtrig_encode_range(enum sdtrig_type type, enum sdtrig_method method,
                             const struct sdtrig_range *range,
                             struct sdtrig_trigger triggers[SDTRIG_MAX_CHAIN])
{
    const __u64 start = range->address, size = range->size;
    const __u64 control =
        type_field(type) | (sdtrig_is_kernel_address(start) ? SUPERVISOR : USER) | range->access;

    if (start + size <= start || !range->access || (range->access & ~ACCESS))
        return 0;
    if (size == 1 || method == SDTRIG_EQUAL) {
        triggers[0] = (struct sdtrig_trigger){control | MATCH_EQUAL << MATCH_SHIFT, start};
        return 1;
    }
    if (method == SDTRIG_CHAIN) {
        triggers[0] =
            (struct sdtrig_trigger){control | CHAIN | MATCH_AT_LEAST << MATCH_SHIFT, start};
        triggers[1] = (struct sdtrig_trigger){control | MATCH_BELOW << MATCH_SHIFT, start + size};
        return 2;
    }
    if (method != SDTRIG_NAPOT || ((start | size) & (size - 1)))
        return 0;
    /* The lowest 0 bit of tdata2 is the highest bit that is ignored. */
    triggers[0] =
        (struct sdtrig_trigger){control | MATCH_NAPOT << MATCH_SHIFT, start | (size / 2 - 1)};
    return 1;
}

static bool is_address_match(__u64 tdata1, enum match match, bool chained)
{
    const __u64 type = tdata1 >> TYPE_SHIFT;
    const __u64 narrowing = type == SDTRIG_MCONTROL6 ? MCONTROL6_NARROWING : MCONTROL_NARROWING;

    return (type == SDTRIG_MCONTROL6 || type == SDTRIG_MCONTROL) && (tdata1 & USER) &&
           !(tdata1 & (narrowing | ACTION)) && (tdata1 & MATCH) >> MATCH_SHIFT == match &&
           sdtrig_is_chained(tdata1) == chained;
}

bool sdtrig_decode_range(const struct sdtrig_trigger *triggers, unsigned count,
                         struct sdtrig_range *range)
{
    const __u64 control = triggers[0].tdata1, value = triggers[0].tdata2;

    *range = (struct sdtrig_range){value, 1, control & ACCESS};
    if (count == 2) {
        range->size = triggers[1].tdata2 - value;
        range->access &= triggers[1].tdata1;
        return is_address_match(control, MATCH_AT_LEAST, true) &&
               is_address_match(triggers[1].tdata1, MATCH_BELOW, false) &&
               triggers[1].tdata2 > value;
    }
    if (is_address_match(control, MATCH_NAPOT, false)) {
        const __u64 ignored = value ^ (value + 1);

        range->address = value & ~ignored;
        range->size = ignored + 1;
        return range->size != 0;
    }
    return is_address_match(control, MATCH_EQUAL, false);
}

struct sdtrig_trigger sdtrig_encode_icount(void)
{
    return (struct sdtrig_trigger){type_field(SDTRIG_ICOUNT) | ICOUNT_ONE | ICOUNT_USER, 0};
}

bool sdtrig_icount_fired(__u64 tdata1)
{
    /* Where count is hard-wired to 1, firing clears every mode bit instead. */
    return tdata1 >> TYPE_SHIFT == SDTRIG_ICOUNT && !(tdata1 & ICOUNT_PENDING) &&
           (!(tdata1 & ICOUNT_COUNT) || !(tdata1 & ICOUNT_MODES));
}

__u64 sdtrig_zero_bit(enum sdtrig_type type)
{
    return type == SDTRIG_MCONTROL6 ? MCONTROL6_ZERO : MCONTROL_ZERO;
}

bool sdtrig_is_chained(__u64 tdata1)
{
    return tdata1 >> TYPE_SHIFT != SDTRIG_ICOUNT && (tdata1 & CHAIN);
}
