/* Property tests of the machine code that the inline engine writes: compiled conditions against the
 * interpreter, and plans for random code. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "arch/x86/inline/condition.h"
#include "arch/x86/inline/trampolines.h"
#include "arch/x86/x86.h"
#include "proto/condition.h"

enum { CONDITIONS = 20000, PLANS = 300, CODE_SIZE = 1024, CODE_ADDRESS = 0x401000 };
enum { WATCH_OFFSET = 21, WATCH_SIZE = 24 };

static const uint8_t runtime[] = {
#include <inline_runtime.h>
};

static uint64_t data[4] = {1, 0x8877665544332211, 0x7ff8000000000000, 0x3f80000000000001};

static uint64_t random_word(void)
{
    const uint64_t word = (uint64_t)random() << 33 ^ (uint64_t)random() << 11 ^ random();

    return random() % 2 ? word : word % 5 - 2;
}

static struct condition_insn random_insn(uint64_t at)
{
    const uint32_t opcode = random() % 3 ? random() % OP_COUNT : random() % (OP_NEW + 1);
    struct condition_insn insn = {opcode == OP_TID ? OP_CONSTANT : opcode, 1 + random() % 8, 0};

    if (insn.opcode == OP_CONSTANT)
        insn.operand = random() % 3 ? random_word() : (uintptr_t)data + random() % 24;
    else if (opcode == OP_REGISTER)
        insn.operand =
            inline_register_indexes[INLINE_RBP + random() % (INLINE_GENERAL - INLINE_RBP)];
    else if (opcode == OP_SIGN_EXTEND || opcode == OP_ZERO_EXTEND)
        insn.operand = 1 + random() % 64;
    else if (opcode >= OP_JUMP)
        insn.operand = at + 1 + random() % 3;
    else
        insn.operand = random() % (opcode == OP_PICK ? 3 : WATCH_SIZE - 8);
    return insn;
}

static void make_condition(struct condition *condition)
{
    for (struct error *error = error_new(ERROR_AGAIN, "none yet"); error;
         error = condition_check(condition, WATCH_SIZE)) {
        error_free(error);
        condition->length = 1 + random() % 9;
        for (uint64_t at = 0; at < condition->length; at++)
            condition->code[at] = random_insn(at);
    }
}

static bool is_data(UNUSED void *context, uint64_t address, uint64_t size)
{
    return address - (uintptr_t)data <= sizeof data - size && random() % 2;
}

static size_t read_own(UNUSED const struct memory *memory, uint64_t address, void *buffer,
                       size_t size)
{
    const struct iovec into = {buffer, size}, from = {(void *)(uintptr_t)address, size};

    return MAX(syscall(SYS_process_vm_readv, getpid(), &into, 1, &from, 1, 0), 0);
}

/* The sanitizer would look for its mark before the function. */
__attribute__((no_sanitize("undefined"))) static bool call(const uint8_t *code,
                                                           struct inline_frame *frame)
{
    return ((bool (*)(struct inline_frame *))(uintptr_t)code)(frame);
}

static void compare_condition(struct inline_region *region, const struct condition *condition)
{
    const struct inline_site site = {.written = {-1, -1}};
    struct inline_frame frame = {.site = (uintptr_t)&site, .region = (uintptr_t)region};
    struct hit_event hit = {0};
    AUTO(assembler_done) struct assembler code;

    for (int i = 0; i < INLINE_GENERAL; i++)
        register_set(&hit.registers, inline_register_indexes[i],
                     frame.registers[i] = random_word());
    for (int i = 0; i < WATCH_SIZE / 8; i++) {
        hit.old.words[i] = random_word();
        hit.new.words[i] = random_word();
    }
    memcpy((uint8_t *)region->own.before + WATCH_OFFSET, hit.old.bytes, WATCH_SIZE);
    memcpy((uint8_t *)region->own.after + WATCH_OFFSET, hit.new.bytes, WATCH_SIZE);
    assembler_init(&code, (uintptr_t)region->conditions);
    inline_condition_compile(
        &code, condition,
        &(struct condition_setting){(uintptr_t)region, WATCH_OFFSET, is_data, NULL});
    memcpy(region->conditions, utstring_body(&code.code), utstring_len(&code.code));

    const bool holds = call(region->conditions, &frame);
    assert_int_equal(frame.has_failed ? CONDITION_FAILED : holds,
                     condition_run(condition, &hit, &(struct memory){.read = read_own}));
}

