/* Tries every order in which one thread's trapped increments, and the handling of their traps, can
 * fall among the steps of another thread's patched ones. Most of these orders need a thread to be
 * preempted at one instruction, so real programs seldom meet them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "daemon/ipc/inline_view.h"

enum { TRAPS = 4, ATTEMPTS = 3 };

/* The steps of try_store, in arch/x86/inline/runtime.target.c. */
enum step { MIRROR, HIDE_GAP, SHOW_GAP, TAKE_GAP, OPEN, COMMIT, PUBLISH, CLOSE };

/* Addresses are offsets in this. */
struct model_memory {
    uint64_t counter;
    struct inline_progress progress;
};

struct world {
    struct model_memory memory;
    struct probe_state state;
    enum step step;
    uint64_t mirrored, trapped_old;
    bool is_stored, has_pending_trap;
    unsigned traps, attempts;
};

static bool read_model(const void *memory, uint64_t address, void *buffer, uint32_t size)
{
    memcpy(buffer, (const char *)memory + address, size);
    return true;
}

static void step_patched_store(struct world *world)
{
    struct inline_progress *progress = &world->memory.progress;

    switch (world->step++) {
    case MIRROR:
        world->mirrored = world->memory.counter;
        if (world->mirrored == progress->last[0])
            world->step = OPEN;
        break;
    case HIDE_GAP:
        progress->counts.gap_at = -1;
        progress->gap_old[0] = progress->last[0];
        progress->gap_new[0] = world->mirrored;
        break;
    case SHOW_GAP:
        progress->counts.gap_at = (int64_t)progress->counts.version / 2;
        break;
    case TAKE_GAP:
        progress->last[0] = world->mirrored;
        break;
    case OPEN:
        progress->counts.version++;
        break;
    case COMMIT:
        world->is_stored = world->memory.counter == world->mirrored;
        world->memory.counter += world->is_stored;
        if (!world->is_stored)
            world->step = CLOSE;
        break;
    case PUBLISH:
        progress->last[0] = world->mirrored + 1;
        break;
    case CLOSE:
        progress->counts.version += world->is_stored ? 1 : -1;
        world->step = MIRROR;
        world->attempts++;
        break;
    }
}

/* Returns whether it has handled a trap whose hit is certain. */
static bool step_trapped_store(struct world *world)
{
    struct inline_view view;

    world->has_pending_trap = !world->has_pending_trap;
    if (world->has_pending_trap) {
        world->trapped_old = world->memory.counter++;
        return false;
    }
    assert_true(inline_look(&world->state, true, read_model, &world->memory, &view));

    struct hit_event hit = {
        .flags = inline_catch_up(&world->state, &view, true), .tid = 1, .new = view.new};
    filter_value(&world->state, &hit, hit.tid, false, 0);
    world->traps++;
    if (hit.flags & HIT_UNCERTAIN)
        return false;
    assert_int_equal(hit.old.words[0], world->trapped_old);
    assert_int_equal(hit.new.words[0], world->trapped_old + 1);
    return true;
}

/* Returns how many certain hits it has checked. */
static uint64_t try_all_orders(const struct world *world) // NOLINT(misc-no-recursion)
{
    if (world->traps == TRAPS)
        return 0;

    struct world next = *world;
    uint64_t certain = step_trapped_store(&next);
    certain += try_all_orders(&next);
    if (world->attempts == ATTEMPTS)
        return certain;
    next = *world;
    step_patched_store(&next);
    return certain + try_all_orders(&next);
}

static void a_certain_trap_has_its_own_values(__attribute__((unused)) void **state)
{
    const struct world start = {.memory.progress.counts.gap_at = -1,
                                .state = {.size = sizeof(uint64_t),
                                          .mask.words = {UINT64_MAX},
                                          .progress = offsetof(struct model_memory, progress)}};

    assert_true(try_all_orders(&start) > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_certain_trap_has_its_own_values)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
