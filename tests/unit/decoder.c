/* Properties that every decoder keeps on any bytes; addresses; and atomic sequences of odd shapes.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#include "arch/alpha/alpha.h"
#include "arch/arm64/arm64.h"
#include "arch/decoder.h"
#include "arch/ppc64/ppc64.h"
#include "arch/riscv/riscv.h"
#include "arch/x86/x86.h"

enum { START = 0x1000, ROUNDS = 30000 };

struct code {
    const uint8_t *bytes;
    size_t size;
};

#define CODE(text)                                                                                 \
    (&(struct memory){read_code, &(struct code){(const uint8_t *)(text), sizeof(text) - 1}})

static size_t read_code(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct code *code = memory->context;

    if (address - START >= code->size)
        return 0;
    size = MIN(size, code->size - (address - START));
    memcpy(buffer, code->bytes + (address - START), size);
    return size;
}

static void assert_listed(const struct arch *arch, int index, uint64_t mask)
{
    assert_true(index == REGISTER_NONE ||
                (index >= 0 && index < arch->register_count && (mask & REGISTER_BIT(index))));
}

static void assert_consistent(const struct arch *arch, const struct insn *insn,
                              const struct registers *registers)
{
    assert_int_equal((insn->reads | insn->writes) >> arch->register_count, 0);
    assert_listed(arch, insn->target_register, insn->reads);
    for (size_t i = 0; i < insn->sum_count; i++) {
        assert_listed(arch, insn->sums[i].destination, insn->writes);
        assert_listed(arch, insn->sums[i].base, insn->reads);
        assert_listed(arch, insn->sums[i].index, insn->reads);
    }
    for (size_t i = 0; i < insn->operand_count; i++) {
        const struct memory_operand *operand = &insn->operands[i];
        uint64_t address;

        assert_true(operand->reads || operand->writes);
        assert_true(operand->size || operand->scattered);
        assert_listed(arch, operand->base, insn->reads);
        assert_listed(arch, operand->index, insn->reads);
        for (size_t half = 0; half < 2; half++) {
            assert_listed(arch, operand->loaded[half], insn->writes);
            assert_listed(arch, operand->stored[half], insn->reads);
        }
        assert_int_equal(
            insn_operand_address(arch, insn, operand, registers, REGISTERS_BEFORE, &address),
            !operand->scattered);
        assert_true(insn_operand_size(operand, registers) <= operand->size);
    }
}

static void any_bytes_decode_consistently(void **state)
{
    const struct arch *arch = *state;
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch);
    unsigned short seed[3] = {1, 2, 3};
    struct registers registers = {0};
    int decoded = 0;

    for (int round = 0; round < ROUNDS; round++) {
        /* On the heap and of the exact size, so that reading past it is caught. */
        const size_t size = round % 8 ? INSN_MAX_LENGTH : 1 + nrand48(seed) % INSN_MAX_LENGTH;
        AUTO_FREE uint8_t *bytes = xcalloc(size, 1);
        const struct memory memory = {read_code, &(struct code){bytes, size}};
        uint64_t exits[STEP_MAX_EXITS];
        char text[INSN_TEXT_MAX];
        struct insn insn;

        for (size_t i = 0; i < size; i++)
            bytes[i] = nrand48(seed) >> 8;
        for (int i = 0; i < arch->register_count; i++)
            register_set(&registers, i, (uint64_t)jrand48(seed) << nrand48(seed) % 40);
        if (!arch->decode(decoder, bytes, size, START, &insn))
            continue;
        decoded++;
        assert_in_range(insn.length, 1, size);
        assert_int_equal(arch->length(bytes, size), insn.length);
        assert_int_equal(arch->length(bytes, insn.length - 1), 0);
        arch->format(decoder, bytes, &insn, text);
        assert_in_range(strlen(text), 1, INSN_TEXT_MAX - 1);
        assert_consistent(arch, &insn, &registers);
        assert_true(decoder_step_exits(decoder, &insn, &registers, &memory, exits) <=
                    STEP_MAX_EXITS);
    }
    assert_true(decoded > ROUNDS / 4);
}

/* A bit for each four bytes from the start at which the step can end. */
static uint64_t exits_of(const struct arch *arch, const struct memory *code)
{
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch);
    const struct registers registers = {.known = UINT64_MAX};
    uint64_t exits[STEP_MAX_EXITS], mask = 0;
    struct insn insn;

    assert_true(decoder_read(decoder, code, START, &insn, NULL));
    for (size_t i = decoder_step_exits(decoder, &insn, &registers, code, exits); i-- > 0;)
        mask |= UINT64_C(1) << (exits[i] - START) / 4;
    return mask;
}

#define LR "\xaf\x27\x05\x10"
#define SC "\x2f\x27\xc5\x18"
#define NOP "\x13\x00\x00\x00"
#define RET "\x67\x80\x00\x00"
#define BNE_12 "\x63\x96\xb7\x00"
#define J_BACK_8 "\x6f\xf0\x9f\xff"

static void atomic_sequences_run_whole(UNUSED void **state)
{
    /* Compare and swap; a store on each of two paths; a store that is reached by going back. */
    assert_int_equal(exits_of(&arch_riscv64, CODE(LR BNE_12 SC NOP RET)), 1 << 3 | 1 << 4);
    assert_int_equal(exits_of(&arch_riscv64, CODE(LR BNE_12 SC RET SC RET)), 1 << 3 | 1 << 5);
    assert_int_equal(exits_of(&arch_riscv64, CODE(LR BNE_12 SC RET J_BACK_8)), 1 << 3);
    /* A reservation that is never used is an ordinary load. */
    assert_int_equal(exits_of(&arch_riscv64, CODE(LR NOP RET)), 1 << 1);
}

