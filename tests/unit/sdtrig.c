/* The module's own trigger, stepping and decoding code, run on a model of the hardware. */
#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "arch/decoder.h"
#include "arch/riscv/kmod/stepper.h"
#include "tests/model/program.h"

static struct stepper stepper;
static struct debugd_sdtrig_hit hits[HITS_MAX];
static unsigned hit_count;

static const struct thread_state stepped = {model.registers, .read = read_memory};
/* The tests run twice: with no instruction interpreted, and with all that can be. */
static struct thread_state user;

static const struct model_design designs[] = {
    {2, .has_mcontrol6 = true, .has_mcontrol = true, .has_napot = true},
    {2, .has_mcontrol = true, .has_napot = true, .reads = READS_STALE, .five_word_entries = true},
    {4, .has_mcontrol6 = true, .has_chain = true, .five_word_entries = true},
    {4, .has_mcontrol6 = true, .has_chain = true, .icount = ICOUNT_COUNTS},
    {2, .has_mcontrol6 = true, .has_napot = true, .icount = ICOUNT_COUNTS},
    {3, .has_mcontrol6 = true, .has_napot = true, .icount = ICOUNT_WIRED_TO_ONE},
    {3, .has_mcontrol6 = true, .has_napot = true, .icount = ICOUNT_NEVER_FIRES},
    {3, .has_mcontrol6 = true, .has_napot = true, .icount = ICOUNT_COUNTS, .reads = READS_STALE},
    {3, .has_mcontrol6 = true, .has_napot = true, .icount = ICOUNT_COUNTS, .reads = READS_FAIL},
};

#define EACH_DESIGN(design)                                                                        \
    for (const struct model_design *(design) = designs; (design) < *(&designs + 1); (design)++)

static void start(const struct model_design *design, const uint32_t *code, size_t size)
{
    model_reset(&model, design);
    assert_true(dbtr_start(&model.dbtr, 0));
    memcpy(model.memory + CODE, code, size);
    model.registers[0] = CODE;
    model.registers[SP] = MODEL_MEMORY;
    model.registers[BASE] = DATA;
    model.registers[LEFT] = ROUNDS;
    stepper = (struct stepper){0};
    hit_count = 0;
}

static void watch(uint64_t address, unsigned size, unsigned access)
{
    const enum sdtrig_method method = model.design.has_napot ? SDTRIG_NAPOT : SDTRIG_CHAIN;

    stepper.slots[stepper.count] = (struct debugd_sdtrig_slot){address, size, access, method};
    stepper_set(&stepper, stepper.slots, stepper.count + 1);
}

/* Does what the module does before it returns to the thread in user mode. */
static void resume(enum stepper_verdict verdict)
{
    struct dbtr_set set;

    if (verdict == STEPPER_HIT) {
        assert_in_range(hit_count, 0, HITS_MAX - 1);
        hits[hit_count++] = stepper.hit;
    }
    assert_true(stepper_triggers(&stepper, &model.dbtr, &set));
    assert_true(dbtr_load(&model.dbtr, &set));
}

static void run_to_ebreak(unsigned disturbance);

static void deliver_signal(void)
{
    __u64 saved[32];

    resume(stepper_interrupt(&stepper, &user));
    memcpy(saved, model.registers, sizeof saved);
    model.registers[0] = HANDLER;
    model.registers[SP] -= 64;
    run_to_ebreak(0);
    memcpy(model.registers, saved, sizeof saved);
}

/* One instruction in `disturbance` is preceded by an interrupt, a switch or a signal. */
static void run_to_ebreak(unsigned disturbance)
{
    resume(STEPPER_RESUME);
    for (int budget = 1000 * ROUNDS; budget > 0; budget--) {
        const long dice = disturbance ? lrand48() % (3 * disturbance) : -1;

        if (dice >= 0 && dice < 3)
            model_trap(&model);
        if (dice == 1) {
            assert_true(dbtr_load(&model.dbtr, &(struct dbtr_set){0}));
            resume(stepper_interrupt(&stepper, &user));
        } else if (dice == 2 && model.memory[HANDLER]) {
            deliver_signal();
        } else if (!model_run(&model)) {
            const enum stepper_verdict verdict =
                stepper_trap(&stepper, &model.dbtr, &user, model.tval);

            if (verdict == STEPPER_FOREIGN)
                return;
            resume(verdict);
        }
    }
    fail_msg("the program makes no progress");
}

