/* Runs random instructions on the CPU and in the module's interpreter, and compares the results. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "arch/riscv/kmod/interpreter.h"

enum { BATCH = 6000, DATA_SIZE = 8192, NOP = 0x0001 };

/* `on_cpu` loads x1 to x30 from `registers`, jumps to registers[0] through x31, and stores them
 * when the code comes back to `returned`. */
__u64 registers[32], saved[32];
void on_cpu(void);
extern char returned[];
__asm__(".option push\n.option norelax\n"
        ".macro all op, table\n lla x31, \\table\n"
        ".irp r,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n"
        "\\op x\\r, 8*\\r(x31)\n.endr\n.endm\n"
        ".text\non_cpu: all sd, saved\n all ld, registers\n ld x31, 0(x31)\n jr x31\n"
        "returned: all sd, registers\n all ld, saved\n ret\n.option pop");

static _Alignas(8) uint8_t data[DATA_SIZE], copy[DATA_SIZE];

static bool read_code(__u64 address, void *buffer, unsigned size)
{
    return memcpy(buffer, (const void *)address, size);
}

static bool load(__u64 address, unsigned size, __u64 *value)
{
    *value = 0;
    return address - (uintptr_t)data <= DATA_SIZE - size &&
           memcpy(value, copy + (address - (uintptr_t)data), size);
}

static bool store(__u64 address, unsigned size, __u64 value)
{
    return address - (uintptr_t)data <= DATA_SIZE - size &&
           memcpy(copy + (address - (uintptr_t)data), &value, size);
}

static bool swap(__u64 address, unsigned size, __u64 *held, __u64 value)
{
    return load(address, size, held) && store(address, size, value);
}

static uint64_t random_word(void)
{
    return (uint64_t)mrand48() << 32 ^ mrand48();
}

static uint32_t random_instruction(void)
{
    static const uint8_t opcodes[] = {0x03, 0x13, 0x17, 0x1b, 0x23, 0x2f, 0x2f, 0x33, 0x37, 0x3b};
    uint32_t insn = (mrand48() & ~0x7f) | opcodes[lrand48() % sizeof opcodes];

    if (lrand48() % 2)
        return (lrand48() & 0xfffc) | lrand48() % 3;
    if (bits(insn, 6, 0) == OPCODE_AMO)
        return (insn & ~0x6000) | 0x2000;
    return lrand48() % 2 ? insn & 0x43ffffff : insn & 0x41ffffff;
}

static bool is_testable(const struct thread_state *thread, uint32_t insn)
{
    const uint32_t wide = length_of(insn) == 2 ? encoding_expand(insn) : insn;
    unsigned link;
    __u64 next;

    return !flow_jump(thread, insn, &next, &link) && !flow_is_load_reserved(insn) &&
           !flow_is_store_conditional(insn) && bits(wide, 11, 7) != 31 &&
           bits(wide, 19, 15) != 31 && bits(wide, 24, 20) != 31;
}

struct trial {
    uint32_t insn;
    uint32_t way_back[3]; /* auipc x31, 0; ld x31, 12(x31); jr x31 */
    void *destination;
};

int main(void)
{
    struct trial *trials = mmap(NULL, BATCH * sizeof *trials, PROT_READ | PROT_WRITE | PROT_EXEC,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    __u64 expected[32];
    const struct thread_state thread = {expected, read_code, load, store, swap};
    struct debugd_sdtrig_hit hit;
    int compared = 0;

    srand48(1);
    for (int i = 0; i < DATA_SIZE; i++)
        data[i] = copy[i] = lrand48();
    for (int i = 0; i < BATCH; i++) {
        const uint32_t insn = random_instruction();

        trials[i] = (struct trial){length_of(insn) == 2 ? insn | NOP << 16 : insn,
                                   {0x00000f97, 0x00cfbf83, 0x000f8067},
                                   returned};
    }
    __builtin___clear_cache((char *)trials, (char *)(trials + BATCH));
    for (const struct trial *trial = trials; trial < trials + BATCH; trial++) {
        const uint32_t insn = length_of(trial->insn) == 2 ? trial->insn & 0xffff : trial->insn;
        const uint32_t wide = length_of(insn) == 2 ? encoding_expand(insn) : insn;

        for (int r = 1; r < 32; r++)
            registers[r] = (int64_t)random_word() >> lrand48() % 3 * 30;
        if (flow_access(insn))
            registers[bits(wide, 19, 15)] = (uintptr_t)data + DATA_SIZE / 2;
        registers[0] = (uintptr_t)trial;
        memcpy(expected, registers, sizeof expected);
        if (!is_testable(&thread, insn) || !interpreter_run(&thread, insn, NULL, 0, &hit))
            continue;
        on_cpu();
        if (memcmp(expected + 1, registers + 1, 30 * sizeof *expected) != 0 ||
            (hit.access && memcmp(data, copy, DATA_SIZE) != 0)) {
            printf("they differ on %#x\n", insn);
            return 1;
        }
        compared++;
    }
    return compared < BATCH / 3;
}
