/* x86-64 only: accesses after which the pc is not simply at the next instruction. */
#include <sys/mman.h>

#include "case.h"

void *volatile link_cell = (void *)&link_cell;
void (*volatile target)(void);
volatile long by_generated_code;
void *volatile new_stack[512] __attribute__((aligned(16)));

static DISTINCT void callee(void)
{
    __asm__ volatile("");
}

static DISTINCT void load_over_base(void)
{
    __asm__ volatile("lea link_cell(%%rip), %%rax; mov (%%rax), %%rax" : : : "rax");
}

static DISTINCT void call_through(void)
{
    __asm__ volatile("sub $128, %%rsp; call *target(%%rip); add $128, %%rsp" : : : "memory");
}

static DISTINCT void jump_through(void)
{
    __asm__ volatile("jmp *target(%rip)");
}

static DISTINCT void push_by_call(void)
{
    __asm__ volatile(
        "mov %%rsp, %%rbx; lea new_stack+4096(%%rip), %%rsp; call *%0; mov %%rbx, %%rsp"
        :
        : "a"(callee)
        : "rbx", "memory");
}

static DISTINCT void run_generated_code(size_t offset)
{
    static const unsigned char store[] = {0x48, 0x89, 0x37, 0xc3}; /* mov %rsi,(%rdi); ret */
    unsigned char *page =
        mmap(NULL, 8192, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    munmap(page, 4096);
    page += 4096;
    memset(page, 0x90, offset);
    memcpy(page + offset, store, sizeof store);
    ((void (*)(volatile long *, long))page)(&by_generated_code, 42);
}

int main(int argc, char **argv)
{
    target = callee;
    ready(argc, argv);
    load_over_base();
    call_through();
    jump_through();
    push_by_call();
    run_generated_code(64);
    run_generated_code(1);
    run_generated_code(0);
    return 0;
}