static void a_float_branch_has_both_exits(UNUSED void **state)
{
    assert_int_equal(exits_of(&arch_alpha, CODE("\x03\x00\x20\xc4")), 1 << 1 | 1 << 4);
}

/* Of the first operand, with each register holding 0x100 times one more than its index. */
static uint64_t address_of(const struct arch *arch, const struct memory *code,
                           enum register_moment moment)
{
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch);
    struct registers registers = {0};
    uint64_t address;
    struct insn insn;

    for (int i = 0; i < arch->register_count; i++)
        register_set(&registers, i, 0x100 * (i + 1));
    assert_true(decoder_read(decoder, code, START, &insn, NULL));
    return insn_operand_address(arch, &insn, insn.operands, &registers, moment, &address) ? address
                                                                                          : 0;
}

static void addresses_are_found_after_the_fact(UNUSED void **state)
{
    /* push %rax; mov (%rax),%rax; str x0,[x1],#16; stdu r1,-32(r1) */
    assert_int_equal(address_of(&arch_x86_64, CODE("\x50"), REGISTERS_AFTER),
                     0x100 * (X86_RSP + 1));
    assert_int_equal(address_of(&arch_x86_64, CODE("\x48\x8b\x00"), REGISTERS_AFTER), 0);
    assert_int_equal(address_of(&arch_arm64, CODE("\x20\x04\x01\xf8"), REGISTERS_BEFORE), 0x200);
    assert_int_equal(address_of(&arch_arm64, CODE("\x20\x04\x01\xf8"), REGISTERS_AFTER), 0x1f0);
    assert_int_equal(address_of(&arch_ppc64, CODE("\xf8\x21\xff\xe1"), REGISTERS_BEFORE), 0x1e0);
    assert_int_equal(address_of(&arch_ppc64, CODE("\xf8\x21\xff\xe1"), REGISTERS_AFTER), 0x200);
}

static void signatures_are_no_part_of_an_address(UNUSED void **state)
{
    assert_int_equal(arch_plain_address(&arch_arm64, 0x002daaaa00001234), 0xaaaa00001234);
    assert_int_equal(arch_plain_address(&arch_arm64, 0x13ad800008001234), 0xffff800008001234);
    assert_int_equal(arch_plain_address(&arch_x86_64, 0x002daaaa00001234), 0x002daaaa00001234);
}

/* The elements that the second of two instructions accesses, with 0x1ff00001f in rcx. */
static int64_t mask_of(const struct memory *code)
{
    AUTO(decoder_free) struct decoder *decoder = decoder_new(&arch_x86_64);
    const struct registers registers = {.known = REGISTER_BIT(X86_RCX),
                                        .value[X86_RCX] = 0x1ff00001f};
    struct insn first, second;
    uint64_t mask;

    assert_true(decoder_read(decoder, code, START, &first, NULL));
    assert_true(decoder_read(decoder, code, START + first.length, &second, NULL));
    assert_true(second.operands->inexact);
    if (!insn_operand_mask(second.operands, &first, &registers, &mask))
        return -1;
    assert_int_equal(second.operands->element_size, 1);
    return (int64_t)mask;
}

static void a_mask_is_known_from_the_move_before_it(UNUSED void **state)
{
#define KMOVD_K1 "\xc5\xfb\x92\xc9"
#define STORE_BYTES_K1 "\x62\xe1\x7f\x29\x7f\x00" /* vmovdqu8 %ymm16,(%rax){%k1} */
    assert_int_equal(mask_of(CODE(KMOVD_K1 STORE_BYTES_K1)), 0xff00001f);
    /* kmovq %rcx,%k1; kmovd %ecx,%k2; kmovd %k2,%k1 */
    assert_int_equal(mask_of(CODE("\xc4\xe1\xfb\x92\xc9" STORE_BYTES_K1)), 0x1ff00001f);
    assert_int_equal(mask_of(CODE("\xc5\xfb\x92\xd1" STORE_BYTES_K1)), -1);
    assert_int_equal(mask_of(CODE("\xc4\xe1\xf9\x90\xca" STORE_BYTES_K1)), -1);
    /* vpcompressd %zmm0,(%rax){%k1} packs the chosen elements together. */
    assert_int_equal(mask_of(CODE(KMOVD_K1 "\x62\xf2\x7d\x49\x8b\x00")), -1);
}

#define ON(arch)                                                                                   \
    {"any bytes: " #arch, any_bytes_decode_consistently, .initial_state = (void *)&arch_##arch}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON(x86_64),
        ON(i386),
        ON(riscv64),
        ON(arm64),
        ON(ppc64le),
        ON(ppc64),
        ON(alpha),
        cmocka_unit_test(atomic_sequences_run_whole),
        cmocka_unit_test(a_float_branch_has_both_exits),
        cmocka_unit_test(addresses_are_found_after_the_fact),
        cmocka_unit_test(a_mask_is_known_from_the_move_before_it),
        cmocka_unit_test(signatures_are_no_part_of_an_address),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
