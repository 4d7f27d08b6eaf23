/* Overwrites a word in the middle of an area by each kind of wide store that the CPU has, and
 * prints each value that it leaves. */
#include <stdint.h>
#include <sys/auxv.h>

#include "case.h"

struct {
    char before[520];
    volatile uint64_t victim;
    char after[1520];
} area __attribute__((aligned(2048)));

#define STORE(code, offset, value)                                                                 \
    do {                                                                                           \
        char *place = (char *)&area.victim + (offset);                                             \
        __asm__ volatile(code : "+" BASE(place) : "r"((long)(value)) : "memory", CLOBBERED);       \
        printf("%llu\n", (unsigned long long)area.victim);                                         \
    } while (0)

static DISTINCT void overwrite(void)
{
#if defined(__riscv)
#define BASE "r"
#define CLOBBERED "ft0"
#define WITH(extension, code) ".option push\n.option arch,+" extension "\n" code "\n.option pop"
    STORE("fmv.d.x ft0,%1\nfsd ft0,8(%0)", -8, 1);
    STORE("amoswap.d zero,%1,(%0)", 0, 2);
    STORE("sd %1,0(%0)", -4, UINT64_C(3) << 32);
    STORE(WITH("v", "vsetivli zero,4,e64,m2,ta,ma\nvmv.v.x v8,%1\nvse64.v v8,(%0)"), -16, 4);
    STORE(WITH("zicboz", "cbo.zero (%0)"), -8, 0);
#elif defined(__aarch64__)
#define BASE "r"
#define CLOBBERED "v0", "x9"
    STORE("stp %1,%1,[%0]", -8, 1);
    STORE("stp %1,%1,[%0,#-16]!", 8, 2);
    STORE("str %1,[%0],#24", 0, 3);
    STORE("mov w9,#-2\nstr %1,[%0,w9,sxtw #3]", 16, 4);
    STORE("dup v0.2d,%1\nstp q0,q0,[%0]", -24, 5);
    STORE("dc zva,%0", -8, 0);
    if (getauxval(AT_HWCAP) & HWCAP_ATOMICS)
        STORE(".arch_extension lse\nldadd %1,x9,[%0]", 0, 6);
    if (getauxval(AT_HWCAP) & HWCAP_SVE)
        STORE(".arch_extension sve\ndup z0.d,%1\nstr z0,[%0]", -8, 7);
#elif defined(__powerpc64__)
#define BASE "b"
#define CLOBBERED "fr0"
    STORE("stdu %1,16(%0)", -16, 1);
    STORE("stdbrx %1,0,%0", 0, 2);
    STORE(".machine power8\nmtvsrd 0,%1\nxxpermdi 0,0,0,0\nstxvd2x 0,0,%0", -8, 3);
    STORE("dcbz 0,%0", -8, 0);
#elif defined(__x86_64__) || defined(__i386__)
#define BASE "r"
#define CLOBBERED "cc"
#define SPREAD "movd %k1,%%xmm7\npshufd $0,%%xmm7,%%xmm7\n"
    STORE(SPREAD "movups %%xmm7,(%0)", -4, 1);
    STORE(SPREAD "movq %%xmm7,(%0)", 2, 2);
    STORE("fld1\nfistpll (%0)", 0, 0);
    if (__builtin_cpu_supports("avx"))
        STORE(SPREAD "vinsertf128 $1,%%xmm7,%%ymm7,%%ymm7\nvmovdqu %%ymm7,(%0)", -12, 3);
#elif defined(__alpha__)
#define BASE "r"
#define CLOBBERED "$f0"
    STORE("stq_u %1,3(%0)", 0, 1);
    STORE("stl %1,4(%0)", 0, 2);
    STORE("stt $f31,8(%0)", -8, 0);
#endif
}

int main(int argc, char **argv)
{
    ready(argc, argv);
    overwrite();
    return 0;
}
