/* The module's code for triggers in supervisor mode, run on a model of the hardware. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "arch/riscv/kmod/kernel_step.h"
#include "arch/riscv/kmod/trap_path.h"
#include "tests/model/program.h"

enum { VECTOR = HANDLER, TABLE = 0x1800, SRET = 0x10200073 };

static const struct model_design designs[] = {
    {2, .has_mcontrol6 = true, .has_napot = true},
    {2, .has_mcontrol = true, .has_napot = true, .waits_for_interrupts_on = true},
    {4, .has_mcontrol6 = true, .has_chain = true, .five_word_entries = true},
    {5, .has_mcontrol6 = true, .has_chain = true, .waits_for_interrupts_on = true},
};

#define EACH_DESIGN(design)                                                                        \
    for (const struct model_design *(design) = designs; (design) < *(&designs + 1); (design)++)

/* Like Linux's: it finds the handler in a table, and returns. */
static const uint32_t trap_entry[] = {0x17 | OTHER << 7 | (TABLE - VECTOR),
                                      I_TYPE(0x03, 3, OTHER, OTHER, 0), SRET};

static struct debugd_sdtrig_set slots;
static struct debugd_sdtrig_hit hits[HITS_MAX];
static unsigned hit_count;

static void note_hit(const struct debugd_sdtrig_set *set, const struct debugd_sdtrig_hit *hit)
{
    assert_ptr_equal(set, &slots);
    assert_in_range(hit_count, 0, HITS_MAX - 1);
    hits[hit_count++] = *hit;
}

static void start(const struct model_design *design, const uint32_t *code, size_t size)
{
    model_reset(&model, design);
    assert_true(dbtr_start(&model.dbtr, 0));
    memcpy(model.memory + CODE, code, size);
    memcpy(model.memory + VECTOR, trap_entry, sizeof trap_entry);
    model.is_supervisor = model.has_interrupts_on = true;
    model.registers[0] = MODEL_KERNEL + CODE;
    model.registers[BASE] = MODEL_KERNEL + DATA;
    model.registers[LEFT] = ROUNDS;
    slots.count = hit_count = 0;
}

static struct debugd_sdtrig_slot slot_at(uint64_t address, unsigned access)
{
    return (struct debugd_sdtrig_slot){address, access == SDTRIG_EXECUTE ? 1 : 8, access,
                                       model.design.has_napot ? SDTRIG_NAPOT : SDTRIG_CHAIN};
}

static void watch(uint64_t offset, unsigned access)
{
    struct dbtr_set set = {0};

    slots.slots[slots.count++] = slot_at(MODEL_KERNEL + offset, access);
    for (unsigned i = 0; i < slots.count; i++)
        assert_true(dbtr_add_slot(&model.dbtr, &set, &slots.slots[i]));
    assert_true(dbtr_load_kernel(&model.dbtr, &set));
}

/* Runs the program up to its ebreak, or to an instruction that cannot be passed. */
static enum kernel_verdict run(void)
{
    for (int budget = 100 * ROUNDS; budget > 0; budget--) {
        if (model_run(&model))
            continue;
        dbtr_enable_kernel(&model.dbtr, false);
        const enum kernel_verdict verdict = kernel_step(&interpreted, &slots, note_hit);
        dbtr_enable_kernel(&model.dbtr, true);
        if (verdict != KERNEL_RESUME)
            return verdict;
    }
    fail_msg("the kernel makes no progress");
    return KERNEL_STUCK;
}

static void assert_counted(void)
{
    assert_int_equal(word(0), ROUNDS);
    assert_int_equal(hit_count, ROUNDS);
    for (unsigned i = 0; i < hit_count; i++) {
        assert_int_equal(hits[i].before[0], i);
        assert_int_equal(hits[i].after[0], i + 1);
    }
}

static const uint32_t counting[] = {ADDI(VALUE, ZERO, 1), ATOMIC(0, ZERO, VALUE), REPEAT(2)};

static void test_with_interrupts_off_a_hart_reports_all_or_nothing(void **state)
{
    (void)state;
    EACH_DESIGN(design)
    {
        for (int has_interrupts_on = 0; has_interrupts_on < 2; has_interrupts_on++) {
            start(design, counting, sizeof counting);
            watch(DATA, SDTRIG_LOAD | SDTRIG_STORE);
            model.has_interrupts_on = has_interrupts_on;
            assert_int_equal(run(), KERNEL_FOREIGN);
            assert_int_equal(word(0), ROUNDS);
            if (has_interrupts_on || !design->waits_for_interrupts_on)
                assert_counted();
            else
                assert_int_equal(hit_count, 0);
        }
    }
}

static void test_a_sequence_on_a_lock_word_gets_through(void **state)
{
    (void)state;
    const uint32_t code[] = {ATOMIC(2, VALUE, ZERO), BEQ(VALUE, BASE, 16),
                             ADDI(VALUE, VALUE, 1),  ATOMIC(3, FAILED, VALUE),
                             BNE(FAILED, ZERO, -16), REPEAT(5)};

    EACH_DESIGN(design)
    {
        for (unsigned access = SDTRIG_LOAD; access <= (SDTRIG_LOAD | SDTRIG_STORE); access++) {
            start(design, code, sizeof code);
            watch(DATA, access);
            assert_int_equal(run(), KERNEL_FOREIGN);
            assert_counted();
        }
    }
}

