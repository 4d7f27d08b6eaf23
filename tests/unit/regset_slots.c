/* The back end for slots in register sets, against a model of the interface that is proposed for
 * RISC-V kernels, which programs the model's triggers. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "arch/riscv/riscv.h"
#include "daemon/engine/slots/backend.h"
#include "tests/model/hart.h"

enum { BREAK_SET = 0x904, WATCH_SET = 0x905, TRIGGERS = 3, CODE = 0x100, DATA = 0x2000 };
enum { LOAD_DATA = 0x0002b303, STORE_DATA = 0x0062b023 }; /* ld and sd t1,0(t0) */

struct entry {
    uint64_t address;
    uint32_t control, padding;
};

static struct kernel {
    bool has_sets, refuses_empty_control;
    struct entry entries[2][TRIGGERS];
    size_t reserved[2]; /* both sets draw on the same triggers */
} kernel;
static struct model model;

static struct error *failure(int number)
{
    errno = number;
    return error_errno("ptrace");
}

struct error *thread_read_set(UNUSED const struct thread *thread, unsigned type, void *bytes,
                              size_t *size)
{
    const uint32_t header[2] = {TRIGGERS};

    if (!kernel.has_sets || (type != BREAK_SET && type != WATCH_SET))
        return failure(EINVAL);
    *size = sizeof header + sizeof *kernel.entries;
    memcpy(mempcpy(bytes, header, sizeof header), kernel.entries[type - BREAK_SET],
           sizeof *kernel.entries);
    return NULL;
}

struct error *thread_write_set(UNUSED struct thread *thread, unsigned type, const void *bytes,
                               size_t size)
{
    const struct entry *given = (const struct entry *)((const char *)bytes + 8);
    const unsigned set = type - BREAK_SET;

    for (size_t i = 0; i < size / sizeof *given; i++) {
        const unsigned accesses = given[i].control >> 14 & 7;

        if (i == kernel.reserved[set] && i + kernel.reserved[!set] == TRIGGERS)
            return failure(ENOSPC);
        kernel.reserved[set] = MAX(kernel.reserved[set], i + 1);
        kernel.entries[set][i].address = given[i].address;
        if (accesses & (set ? 4 : 3) || (!accesses && kernel.refuses_empty_control))
            return failure(EINVAL);
        kernel.entries[set][i].control = given[i].control;
    }
    return NULL;
}

uint64_t thread_pc(UNUSED struct thread *thread)
{
    return model.registers[0];
}

static void switch_in(void)
{
    struct dbtr_set triggers = {0};

    for (size_t i = 0; i < 2 * TRIGGERS; i++) {
        const struct entry *entry = &kernel.entries[i % 2][i / 2];
        const unsigned type = entry->control >> 14;
        const struct debugd_sdtrig_slot slot = {entry->address, entry->control >> 4 & 31,
                                                (type & 1 ? SDTRIG_LOAD : 0) |
                                                    (type & 2 ? SDTRIG_STORE : 0) |
                                                    (type & 4 ? SDTRIG_EXECUTE : 0),
                                                type & 4 ? SDTRIG_EQUAL : SDTRIG_NAPOT};

        assert_true(!type || dbtr_add_slot(&model.dbtr, &triggers, &slot));
    }
    assert_true(dbtr_load(&model.dbtr, &triggers));
}

static struct tracee tracee = {.arch = &arch_riscv64};
static const struct target target = {.arch = &arch_riscv64};
static struct thread thread = {.tracee = &tracee};

/* Whether the instruction traps. */
static bool run(uint32_t insn, uint64_t address)
{
    switch_in();
    memcpy(model.memory + CODE, &insn, sizeof insn);
    model.registers[0] = CODE;
    model.registers[5] = address;
    thread.stop.kind = model_run(&model) ? STOP_BREAKPOINT : STOP_SLOT;
    thread.info.si_addr = (void *)model.tval;
    return thread.stop.kind == STOP_SLOT;
}

static void start(bool refuses_empty_control)
{
    kernel = (struct kernel){true, .refuses_empty_control = refuses_empty_control};
    model_reset(&model, &(struct model_design){TRIGGERS, .has_mcontrol6 = true, .has_napot = true});
    assert_true(dbtr_start(&model.dbtr, 0));
}

static int refusal(struct slot *slot)
{
    AUTO(error_free) struct error *error = regset_slots.open(&target, &thread, slot);

    return error ? (int)error->code : -1;
}

static void test_a_slot_traps_until_it_is_lifted_or_closed(UNUSED void **state)
{
    for (int strict = 0; strict < 2; strict++) {
        struct slot writes = {{DATA, 8}, .access = ACCESS_WRITE};
        struct slot reads = {{DATA + 8, 2}, .access = ACCESS_READ};

        start(strict);
        assert_int_equal(refusal(&writes), -1);
        assert_false(run(LOAD_DATA, DATA) || run(STORE_DATA, DATA + 8));
        assert_true(run(STORE_DATA, DATA + 4) && regset_slots.fired(&thread, &writes));
        regset_slots.enable(&thread, &writes, false);
        assert_false(run(STORE_DATA, DATA) || regset_slots.fired(&thread, &writes));
        assert_int_equal(refusal(&reads), -1);
        regset_slots.enable(&thread, &writes, true);
        assert_true(run(STORE_DATA, DATA) && run(LOAD_DATA, DATA + 8));
        regset_slots.close(&thread, &writes);
        assert_false(run(STORE_DATA, DATA) || run(STORE_DATA, 0));
        assert_true(run(LOAD_DATA, DATA + 8));
    }
}

static void test_code_and_data_share_the_triggers(UNUSED void **state)
{
    struct slot code = {{CODE, 0}, .access = ACCESS_EXECUTE}, data[TRIGGERS];

    start(true);
    assert_int_equal(refusal(&code), -1);
    for (int i = 0; i < TRIGGERS; i++) {
        data[i] = (struct slot){{DATA + 8 * i, 8}, .access = ACCESS_ANY};
        assert_int_equal(refusal(&data[i]), i < TRIGGERS - 1 ? -1 : ERROR_NO_SLOT);
    }
    assert_true(run(LOAD_DATA, DATA) && regset_slots.fired(&thread, &code));
    assert_false(regset_slots.fired(&thread, &data[0]));
    regset_slots.close(&thread, &data[0]);
    assert_int_equal(refusal(&data[TRIGGERS - 1]), -1);
}

static void test_a_released_kernel_leaves_it_to_the_next_way(UNUSED void **state)
{
    kernel.has_sets = false;
    assert_int_equal(refusal(&(struct slot){{DATA, 8}, .access = ACCESS_WRITE}), ERROR_UNSUPPORTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_slot_traps_until_it_is_lifted_or_closed),
        cmocka_unit_test(test_code_and_data_share_the_triggers),
        cmocka_unit_test(test_a_released_kernel_leaves_it_to_the_next_way),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
