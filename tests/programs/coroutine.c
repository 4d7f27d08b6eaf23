/* Waits on a stack that makecontext has set up. */
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

static char stack[1 << 16];

static void routine(void)
{
    char byte;

    dprintf(1, "stack=%p\n", stack);
    stack[0] = (char)read(0, &byte, 1);
}

int main(void)
{
    ucontext_t outside, inside;

    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inside.uc_link = &outside;
    makecontext(&inside, routine, 0);
    return swapcontext(&outside, &inside);
}