/* The hits are exactly the steps by which the first word counted up. */
static void assert_counted(uint64_t least)
{
    assert_in_range(word(0), least, HITS_MAX);
    assert_int_equal(hit_count, word(0));
    for (unsigned i = 0; i < hit_count; i++) {
        assert_int_equal(hits[i].flags, 0);
        assert_int_equal(hits[i].before[0], i);
        assert_int_equal(hits[i].after[0], i + 1);
    }
}

static void test_the_best_type_and_the_kept_methods_are_found(void **state)
{
    (void)state;
    EACH_DESIGN(design)
    {
        start(design, &(uint32_t){EBREAK}, 4);
        assert_int_equal(model.dbtr.type, design->has_mcontrol6 ? 6 : 2);
        assert_int_equal(model.dbtr.reads_back, design->reads == READS_TRUE);
        assert_int_equal(model.dbtr.loaded.count, 0);
        if (design->reads != READS_TRUE)
            continue;
        assert_int_equal(model.dbtr.methods >> SDTRIG_NAPOT & 1, design->has_napot);
        assert_int_equal(model.dbtr.methods >> SDTRIG_CHAIN & 1, design->has_chain);
    }
    model_reset(&model, &(struct model_design){2, .icount = ICOUNT_COUNTS});
    assert_false(dbtr_start(&model.dbtr, 0));
}

static const uint32_t counting[] = {ADDI(VALUE, ZERO, 1), ATOMIC(0, ZERO, VALUE),
                                    STORE(3, VALUE, 8), LD(OTHER, 0), REPEAT(4)};

static void test_icount_is_used_only_once_proven(void **state)
{
    (void)state;
    EACH_DESIGN(design)
    {
        const bool works = design->reads == READS_TRUE && (design->icount == ICOUNT_COUNTS ||
                                                           design->icount == ICOUNT_WIRED_TO_ONE);

        start(design, counting, sizeof counting);
        watch(DATA, 8, SDTRIG_STORE);
        run_to_ebreak(0);
        assert_counted(ROUNDS);
        assert_int_equal(model.dbtr.icount, works ? DBTR_ICOUNT_PROVEN : DBTR_ICOUNT_UNUSABLE);
        assert_int_equal(model.icount_traps, works ? ROUNDS : 0);
    }
}

static void test_a_read_that_fails_during_the_trial_ends_icount(void **state)
{
    (void)state;
    start(&designs[4], counting, sizeof counting);
    model.design.reads = READS_FAIL;
    watch(DATA, 8, SDTRIG_STORE);
    run_to_ebreak(0);
    assert_counted(ROUNDS);
    assert_int_equal(model.icount_traps, 1);
}

static void test_interrupts_switches_and_signals_lose_nothing(void **state)
{
    (void)state;
    const uint32_t handler[] = {ADDI(VALUE, ZERO, 1), ATOMIC(0, ZERO, VALUE), EBREAK};

    for (int seed = 0; seed < 50; seed++) {
        EACH_DESIGN(design)
        {
            srand48(seed);
            start(design, counting, sizeof counting);
            memcpy(model.memory + HANDLER, handler, sizeof handler);
            watch(DATA, 8, SDTRIG_STORE);
            run_to_ebreak(4);
            assert_counted(ROUNDS + 1);
        }
    }
}

static void test_a_second_trigger_during_the_step_joins_the_hit(void **state)
{
    (void)state;
    const uint32_t code[] = {STORE(3, LEFT, 4), STORE(0, LEFT, 3), STORE(0, LEFT, 12), REPEAT(3)};

    EACH_DESIGN(design)
    {
        start(design, code, sizeof code);
        watch(DATA + 4, 4, SDTRIG_STORE);
        watch(DATA + 8, 4, SDTRIG_STORE);
        run_to_ebreak(6);
        assert_int_equal(hit_count, ROUNDS);
        for (unsigned i = 0; i < hit_count; i++) {
            assert_int_equal(hits[i].slots, 3);
            assert_int_equal(hits[i].after[0], ROUNDS - i);
        }
    }
}

