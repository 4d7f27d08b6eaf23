/* Lends a call of ours some bytes below a thread's stack pointer. */
#include "daemon/tracee/syscall/borrowed_stack.h"

#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/syscall_memory.h"

enum { STACK_ALIGNMENT = 16 };

uint64_t borrowed_stack_place(struct thread *thread, size_t size)
{
    const uint64_t red_zone = MAX(red_zone_size(thread->tracee->arch), USUAL_RED_ZONE);

    return (thread_sp(thread) - red_zone - size) & -STACK_ALIGNMENT;
}

uint64_t borrowed_stack_write(struct thread *thread, const void *bytes, size_t size)
{
    struct borrowed_stack *borrowed = &thread->restart.borrowed;
    const uint64_t place = borrowed_stack_place(thread, size);

    if (!tracee_peek(thread->tracee, place, borrowed->bytes, size))
        return 0;
    borrowed->address = place;
    borrowed->size = size;
    return tracee_poke(thread->tracee, place, bytes, size) ? place : 0;
}

/* A coroutine's stack may end just below its pointer, with other data behind. */
void borrowed_stack_restore(struct thread *thread)
{
    struct borrowed_stack *borrowed = &thread->restart.borrowed;

    if (borrowed->size)
        tracee_poke(thread->tracee, borrowed->address, borrowed->bytes, borrowed->size);
}