static void compiled_conditions_agree_with_the_interpreter(UNUSED void **state)
{
    struct inline_region *region = mmap(NULL, sizeof *region, PROT_READ | PROT_WRITE | PROT_EXEC,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct condition condition;

    if (strcmp(arch_host()->name, arch_x86_64.name) != 0) {
        print_message("only an x86-64 host can run the code\n");
        skip();
    }
    memcpy(region->runtime, runtime, sizeof runtime);
    srandom(1);
    for (int i = 0; i < CONDITIONS; i++) {
        make_condition(&condition);
        compare_condition(region, &condition);
    }
    munmap(region, sizeof *region);
}

/* Short and long stores, branches, calls, padding, and long and short instructions of other kinds.
 * The first byte is the length. */
static const uint8_t pieces[][11] = {
    {3, 0x48, 0x89, 0x07},
    {4, 0x48, 0x83, 0x2f, 0x01},
    {2, 0x88, 0x03},
    {7, 0x48, 0x89, 0x05, 0xe9, 0x0f, 0x05, 0},
    {2, 0x74, 0xf0},
    {6, 0x0f, 0x85, 0x20, 0, 0, 0},
    {5, 0xe8, 0, 1, 0, 0},
    {1, 0xc3},
    {5, 0x0f, 0x1f, 0x44, 0, 0},
    {8, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0},
    {10, 0x48, 0xb8, 0x48, 0x89, 0x07, 0x48, 0x89, 0x07, 0xeb, 0xfe},
    {3, 0x48, 0x85, 0xff},
    {1, 0x53},
};

static bool is_never_taken(UNUSED const struct code_source *source, UNUSED uint64_t address,
                           UNUSED uint64_t size)
{
    return false;
}

/* Follows the patches' jumps from an instruction, and returns where they end. */
static uint64_t follow_jumps(const struct trampolines *trampolines, uint64_t pc)
{
    ARRAY_FOREACH (const struct patch, patch, trampolines->patches) {
        const uint8_t *code = patch->bytes + (pc - patch->address) % PATCH_MAX;

        if (pc - patch->address < patch->size)
            return follow_jumps(trampolines,
                                *code == JUMP_SHORT
                                    ? pc + 2 + (int8_t)code[1]
                                    : pc + 5 + (int32_t)bytes_load(code + 1, 4, false));
    }
    return pc;
}

static void check_patches(const struct plan *plan, const struct trampolines *trampolines,
                          const uint8_t *lengths)
{
    ARRAY_FOREACH (const struct patch, patch, trampolines->patches) {
        if (patch->address >= CODE_ADDRESS)
            assert_true(patch->size <= lengths[patch->address - CODE_ADDRESS]);
        ARRAY_FOREACH (const struct patch, other, trampolines->patches)
            assert_true(other == patch ||
                        !ranges_overlap(patch->address, patch->size, other->address, other->size));
    }
    ARRAY_FOREACH (const struct entry, entry, plan->entries) {
        const uint64_t end = follow_jumps(trampolines, entry->address);
        const struct mark *mark = trampolines_find(trampolines, end);

        assert_true(end >= trampolines->assembler.address && mark && mark->address == end);
        assert_int_equal(mark->state, STATE_PLAIN);
        assert_int_equal(mark->original, entry->address);
    }
}

/* `lengths` gets the length of each instruction, at its offset. */
static size_t make_code(uint8_t *code, uint8_t *lengths)
{
    const long rare = random();
    size_t size = 0;

    while (size + sizeof *pieces < CODE_SIZE) {
        const size_t index = random() % COUNT_OF(pieces);

        if (index && (rare >> index & 1) && random() % 30)
            continue;
        memcpy(code + size, pieces[index] + 1, lengths[size] = pieces[index][0]);
        size += pieces[index][0];
    }
    return size;
}

static size_t plan_and_check(const uint8_t *code, size_t size, const uint8_t *lengths)
{
    const struct byte_range range = {CODE_ADDRESS, size, code};
    const struct code_source source = {memory_of_range(&range), CODE_ADDRESS, CODE_ADDRESS + size,
                                       is_never_taken};
    const struct inline_config config = {.watch_count = INLINE_WATCHES_MAX};
    struct trampolines trampolines;
    AUTO(plan_done) struct plan plan;
    size_t planned = 0;

    plan_init(&plan);
    for (size_t at = 1; at < size; at++)
        if ((!lengths || lengths[at]) && random() % (lengths ? 8 : 32) == 0)
            planned += !plan_store(&plan, &source, CODE_ADDRESS + at);

    const bool is_written =
        trampolines_write(&trampolines, &plan, 0x400000 - TRAMPOLINES_AREA_SIZE, 1 << 30, &config);
    if (lengths) {
        assert_true(is_written);
        check_patches(&plan, &trampolines, lengths);
    }
    trampolines_done(&trampolines);
    return planned;
}

static void each_patch_lies_within_one_instruction_and_leads_to_its_copy(UNUSED void **state)
{
    size_t planned = 0;

    srandom(2);
    for (int i = 0; i < PLANS; i++) {
        uint8_t code[CODE_SIZE], lengths[CODE_SIZE] = {0};

        planned += plan_and_check(code, make_code(code, lengths), lengths);
    }
    assert_true(planned > PLANS);
}

static void random_bytes_are_planned_or_refused(UNUSED void **state)
{
    size_t planned = 0;

    srandom(3);
    for (int i = 0; i < PLANS; i++) {
        uint8_t code[CODE_SIZE];

        for (size_t at = 0; at < sizeof code; at++)
            code[at] = random();
        planned += plan_and_check(code, sizeof code, NULL);
    }
    assert_true(planned);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compiled_conditions_agree_with_the_interpreter),
        cmocka_unit_test(each_patch_lies_within_one_instruction_and_leads_to_its_copy),
        cmocka_unit_test(random_bytes_are_planned_or_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
