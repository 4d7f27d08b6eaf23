/* Checks how a trap is judged if the worker has read the old value while it was on its way. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "daemon/ipc/hit_filter.h"

enum { OLD = 7 };

static bool is_uncertain(struct probe_state *probe, uint64_t value)
{
    struct hit_event hit = {.tid = 1, .new.words = {value}};

    filter_value(probe, &hit, 0, false, 0);
    return hit.flags & HIT_UNCERTAIN;
}

static void
an_overtaken_trap_is_uncertain_if_it_shows_no_change(__attribute__((unused)) void **state)
{
    const struct probe_state start = {
        .mask.words = {UINT64_MAX}, .old.words = {OLD}, .traps = 3, .overtaken_trap = 4};
    struct probe_state probe = start;

    assert_true(is_uncertain(&probe, OLD));
    assert_false(is_uncertain(&probe, OLD));
    probe = start;
    assert_false(is_uncertain(&probe, OLD + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_overtaken_trap_is_uncertain_if_it_shows_no_change)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
