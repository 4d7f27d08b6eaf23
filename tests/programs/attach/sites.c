/* Runs, ROUNDS times, instructions that a uprobe gets wrong in some kernel, and checks what they
 * do. Each has a symbol that starts with at_. With "orphan" as the first argument, the main thread
 * exits first; with "late", it exits after ready(), and the rounds wait for one more line. */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../cases/case.h"

enum { ROUNDS = 3 };

#define LABEL(name) ".globl " #name "\n.type " #name ",%function\n" #name ":\n"
#define SITE(name, code) LABEL(at_##name) code "\n.size at_" #name ", .-at_" #name "\n"
/* Each routine returns 1 if all is well. */
#define ROUTINE(name, before, site, after)                                                         \
    long name(char *bytes);                                                                        \
    __asm__(".text\n.p2align 5\n" LABEL(name) before "\n" SITE(name, site "\n" after "\nret"))

#ifdef __x86_64__
#define EQUAL "sete %al; movzbl %al,%eax"

ROUTINE(plain, "nop", "mov $1,%eax", "");
ROUTINE(patched, "nop", "mov $0,%eax", "");
ROUTINE(vector, "movb $1,(%rdi); vpxor %xmm0,%xmm0,%xmm0", "vmovdqu %xmm0,(%rdi)",
        "cmpb $0,(%rdi);" EQUAL);
ROUTINE(exchange, "mov $0,%eax; mov $1,%r8d", ".byte 0x49, 0x90 # xchg %rax,%r8", "");
ROUTINE(flags, "nop", "pushfq", "pop %rax; test $0x100,%eax;" EQUAL);
ROUTINE(red_zone, "movq $1,-8(%rsp)", ".byte 0x0f, 0x1f, 0x44, 0, 0 # nopl", "mov -8(%rsp),%rax");
ROUTINE(string, "mov $1,%eax; mov $16,%ecx", "rep stosb", "");
ROUTINE(system_call, "mov $39,%eax", "syscall", "1: lea 1b(%rip),%rdx; cmp %rdx,%rcx;" EQUAL);
ROUTINE(x87, "nop", "1: fldz", "fstp %st(0); mov $1,%eax");
ROUTINE(calling, "nop", "call 1f", "1: pop %rax; lea 1b(%rip),%rdx; cmp %rdx,%rax;" EQUAL);

static const uint8_t return_one[] = {0xb8, 1, 0, 0, 0};

static bool run_others(char *bytes)
{
    return (!__builtin_cpu_supports("avx") || vector(bytes) == 1) && exchange(bytes) == 1 &&
           flags(bytes) == 1 && red_zone(bytes) == 1 && string(bytes) == 1 &&
           system_call(bytes) == 1 && x87(bytes) == 1 && calling(bytes) == 1;
}
#else
ROUTINE(plain, "nop", "mov x0, 1", "");
ROUTINE(patched, "nop", "mov x0, 0", "");
ROUTINE(literal, "b 2f; .p2align 3; 1: .quad 1; 2:", "ldr x0, 1b", "");
ROUTINE(atomic, "1: ldxr x1, [x0]", "add x1, x1, 1", "stxr w2, x1, [x0]; cbnz w2, 1b; mov x0, 1");

static const uint8_t return_one[] = {0x20, 0, 0x80, 0xd2};

static bool run_others(char *bytes)
{
    return literal(bytes) == 1 && atomic(bytes) == 1;
}
#endif

/* Breakpoints on these use up the hardware slots. */
ROUTINE(idle1, "nop", "nop", "");
ROUTINE(idle2, "nop", "nop", "");
ROUTINE(idle3, "nop", "nop", "");
ROUTINE(idle4, "nop", "nop", "");

extern char at_patched[];
static pthread_t main_thread;
static char **arguments;
static int argument_count;

static void patch(void)
{
    char *page = at_patched - (uintptr_t)at_patched % getpagesize();

    if (mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC))
        exit(2);
    memcpy(at_patched, return_one, sizeof return_one);
    __builtin___clear_cache(at_patched, at_patched + sizeof return_one);
    mprotect(page, 1, PROT_READ | PROT_EXEC);
}

static void *run_rounds(void *waits_for_main)
{
    _Alignas(16) char bytes[16] = {0};

    if (waits_for_main)
        pthread_join(main_thread, NULL);
    ready(argument_count, arguments);
    for (int i = 0; i < ROUNDS; i++)
        if (plain(bytes) != 1 || patched(bytes) != 1 || !run_others(bytes))
            exit(1);
    exit(0);
}

int main(int argc, char **argv)
{
    pthread_t heir;

    argument_count = argc;
    arguments = argv;
    main_thread = pthread_self();
    patch();
    if (argc < 3)
        run_rounds(NULL);
    if (!strcmp(argv[1], "late"))
        ready(argc, argv);
    pthread_create(&heir, NULL, run_rounds, &heir);
    pthread_exit(NULL);
}
