/* Runs each kind of store until it is patched, and then compares what it does to watched bytes with
 * what it does to a twin: the memory, every register, the flags and the red zone. With an argument,
 * signals keep interrupting the stores. */
#include <signal.h>
#include <sys/time.h>

#include "patched.h"

enum { ROUNDS = 200, REGISTERS = 15, CODE_SIZE = 96 };

struct bytes {
    uint8_t all[32];
} __attribute__((aligned(32))) watched, twin;

/* In the order in which `run` pushes them. */
struct state {
    uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax, flags;
};

/* Calls the code with all registers from the state, and saves them again. */
void run(struct state *state, const void *code);
__asm__(".text\n"
        "run: .cfi_startproc; .cfi_undefined rip\n"
        ".irp r,rbx,rbp,r12,r13,r14,r15,rdi,rsi; push %\\r; .endr\n"
        "sub $128,%rsp; mov %rdi,%rsi; mov %rsp,%rdi; mov $16,%ecx; rep movsq\n"
        ".irp r,r15,r14,r13,r12,r11,r10,r9,r8,rdi,rsi,rbp,rbx,rdx,rcx,rax; pop %\\r; .endr\n"
        "popf; call *(%rsp); pushf\n"
        ".irp r,rax,rcx,rdx,rbx,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15; push %\\r; .endr\n"
        "mov %rsp,%rsi; mov 136(%rsp),%rdi; mov $16,%ecx; rep movsq; add $144,%rsp\n"
        ".irp r,r15,r14,r13,r12,rbp,rbx; pop %\\r; .endr\n"
        "ret; .cfi_endproc");

/* r8 points at the bytes. r14 goes through both ends of the red zone. */
#define STORES(X)                                                                                  \
    X(byte, "mov %ah,%al; mov %al,3(%r8)")                                                         \
    X(high_byte, "mov %r8,%rsi; mov %ch,1(%rsi); xor %esi,%esi")                                   \
    X(word, "mov %cx,2(%r8)")                                                                      \
    X(across_words, "mov %edi,6(%r8)")                                                             \
    X(constant, "movq $-7,8(%r8)")                                                                 \
    X(indexed, "mov $2,%eax; mov %rsi,(%r8,%rax,8)")                                               \
    X(add, "add %rbx,(%r8)")                                                                       \
    X(add_with_carry, "adc %r12d,4(%r8)")                                                          \
    X(increment, "incq 24(%r8)")                                                                   \
    X(negate, "negb 9(%r8)")                                                                       \
    X(shift, "rolq %cl,(%r8)")                                                                     \
    X(set, "setc 5(%r8)")                                                                          \
    X(bit, "lock btcq $9,(%r8)")                                                                   \
    X(exchange, "xchg %r13,16(%r8)")                                                               \
    X(exchange_rdi, "xchg %rdi,16(%r8)")                                                           \
    X(fetch_add, "lock xadd %esi,(%r8)")                                                           \
    X(compare_fails, "lock cmpxchg %rbp,8(%r8)")                                                   \
    X(compare_holds, "mov 8(%r8),%rax; lock cmpxchg %rdx,8(%r8)")                                  \
    X(pair, "mov (%r8),%rax; mov 8(%r8),%rdx; lock cmpxchg16b (%r8)")                              \
    X(scalar, "movq %rax,%xmm3; movsd %xmm3,8(%r8)")                                               \
    X(vector, "movq %rax,%xmm0; punpcklqdq %xmm0,%xmm0; movaps %xmm0,16(%r8)")                     \
    X(unaligned_vector, "movq %rcx,%xmm9; punpcklqdq %xmm9,%xmm9; movups %xmm9,5(%r8)")            \
    X(after_branch, "test $1,%al; jz 1f; lea 0x1234(%rax),%rax; 1: mov %rax,(%r8)")                \
    X(before_long_one, "call 1f; 1: pop %r14; add %rax,(%r8); lea 0x1234(%rax),%rax")              \
    X(wide, "vmovq %rbx,%xmm1; vpbroadcastq %xmm1,%ymm1; vmovdqa %ymm1,(%r8); vzeroupper")

#define DEFINE(name, code)                                                                         \
    extern const uint8_t name[];                                                                   \
    __asm__(".text; .balign 128; " #name ": .cfi_startproc\n"                                      \
            "mov %r14,-8(%rsp); mov %r14,-128(%rsp)\n" code "\n"                                   \
            "mov -8(%rsp),%r14; mov -128(%rsp),%r15; ret; .cfi_endproc; .balign 128,0xf4");
STORES(DEFINE)

static uint64_t next_random(void)
{
    static uint64_t seed = 1;

    seed = seed * 6364136223846793005 + 1442695040888963407;
    return seed ^ seed >> 29;
}

static long made;
static volatile long signals, signals_wanted;

static void count_signal(int signal)
{
    signals += signal == SIGALRM;
}

static void compare(const char *name, const uint8_t *code)
{
    enum { ARITHMETIC_FLAGS = 0x8d5 };
    struct state real, expected;

    for (size_t i = 0; i < REGISTERS; i++)
        ((uint64_t *)&real)[i] = next_random();
    real.flags = (next_random() & ARITHMETIC_FLAGS) | 0x202;
    expected = real;
    real.r8 = (uintptr_t)&watched;
    expected.r8 = (uintptr_t)&twin;
    run(&real, code);
    run(&expected, code);
    expected.r8 += (uintptr_t)&watched - (uintptr_t)&twin;
    if (memcmp(&real, &expected, sizeof real) != 0 || memcmp(&watched, &twin, sizeof twin) != 0) {
        fprintf(stderr, "%s differs\n", name);
        exit(1);
    }
    made++;
}

static void try(const char *name, const uint8_t *code)
{
    uint8_t original[CODE_SIZE];

    if (code == wide && !__builtin_cpu_supports("avx2"))
        return;
    memcpy(original, code, sizeof original);
    while (!memcmp(original, code, sizeof original))
        compare(name, code);
    signals = 0;
    for (int i = 0; i < ROUNDS || signals < signals_wanted; i++)
        compare(name, code);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        signals_wanted = strtol(argv[1], NULL, 10);
        signal(SIGALRM, count_signal);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 400}, {0, 400}}, NULL);
    }
#define TRY(name, code) try(#name, name);
    STORES(TRY)
    fprintf(stderr, "made %ld\n", made);
    return 0;
}