static void test_a_sequence_makes_progress_and_is_reported_once(void **state)
{
    (void)state;
    const uint32_t code[] = {ATOMIC(2, VALUE, ZERO), BEQ(VALUE, BASE, 16),
                             ADDI(VALUE, VALUE, 1),  ATOMIC(3, FAILED, VALUE),
                             BNE(FAILED, ZERO, -16), REPEAT(5)};

    for (unsigned disturbance = 0; disturbance < 30; disturbance += 5) {
        EACH_DESIGN(design)
        {
            start(design, code, sizeof code);
            watch(DATA, 8, SDTRIG_STORE);
            watch(DATA + 16, 8, SDTRIG_STORE);
            run_to_ebreak(disturbance);
            assert_counted(ROUNDS);
            assert_int_equal(hits[0].registers[0], CODE + 12);
        }
    }
}

static void test_a_sequence_with_too_many_exits_goes_to_the_tracer(void **state)
{
    (void)state;
    const uint32_t code[] = {ATOMIC(2, VALUE, ZERO),
                             BEQ(VALUE, BASE, 16),
                             BEQ(VALUE, SP, 16),
                             ATOMIC(3, FAILED, VALUE),
                             ADDI(ZERO, ZERO, 0),
                             ADDI(ZERO, ZERO, 0),
                             EBREAK};

    start(&designs[0], code, sizeof code);
    watch(DATA, 8, SDTRIG_LOAD | SDTRIG_STORE);
    run_to_ebreak(0);
    assert_int_equal(hit_count, 1);
    assert_int_equal(hits[0].flags, DEBUGD_SDTRIG_UNSTEPPED);
    assert_int_equal(hits[0].registers[0], CODE);
}

static void test_a_breakpoint_on_a_watched_store_reports_both_once(void **state)
{
    (void)state;
    const uint32_t handler[] = {ADDI(VALUE, ZERO, 1), EBREAK};

    EACH_DESIGN(design)
    {
        start(design, counting, sizeof counting);
        memcpy(model.memory + HANDLER, handler, sizeof handler);
        watch(DATA, 8, SDTRIG_STORE);
        watch(CODE + 4, 1, SDTRIG_EXECUTE);
        run_to_ebreak(5);
        assert_int_equal(hit_count, 2 * ROUNDS);
        for (unsigned i = 0; i < hit_count; i++)
            assert_int_equal(hits[i].slots, i % 2 ? 1 : 2);
    }
}

static void test_an_interpreted_sequence_needs_no_trigger_for_its_exits(void **state)
{
    (void)state;
    const uint32_t code[] = {
        ATOMIC(2, VALUE, ZERO),   BEQ(VALUE, BASE, 20),   BEQ(VALUE, SP, 20), ADDI(VALUE, VALUE, 1),
        ATOMIC(3, FAILED, VALUE), BNE(FAILED, ZERO, -20), REPEAT(6)};

    for (unsigned access = SDTRIG_STORE; access <= (SDTRIG_LOAD | SDTRIG_STORE); access++) {
        start(&designs[0], code, sizeof code);
        watch(DATA, 8, access);
        run_to_ebreak(0);
        assert_counted(ROUNDS);
        assert_int_equal(hits[0].registers[0], CODE + 16);
    }
}

static void test_a_cache_operation_gets_past_and_is_no_hit(void **state)
{
    (void)state;
    const uint32_t code[] = {CBO_FLUSH, REPEAT(1)};

    EACH_DESIGN(design)
    {
        start(design, code, sizeof code);
        watch(DATA, 8, SDTRIG_STORE);
        run_to_ebreak(0);
        assert_int_equal(hit_count + model.registers[LEFT], 0);
    }
}

static void test_ranges_survive_encoding(void **state)
{
    (void)state;
    srand48(1);
    for (int i = 0; i < 10000; i++) {
        const uint64_t size = UINT64_C(2) << lrand48() % 20;
        const struct sdtrig_range range = {lrand48() * size, size, 1 + lrand48() % 7};
        struct sdtrig_trigger triggers[SDTRIG_MAX_CHAIN];
        struct sdtrig_range found;
        const unsigned count =
            sdtrig_encode_range(i & 1 ? SDTRIG_MCONTROL : SDTRIG_MCONTROL6,
                                i & 2 ? SDTRIG_NAPOT : SDTRIG_CHAIN, &range, triggers);

        assert_true(sdtrig_decode_range(triggers, count, &found));
        assert_true(found.address == range.address && found.size == size &&
                    found.access == range.access);
    }
}

