/* Prints how many accesses got a type and member name, and the reasons for the others. */
#include "client/ctl/output/coverage.h"

#include <inttypes.h>

uint64_t coverage_total(const struct coverage *coverage)
{
    uint64_t total = 0;

    for (int reason = 0; reason < REASON_COUNT; reason++)
        total += coverage->counts[reason];
    return total;
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

void put_coverage(struct output *output, const struct coverage *coverage, const char *things)
{
    const uint64_t total = coverage_total(coverage), named = coverage->counts[REASON_NONE];
    const uint64_t typeless = coverage->counts[REASON_SAVE] + coverage->counts[REASON_CANARY];
    struct coverage left = *coverage;

    put_format(output, "named %" PRIu64 " of %" PRIu64 " %s (%.1f%%)", named, total, things,
               percent(named, total));
    if (typeless && typeless < total)
        put_format(output, "; %.1f%% without register saves and canaries",
                   percent(named, total - typeless));
    put(output, "\n");
    left.counts[REASON_NONE] = 0;
    while (coverage_total(&left)) {
        int most = 0;

        for (int reason = 0; reason < REASON_COUNT; reason++)
            if (left.counts[reason] > left.counts[most])
                most = reason;
        put_format(output, "  %5.1f%%  %s\n", percent(TAKE_AS(left.counts[most], 0), total),
                   access_reason_text(most));
    }
}

void line_coverage(struct json_lines *lines, const struct coverage *coverage)
{
    json_t *reasons = json_object();

    for (int reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        if (coverage->counts[reason])
            json_object_set_new(reasons, access_reason_text(reason),
                                json_integer((json_int_t)coverage->counts[reason]));
    line_number(lines, "accesses", coverage_total(coverage));
    line_number(lines, "named", coverage->counts[REASON_NONE]);
    line_json(lines, "reasons", reasons);
}
