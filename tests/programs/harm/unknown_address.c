/* unknown_address SCENE: accesses `area.watched` by an instruction whose address debugd cannot work
 * out. SCENE is "read", "write" to store the same value, or "change". It exits with 77 if the CPU
 * has no such instruction. */
#include <stdbool.h>
#include <sys/auxv.h>

#include "../cases/case.h"

enum { UNSUPPORTED = 77, PAGE_MAX = 1 << 16 };

struct {
    int watched, beside;
    char gap[PAGE_MAX];
    int far;
} area __attribute__((aligned(64))) = {.watched = 7};

#if defined __i386__
/* debugd does not know where fs starts in a 32-bit program. */
#define IS_SUPPORTED true
#define RUN(code) "push %%ds; pop %%fs; " code
#define LOAD RUN("cmp %1, %%fs:(%0)")
#define STORE RUN("mov %1, %%fs:(%0)")
#elif defined __riscv
#define IS_SUPPORTED (getauxval(AT_HWCAP) & 1 << ('V' - 'A'))
#define RUN(code)                                                                                  \
    ".option push\n.option arch,+v\nvsetivli x0,1,e32,m1,ta,ma\nvmv.v.x v1,%1\nvmv.v.i "           \
    "v2,0\n" code "\n.option pop"
#define LOAD RUN("vluxei32.v v1,(%0),v2")
#define STORE RUN("vsse32.v v1,(%0),%1")
#elif defined __aarch64__
#define IS_SUPPORTED (getauxval(AT_HWCAP) & HWCAP_SVE)
#define RUN(code) ".arch_extension sve\nptrue p0.s,vl1\ndup z0.s,%w1\ndup z1.s,0\n" code
#define LOAD RUN("ld1w z0.s,p0/z,[%0,z1.s,uxtw]")
#define STORE RUN("st1w z0.s,p0,[%0,z1.s,uxtw]")
#else
#define IS_SUPPORTED false
#define LOAD "# no load"
#define STORE "# no store"
#endif

static DISTINCT void run(bool writes, int value)
{
    if (writes)
        __asm__ volatile(STORE : : "r"(&area.watched), "r"(value) : "memory");
    else
        __asm__ volatile(LOAD : : "r"(&area.watched), "r"(value) : "memory", "cc");
}

int main(int argc, char **argv)
{
    if (!IS_SUPPORTED)
        return UNSUPPORTED;
    ready(argc, argv);
    run(strcmp(argv[1], "read") != 0, strcmp(argv[1], "change") ? 7 : 8);
    /* Leaving libc's exit handlers out spares the step engine their instructions. */
    _Exit(0);
}