static void test_the_small_decoder_agrees_with_the_full_one(void **state)
{
    (void)state;
    const struct arch *arch = arch_find(EM_RISCV, 8, false);
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch);
    struct registers registers = {0};
    unsigned compared = 0;

    srand48(2);
    for (int i = 0; i < 300000; i++) {
        const uint32_t code = mrand48();
        struct insn insn;
        struct flow flow;
        __u32 fetched;
        uint64_t exits[STEP_MAX_EXITS];
        unsigned access = 0;

        memcpy(model.memory + CODE, &code, sizeof code);
        if (!arch->decode(decoder, model.memory + CODE, sizeof code, CODE, &insn) ||
            insn.load_reserved || insn.flow == FLOW_TRAP)
            continue;
        for (int r = 0; r < 32; r++)
            register_set(&registers, r, model.registers[r] = r ? mrand48() % 3 * 0x40 : CODE);
        for (unsigned k = 0; k < insn.operand_count; k++)
            access |= insn.operands[k].reads * SDTRIG_LOAD | insn.operands[k].writes * SDTRIG_STORE;
        assert_true(flow_fetch(&user, CODE, &fetched) && flow_follow(&user, fetched, &flow));
        assert_int_equal(decoder_step_exits(decoder, &insn, &registers, NULL, exits), 1);
        if (flow.exits[0].pc != exits[0] || flow_access(fetched) != access)
            fail_msg("they differ on %#x", fetched);
        compared++;
    }
    assert_in_range(compared, 100000, 300000);
}

/* tests/programs/sdtrig/interpreted.c compares the results themselves with a CPU's. */
static void test_the_interpreter_agrees_with_the_full_decoder(void **state)
{
    (void)state;
    const struct arch *arch = arch_find(EM_RISCV, 8, false);
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch);
    struct debugd_sdtrig_hit hit;
    unsigned compared = 0;

    srand48(3);
    for (int i = 0; i < 300000; i++) {
        const uint32_t code = mrand48();
        __u64 before[32];
        struct insn insn;
        __u32 fetched;

        memcpy(model.memory + CODE, &code, sizeof code);
        for (int r = 0; r < 32; r++)
            before[r] = model.registers[r] = r ? DATA + lrand48() % 8 * 8 : CODE;
        assert_true(flow_fetch(&user, CODE, &fetched));
        if (flow_is_load_reserved(fetched) || flow_is_store_conditional(fetched))
            continue;
        const bool has_run = interpreter_run(&user, fetched, NULL, 0, &hit);
        if (has_run && !(arch->decode(decoder, (const uint8_t *)&code, sizeof code, CODE, &insn) &&
                         interpreter_knows(fetched) && hit.access == flow_access(fetched)))
            fail_msg("it should not have run %#x like that", fetched);
        for (int r = has_run; r < 32; r++)
            if (model.registers[r] != before[r] && !(has_run && insn.writes >> r & 1))
                fail_msg("%#x has changed register %d", fetched, r);
        compared += has_run;
    }
    assert_in_range(compared, 100000, 300000);
}

int main(void)
{
    const struct CMUnitTest either_way[] = {
        cmocka_unit_test(test_interrupts_switches_and_signals_lose_nothing),
        cmocka_unit_test(test_a_second_trigger_during_the_step_joins_the_hit),
        cmocka_unit_test(test_a_sequence_makes_progress_and_is_reported_once),
        cmocka_unit_test(test_a_breakpoint_on_a_watched_store_reports_both_once),
        cmocka_unit_test(test_a_cache_operation_gets_past_and_is_no_hit),
    };
    const struct CMUnitTest by_stepping[] = {
        cmocka_unit_test(test_the_best_type_and_the_kept_methods_are_found),
        cmocka_unit_test(test_icount_is_used_only_once_proven),
        cmocka_unit_test(test_a_read_that_fails_during_the_trial_ends_icount),
        cmocka_unit_test(test_a_sequence_with_too_many_exits_goes_to_the_tracer),
        cmocka_unit_test(test_ranges_survive_encoding),
        cmocka_unit_test(test_the_small_decoder_agrees_with_the_full_one),
    };
    const struct CMUnitTest by_interpreting[] = {
        cmocka_unit_test(test_an_interpreted_sequence_needs_no_trigger_for_its_exits),
        cmocka_unit_test(test_the_interpreter_agrees_with_the_full_decoder),
    };
    int failures = 0;

    user = stepped;
    failures += cmocka_run_group_tests(either_way, NULL, NULL);
    failures += cmocka_run_group_tests(by_stepping, NULL, NULL);
    user = interpreted;
    failures += cmocka_run_group_tests(either_way, NULL, NULL);
    return failures + cmocka_run_group_tests(by_interpreting, NULL, NULL);
}
