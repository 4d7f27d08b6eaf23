/* The share of accesses that were named. */
#include "client/ctl/output/coverage.h"

#include <inttypes.h>

uint64_t shares_total(const struct shares *shares)
{
    uint64_t total = 0;

    for (int reason = 0; reason < REASON_COUNT; reason++)
        total += shares->counts[reason];
    return total;
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

void put_shares(struct output *output, const struct shares *shares, const char *things)
{
    const uint64_t total = shares_total(shares), named = shares->counts[REASON_NONE];
    const uint64_t typeless = shares->counts[REASON_SAVE] + shares->counts[REASON_CANARY];
    struct shares left = *shares;

    put_format(output, "named %" PRIu64 " of %" PRIu64 " %s (%.1f%%)", named, total, things,
               percent(named, total));
    if (typeless && typeless < total)
        put_format(output, "; %.1f%% without register saves and canaries",
                   percent(named, total - typeless));
    put(output, "\n");
    left.counts[REASON_NONE] = 0;
    while (shares_total(&left)) {
        int most = 0;

        for (int reason = 0; reason < REASON_COUNT; reason++)
            if (left.counts[reason] > left.counts[most])
                most = reason;
        put_format(output, "  %5.1f%%  %s\n", percent(TAKE_AS(left.counts[most], 0), total),
                   access_reason_text(most));
    }
}

void line_shares(struct json_lines *lines, const struct shares *shares)
{
    json_t *reasons = json_object();

    for (int reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        if (shares->counts[reason])
            json_object_set_new(reasons, access_reason_text(reason),
                                json_integer((json_int_t)shares->counts[reason]));
    line_number(lines, "accesses", shares_total(shares));
    line_number(lines, "named", shares->counts[REASON_NONE]);
    line_json(lines, "reasons", reasons);
}
