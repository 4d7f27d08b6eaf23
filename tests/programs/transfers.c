/* x86-64 only: jumps and returns that read memory. After them, the pc does not show which
 * instruction made the access. */
#define APART __attribute__((noinline, used))

void (*volatile target)(void);
void *volatile own_stack[512] __attribute__((aligned(16)));

APART void callee(void)
{
    __asm__ volatile("");
}

APART void jump_through(void)
{
    __asm__ volatile("jmp *target(%rip)");
}

APART void call_on_own_stack(void)
{
    __asm__ volatile("mov %%rsp, %%rbx; lea own_stack+4096(%%rip), %%rsp; call callee;"
                     "mov %%rbx, %%rsp" ::
                         : "rbx", "memory");
}

int main(void)
{
    target = callee;
    jump_through();
    call_on_own_stack();
    return 0;
}