static void test_a_breakpoint_on_a_watched_store_reports_both_once(void **state)
{
    (void)state;
    EACH_DESIGN(design)
    {
        start(design, counting, sizeof counting);
        watch(DATA, SDTRIG_STORE);
        watch(CODE + 4, SDTRIG_EXECUTE);
        assert_int_equal(run(), KERNEL_FOREIGN);
        assert_int_equal(hit_count, 2 * ROUNDS);
        for (unsigned i = 0; i < hit_count; i++)
            assert_int_equal(hits[i].slots, i % 2 ? 1 : 2);
    }
}

static void test_a_breakpoint_inside_a_sequence_gets_through(void **state)
{
    (void)state;
    const uint32_t code[] = {ATOMIC(2, VALUE, ZERO), BEQ(VALUE, OTHER, 16),
                             ADDI(VALUE, VALUE, 1),  ATOMIC(3, FAILED, VALUE),
                             BNE(FAILED, ZERO, -16), REPEAT(5)};

    for (unsigned place = 0; place < 4; place++) {
        start(&designs[0], code, sizeof code);
        model.registers[OTHER] = ROUNDS / 2; /* from then on, the branch leaves the sequence */
        watch(CODE + 4 * place, SDTRIG_EXECUTE);
        assert_int_equal(run(), KERNEL_FOREIGN);
        assert_int_equal(word(0), ROUNDS / 2);
        assert_int_equal(hit_count, place < 2 ? ROUNDS : ROUNDS / 2);
    }
}

static void test_what_cannot_be_interpreted_is_left_as_it_was(void **state)
{
    (void)state;
    const uint32_t code[] = {ATOMIC(2, VALUE, ZERO), LD(OTHER, 16),
                             ADDI(VALUE, VALUE, 1),  ATOMIC(3, FAILED, VALUE),
                             BNE(FAILED, ZERO, -16), REPEAT(5)};

    start(&designs[0], code, sizeof code);
    watch(DATA, SDTRIG_STORE);
    assert_int_equal(run(), KERNEL_STUCK);
    assert_int_equal(model.registers[0], MODEL_KERNEL + CODE + 12);
    assert_int_equal(word(0) + hit_count, 0);

    assert_true(dbtr_load_kernel(&model.dbtr, &(struct dbtr_set){0}));
    assert_int_equal(run(), KERNEL_FOREIGN);
    assert_int_equal(word(0), ROUNDS);
}

static bool trap_entry_traps(void)
{
    model.has_interrupts_on = false;
    for (unsigned offset = 0; offset < sizeof trap_entry; offset += 4)
        if (model_fires(&model, SDTRIG_EXECUTE, MODEL_KERNEL + VECTOR + offset, 1))
            return true;
    return model_fires(&model, SDTRIG_LOAD, MODEL_KERNEL + TABLE, 8);
}

static void test_every_slot_that_would_fire_in_the_trap_path_is_refused(void **state)
{
    (void)state;
    unsigned recursing = 0, refused = 0;
    struct trap_path path;

    start(&designs[0], counting, sizeof counting);
    assert_true(trap_path_find(&interpreted, MODEL_KERNEL + VECTOR, &path));
    assert_false(trap_path_find(&interpreted, MODEL_KERNEL + DATA, &(struct trap_path){0}));
    for (uint64_t offset = 0; offset < MODEL_MEMORY; offset += 4) {
        for (int is_code = offset % 8 != 0; is_code < 2; is_code++) {
            slots.count = 0;
            watch(offset, is_code ? SDTRIG_EXECUTE : SDTRIG_LOAD);
            assert_true(trap_path_has(&path, slots.slots) || !trap_entry_traps());
            recursing += trap_entry_traps();
            refused += trap_path_has(&path, slots.slots);
        }
    }
    assert_int_equal(recursing, 4);
    assert_in_range(refused, 4, 16);
}

static void test_the_kernel_and_user_mode_share_the_triggers(void **state)
{
    (void)state;
    struct dbtr_set user = {0};

    start(&designs[0], counting, sizeof counting);
    const struct debugd_sdtrig_slot slot = slot_at(DATA, SDTRIG_STORE);
    assert_true(dbtr_add_slot(&model.dbtr, &user, &slot) && dbtr_load(&model.dbtr, &user));
    watch(DATA, SDTRIG_STORE);
    assert_false(dbtr_add_slot(&model.dbtr, &user, &slot));
    assert_false(model_fires(&model, SDTRIG_STORE, DATA, 8));

    dbtr_enable_kernel(&model.dbtr, false);
    model.is_supervisor = false;
    assert_true(model_fires(&model, SDTRIG_STORE, DATA, 8));
    dbtr_enable_kernel(&model.dbtr, true);
    assert_false(model_fires(&model, SDTRIG_STORE, MODEL_KERNEL + DATA, 8));

    assert_true(dbtr_load(&model.dbtr, &(struct dbtr_set){0}));
    model.is_supervisor = true;
    assert_int_equal(run(), KERNEL_FOREIGN);
    assert_counted();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_with_interrupts_off_a_hart_reports_all_or_nothing),
        cmocka_unit_test(test_a_sequence_on_a_lock_word_gets_through),
        cmocka_unit_test(test_a_breakpoint_on_a_watched_store_reports_both_once),
        cmocka_unit_test(test_a_breakpoint_inside_a_sequence_gets_through),
        cmocka_unit_test(test_what_cannot_be_interpreted_is_left_as_it_was),
        cmocka_unit_test(test_every_slot_that_would_fire_in_the_trap_path_is_refused),
        cmocka_unit_test(test_the_kernel_and_user_mode_share_the_triggers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
