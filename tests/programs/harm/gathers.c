/* gathers INSTRUCTION MASK INDEX...: runs one instruction whose addresses are in no general
 * register. Each index counts ints from `area.watched`, and the missing ones name `area.beside`.
 *
 * No element of `area.fresh` is in memory yet. The first access to `area.guarded` raises SIGSEGV,
 * and the handler lets the instruction go on. It exits with 77 if the CPU lacks the instruction. */
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#include "../cases/case.h"

enum { UNSUPPORTED = 77, PAGE = 4096, INTS = PAGE / sizeof(int), LANES = 16, VALUE = 7 };

struct {
    int before[2], watched, beside, second, large[INTS - 5];
    int far[INTS], fresh[INTS], guarded[INTS];
} area __attribute__((aligned(PAGE)));

static int32_t indexes[LANES], signs[LANES], values[LANES];
static int64_t wide_indexes[LANES], wide_signs[LANES];
static uint16_t mask;

static void unguard(int signal)
{
    (void)signal;
    mprotect(area.guarded, PAGE, PROT_READ | PROT_WRITE);
}

/* The code has the address of `area.watched` in %0. */
#define RUN(code, index_vector, mask_vector)                                                       \
    __asm__ volatile(code                                                                          \
                     :                                                                             \
                     : "r"(&area.watched), "m"(index_vector), "m"(mask_vector), "m"(values)        \
                     : "memory", "cc", "xmm0", "xmm1", "xmm2")
#define AVX2(code) "vmovdqu %1, %%ymm1; vmovdqu %2, %%ymm2; " code "; vmovdqu %%ymm0, %3"
#define AVX512(index, code) "vmovdqu32 %1, %%" index "; kmovw %2, %%k3; vmovdqu32 %3, %%zmm0; " code

static bool run_avx2(const char *name)
{
    if (!__builtin_cpu_supports("avx2"))
        return false;
    if (!strcmp(name, "vpgatherdd"))
        RUN(AVX2("vpgatherdd %%ymm2, (%0,%%ymm1,4), %%ymm0"), indexes, signs);
    else if (!strcmp(name, "vpgatherqd"))
        RUN(AVX2("vpgatherqd %%xmm2, (%0,%%ymm1,4), %%xmm0"), wide_indexes, signs);
    else /* each element ends with the int that its index names */
        RUN(AVX2("vgatherdpd %%ymm2, -4(%0,%%xmm1,4), %%ymm0"), indexes, wide_signs);
    return true;
}

static bool run_avx512(const char *name)
{
    if (!__builtin_cpu_supports("avx512f"))
        return false;
    if (!strcmp(name, "avx512-gather"))
        RUN(AVX512("zmm1", "vpgatherdd (%0,%%zmm1,4), %%zmm0%{%%k3%}"), indexes, mask);
#ifdef __x86_64__
    else if (!strcmp(name, "avx512-zmm17"))
        RUN(AVX512("zmm17", "vpgatherdd (%0,%%zmm17,4), %%zmm0%{%%k3%}"), indexes, mask);
#endif
    else
        RUN(AVX512("zmm1", "vpscatterdd %%zmm0, (%0,%%zmm1,4)%{%%k3%}"), indexes, mask);
    return true;
}

static DISTINCT bool run(const char *name)
{
    /* It counts from `area.far`, and names the lowest bit of an int, which is set already. */
    const int bit = 32 * (indexes[0] + 2 - INTS);

    if (strcmp(name, "bts") != 0)
        return strstr(name, "avx512") ? run_avx512(name) : run_avx2(name);
    __asm__ volatile("btsl %1, (%0)" : : "r"(area.far), "r"(bit) : "memory", "cc");
    return true;
}

int main(int argc, char **argv)
{
    mask = strtoul(argv[2], NULL, 0);
    for (int i = 0; i < LANES; i++) {
        wide_indexes[i] = indexes[i] = i + 3 < argc ? atoi(argv[i + 3]) : 1;
        wide_signs[i] = signs[i] = mask >> i & 1 ? INT32_MIN : INT32_MAX;
        values[i] = VALUE;
    }
    area.watched = area.beside = area.second = area.far[0] = VALUE;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = unguard}, NULL);
    madvise(area.fresh, PAGE, MADV_DONTNEED);
    mprotect(area.guarded, PAGE, PROT_NONE);
    ready(argc, argv);
    /* Leaving libc's exit handlers out spares the step engine their instructions. */
    _Exit(run(argv[1]) ? 0 : UNSUPPORTED);
}
