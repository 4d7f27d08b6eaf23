/* mask_registers SCENE CPU: runs an AVX-512 instruction whose operand covers `line.watched`, under
 * a mask that selects those bytes or leaves them out.
 *
 * CPU is "real", or "stand-in" for any x86-64. The stand-in replaces the AVX-512 instructions in
 * memory by no-ops and one that touches the bytes without changing them. That traps as AMD's Zen 4
 * does, whatever the mask: at the same pc and with the same registers. debugd reads the code from
 * the file, and so sees the real instructions. It exits with 77 if the scene cannot run. */
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#include "../cases/case.h"

enum { UNSUPPORTED = 77, PAGE = 4096, TOUCH_SIZE = 4 };
/* Masks for 32 bytes that start at `line.name`. */
#define NAME_ONLY 0x1fU
#define NAME_AND_WATCHED 0xffffU

struct {
    char before[64], name[8];
    volatile long watched;
    char after[48];
} line __attribute__((aligned(64))) = {.watched = 7};

/* Each gets the operand's address in rax, and the mask in ecx. The labels enclose its AVX-512
 * instructions, of which the last is the one that traps. */
#define ROUTINE(name, vector_code, rest)                                                           \
    extern char name[], name##_end[];                                                              \
    __asm__(".text; .type " #name ", @function; " #name ": .cfi_startproc; " vector_code           \
            "; " #name "_end: " rest "; ret; .cfi_endproc; .size " #name ", . - " #name)

ROUTINE(store, "vmovdqu64 line_copy(%rip), %ymm16; kmovd %ecx, %k1; vmovdqu8 %ymm16, (%rax){%k1}",
        "");
ROUTINE(narrow_store, "kmovd %ecx, %k1; vmovdqu8 %xmm16, (%rax){%k1}", "");
/* It stores the low byte of each of 32 words. */
ROUTINE(truncating_store,
        "vpmovzxbw line_copy(%rip), %zmm16; kmovd %ecx, %k1; vpmovwb %zmm16, (%rax){%k1}", "");
/* As in libc's memcmp. */
ROUTINE(
    compare,
    "kmovd %ecx, %k2; vmovdqu8 line_copy(%rip), %ymm18{%k2}; vpcmpnequb (%rax), %ymm18, %k1{%k2}",
    "");
ROUTINE(computed, "kmovd %ecx, %k1; knotd %k1, %k1; vmovdqu8 (%rax), %ymm16{%k1}", "");
/* At the second round's load, ecx no longer holds the mask. */
ROUTINE(loop, "kmovd %ecx, %k1; 1: vmovdqu8 (%rax), %ymm16{%k1}",
        "test %ecx, %ecx; mov $0, %ecx; jnz 1b");

const struct {
    char name[8];
    long watched, after[2];
} line_copy = {.watched = 7};

static bool is_stand_in;

/* `offset` leads from rax to the watched bytes. */
static void replace(char *code, char *end, bool writes, int offset)
{
    const char touch[TOUCH_SIZE] = {0x80, writes ? 0x48 : 0x78, offset, 0}; /* orb or cmpb $0 */
    char *page = code - (uintptr_t)code % PAGE;

    if (mprotect(page, end - page, PROT_READ | PROT_WRITE | PROT_EXEC))
        exit(UNSUPPORTED);
    while (code < end - TOUCH_SIZE)
        *(volatile char *)code++ = 0x90;
    for (int i = 0; i < TOUCH_SIZE; i++)
        *(volatile char *)code++ = touch[i];
}

static DISTINCT void run(char *code, char *end, bool writes, char *address, uint64_t mask)
{
    if (is_stand_in)
        replace(code, end, writes, (char *)&line.watched - address);
    /* The call must not overwrite the red zone. */
    __asm__ volatile("sub $128, %%rsp; call *%2; add $128, %%rsp"
                     : "+a"(address), "+c"(mask)
                     : "r"(code)
                     : "memory", "cc");
}

/* kmovd %ecx, %k1; vmovdqu8 %ymm16, (%rax){%k1}; ret */
static const char memset_tail[] = "\xc5\xfb\x92\xc9\x62\xe1\x7f\x29\x7f\x00\xc3";

static int find_memset_tail(struct dl_phdr_info *module, size_t size, void *found)
{
    (void)size;
    for (int i = 0; strstr(module->dlpi_name, "/libc.so") && i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_LOAD && (module->dlpi_phdr[i].p_flags & PF_X))
            *(char **)found =
                memmem((char *)module->dlpi_addr + module->dlpi_phdr[i].p_vaddr,
                       module->dlpi_phdr[i].p_memsz, memset_tail, sizeof memset_tail - 1);
    return 0;
}

/* libc's memset of a few bytes is one masked store. */
static void run_memset(void)
{
    char *tail = NULL;

    if (!is_stand_in) {
        void *(*volatile fill)(void *, int, size_t) = memset;

        fill(line.name, 'x', 5);
        return;
    }
    dl_iterate_phdr(find_memset_tail, &tail);
    if (!tail)
        exit(UNSUPPORTED);
    run(tail, tail + sizeof memset_tail - 2, true, line.name, NAME_ONLY);
}

int main(int argc, char **argv)
{
    const char *scene = argv[1];
    const uint32_t mask = strstr(scene, "selected") ? NAME_AND_WATCHED : NAME_ONLY;

    is_stand_in = !strcmp(argv[2], "stand-in");
    if (!is_stand_in && !(__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")))
        return UNSUPPORTED;
    ready(argc, argv);
    if (strstr(scene, "memset"))
        run_memset();
    else if (strstr(scene, "narrow")) /* its last two elements lie on the bytes, and are left out */
        run(narrow_store, narrow_store_end, true, (char *)&line.watched - 14, 0xffff0000);
    else if (strstr(scene, "truncate"))
        run(truncating_store, truncating_store_end, true, line.name, mask);
    else if (strstr(scene, "store"))
        run(store, store_end, true, line.name, mask);
    else if (strstr(scene, "compare"))
        run(compare, compare_end, false, line.name, mask);
    else if (strstr(scene, "computed"))
        run(computed, computed_end, false, line.name, NAME_ONLY);
    else
        run(loop, loop_end, false, line.name, NAME_AND_WATCHED);
    return 0;
}
