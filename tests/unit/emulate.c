/* Emulated accesses: x86-64's against this CPU, and the stores of the other architectures. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "arch/arm64/arm64.h"
#include "arch/decoder.h"
#include "arch/emulate.h"
#include "arch/riscv/riscv.h"
#include "arch/x86/x86.h"

enum { ROUNDS = 20000, CODE_SIZE = 4096, ARITHMETIC_FLAGS = 0x8d5 };

static size_t read_own(UNUSED const struct memory *memory, uint64_t address, void *buffer,
                       size_t size)
{
    memcpy(buffer, (const void *)(uintptr_t)address, size);
    return size;
}

static bool has_no_set(UNUSED const void *thread, UNUSED unsigned type, UNUSED void *bytes,
                       UNUSED size_t size)
{
    return false;
}

static bool emulate(const struct arch *arch, const uint8_t *code, const struct registers *registers,
                    struct insn *insn, struct emulation *result)
{
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch);
    const struct machine_state state = {registers, &(struct memory){read_own, NULL}, has_no_set,
                                        NULL};

    return arch->decode(decoder, code, INSN_MAX_LENGTH, 0x1000, insn) &&
           insn_emulate(arch, code, insn, &state, result);
}

static uint64_t awkward_number(void)
{
    const uint64_t edge = UINT64_C(1) << (8 * (1 << random() % 4) - random() % 2) % 64;

    return random() % 2 ? edge - random() % 3 : (uint64_t)random() << 33 ^ (uint64_t)random() << 8;
}

/* An operation between (%rdi) and a constant or a part of rax, rcx or rdx. */
static void make_instruction(uint8_t *code)
{
    static const uint16_t opcodes[] = {0x00,  0x02,  0x08,  0x0a,  0x20, 0x22, 0x28, 0x2a,
                                       0x30,  0x32,  0x38,  0x3a,  0x84, 0x86, 0x88, 0x8a,
                                       0xfb0, 0xfb6, 0xfbe, 0xfc0, 0x80, 0x82, 0xc6, 0xfe};
    const size_t choice = random() % COUNT_OF(opcodes);
    const uint16_t opcode = opcodes[choice] | random() % 2;
    const uint8_t prefix = (uint8_t[]){0x3e, 0x66, 0x48}[random() % 3];
    unsigned other = random() % 3;

    if (opcodes[choice] == 0x80 || opcodes[choice] == 0x82)
        other = random() % 8;
    else if (opcodes[choice] == 0xc6 || opcodes[choice] == 0xfe)
        other = opcodes[choice] == 0xfe && random() % 2;
    else if (opcode < 0x100 && opcode % 2 == 0 && prefix != 0x48)
        other += 4 * (random() % 2);
    *code++ = prefix;
    if (opcode >> 8)
        *code++ = 0x0f;
    *code++ = (uint8_t)opcode;
    *code++ = other << 3 | 7;
    bytes_store(code, 8, false, awkward_number());
}

static void x86_agrees_with_the_cpu(UNUSED void **state)
{
    /* Loads rax, rcx, rdx and the flags from (%rsi), and stores them again. */
    static const char before[] = "\x48\x8b\x06\x48\x8b\x4e\x08\x48\x8b\x56\x10\xff\x76\x18\x9d";
    static const char after[] = "\x9c\x8f\x46\x18\x48\x89\x06\x48\x89\x4e\x08\x48\x89\x56\x10\xc3";
    static const int order[] = {X86_RAX, X86_RCX, X86_RDX, X86_EFLAGS};
    uint8_t *page = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int emulated = 0;

    if (arch_host() != &arch_x86_64 || page == MAP_FAILED)
        skip();
    srandom(1);
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t memory = awkward_number(), expected = memory;
        uint64_t real[] = {random() % 4 ? awkward_number() : memory, awkward_number(),
                           awkward_number(), random() & ARITHMETIC_FLAGS};
        struct registers registers = {.known = UINT64_MAX, .value[X86_RDI] = (uintptr_t)&memory};
        uint8_t code[INSN_MAX_LENGTH] = {0};
        struct emulation result;
        struct insn insn;

        for (size_t i = 0; i < COUNT_OF(order); i++)
            registers.value[order[i]] = real[i];
        make_instruction(code);
        if (!emulate(&arch_x86_64, code, &registers, &insn, &result))
            continue;
        emulated++;
        memcpy(mempcpy(mempcpy(page, before, sizeof before - 1), code, insn.length), after,
               sizeof after);
        ((void (*)(uint64_t *, uint64_t *))page)(&memory, real);
        memcpy(&expected, result.bytes, result.writes ? result.size : 0);
        assert_int_equal(memory, expected);
        real[3] &= ARITHMETIC_FLAGS;
        for (size_t i = 0; i < COUNT_OF(order); i++)
            assert_int_equal(real[i], result.registers.value[order[i]]);
    }
    assert_true(emulated > ROUNDS * 3 / 4);
    munmap(page, CODE_SIZE);
}

static void stores_take_pairs_zeros_and_write_back(UNUSED void **state)
{
    const struct registers registers = {UINT64_MAX, {[1] = 0x1122334455667788, [2] = 0x2000}};
    /* stp w1, wzr, [x2, #-8]!; str d1, [x2]; sd zero, 8(sp); amoswap.d ra, ra, (sp) */
    static const uint8_t pair[INSN_MAX_LENGTH] = {0x41, 0x7c, 0xbf, 0x29};
    static const uint8_t real[INSN_MAX_LENGTH] = {0x41, 0x00, 0x00, 0xfd};
    static const uint8_t zero[INSN_MAX_LENGTH] = {0x23, 0x34, 0x01, 0x00};
    static const uint8_t swap[INSN_MAX_LENGTH] = {0xaf, 0x30, 0x11, 0x08};
    struct emulation result = {0};
    struct insn insn;

    assert_true(emulate(&arch_arm64, pair, &registers, &insn, &result));
    assert_memory_equal(result.bytes, "\x88\x77\x66\x55\0\0\0\0", 8);
    assert_int_equal(result.address, 0x1ff8);
    assert_int_equal(result.registers.value[2], 0x1ff8);
    assert_true(emulate(&arch_riscv64, zero, &registers, &insn, &result));
    assert_memory_equal(result.bytes, "\0\0\0\0\0\0\0\0", 8);
    assert_int_equal(result.registers.value[RISCV_PC], 0x1004);
    assert_false(emulate(&arch_arm64, real, &registers, &insn, &result));
    assert_false(emulate(&arch_riscv64, swap, &registers, &insn, &result));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(x86_agrees_with_the_cpu),
                                       cmocka_unit_test(stores_take_pairs_zeros_and_write_back)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
