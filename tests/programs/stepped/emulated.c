/* Compares the module's emulation of random instructions with what the CPU does. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "arch/arm64/kmod/emulate.c" // NOLINT: the test reads its table

enum { ROUNDS = 30000, REGISTERS = 4, RET = 0xd65f03c0, SKIP = 2 };
#define ADD_1_TO_X4 0x91000484

static __u64 random_word(void)
{
    const __u64 bits = (__u64)mrand48() << 32 ^ (__u32)mrand48();
    const __u64 edge = (1ULL << (lrand48() % 8 + 1) * 8 % 64 >> lrand48() % 2) - lrand48() % 3;

    return lrand48() % 2 ? bits : edge;
}

/* Makes the register field at `low` name one of x0 to x3, or number 31. */
static __u32 with_register(__u32 code, int low)
{
    const __u32 number = lrand48() % (REGISTERS + 1);

    return (code & ~(31U << low)) | (number == REGISTERS ? 31 : number) << low;
}

/* A branch is made to skip one instruction. */
static __u32 random_instruction(unsigned kind)
{
    const __u32 code = kinds[kind].bits | (mrand48() & ~kinds[kind].mask);
    const __u32 registers = with_register(with_register(code, 0), 5);

    if (kinds[kind].run == branch_always)
        return kinds[kind].bits | SKIP;
    if (kinds[kind].run == branch_on_flags)
        return (code & 0xff00001f) | SKIP << 5;
    if (kinds[kind].run == branch_on_zero)
        return (registers & 0xff00001f) | SKIP << 5;
    if (kinds[kind].run == branch_on_bit)
        return (registers & 0xfff8001f) | SKIP << 5;
    if (kinds[kind].run == compare_if)
        return with_register(with_register(code, 5), 16);
    if (!kinds[kind].run)
        return code;
    return code & 1 << 27 ? with_register(registers, 16) : registers;
}

/* x4 counts whether the instruction after `code` has run. */
static void run_natively(struct cpu_state *cpu, __u32 *page, __u32 code)
{
    memcpy(page, (__u32[]){code, ADD_1_TO_X4, RET}, 3 * sizeof code);
    __builtin___clear_cache((char *)page, (char *)(page + 3));
#ifdef __aarch64__
    register __u64 x0 __asm__("x0"), x1 __asm__("x1"), x2 __asm__("x2"), x3 __asm__("x3");
    register __u64 x4 __asm__("x4");

    x0 = cpu->x[0], x1 = cpu->x[1], x2 = cpu->x[2], x3 = cpu->x[3], x4 = 0;
    __asm__ volatile("msr nzcv, %5; blr %6; mrs %5, nzcv"
                     : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3), "+r"(x4), "+&r"(cpu->pstate)
                     : "r"(page)
                     : "x30", "cc");
    cpu->x[0] = x0, cpu->x[1] = x1, cpu->x[2] = x2, cpu->x[3] = x3;
    cpu->pc += (x4 ? 1 : SKIP) * sizeof code;
#endif
}

int main(void)
{
    enum { KINDS = sizeof kinds / sizeof *kinds };
    __u32 *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned compared[KINDS] = {0}, fewest = ROUNDS;

    srand48(1);
    for (unsigned round = 0; round < ROUNDS; round++) {
        const __u32 code = random_instruction(round % KINDS);
        struct cpu_state real = {.pstate = lrand48() % 16 << FLAGS_SHIFT};

        for (int i = 0; i < REGISTERS; i++)
            real.x[i] = random_word();

        struct cpu_state emulated = real;
        if (cpu_emulate(&emulated, code)) {
            run_natively(&real, page, code);
            compared[round % KINDS]++;
        }
        if (memcmp(&real, &emulated, sizeof real) != 0)
            return printf("%08x differs\n", code), 1;
    }
    for (unsigned kind = 0; kind < KINDS; kind++)
        fewest = compared[kind] < fewest ? compared[kind] : fewest;
    printf("%u\n", fewest);
    return 0;
}
