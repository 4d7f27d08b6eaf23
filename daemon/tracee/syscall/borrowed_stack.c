/* Lends a call of ours some bytes below a thread's stack pointer. */
#include "daemon/tracee/syscall/borrowed_stack.h"

#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/syscall_memory.h"

enum { STACK_ALIGNMENT = 16 };

uint64_t borrowed_stack_place(struct thread *thread, size_t size)
{
    const struct borrowed_stack *borrowed = &thread->restart.borrowed;
    const uint64_t red_zone = MAX(red_zone_size(thread->tracee->arch), USUAL_RED_ZONE);

    return ((borrowed->size ? borrowed->address : thread_sp(thread) - red_zone) - size) &
           -STACK_ALIGNMENT;
}

uint64_t borrowed_stack_write(struct thread *thread, const void *bytes, size_t size)
{
    struct borrowed_stack *borrowed = &thread->restart.borrowed;
    struct borrowed_stack grown = {.address = borrowed_stack_place(thread, size)};
    const size_t added = borrowed->size ? borrowed->address - grown.address : size;

    grown.size = added + borrowed->size;
    if (grown.size > sizeof grown.bytes ||
        !tracee_peek(thread->tracee, grown.address, grown.bytes, added))
        return 0;
    memcpy(grown.bytes + added, borrowed->bytes, borrowed->size);
    *borrowed = grown;
    return tracee_poke(thread->tracee, grown.address, bytes, size) ? grown.address : 0;
}

uint64_t borrowed_stack_write_words(struct thread *thread, const uint64_t *words, size_t count)
{
    const struct arch *arch = thread->tracee->arch;
    uint8_t bytes[BORROWED_STACK_MAX];

    for (size_t i = 0; i < count; i++)
        bytes_store(bytes + i * arch->word_size, arch->word_size, arch->big_endian, words[i]);
    return borrowed_stack_write(thread, bytes, count * arch->word_size);
}

/* A coroutine's stack may end just below its pointer, with other data behind. */
void borrowed_stack_restore(struct thread *thread)
{
    struct borrowed_stack *borrowed = &thread->restart.borrowed;

    if (borrowed->size)
        tracee_poke(thread->tracee, borrowed->address, borrowed->bytes, borrowed->size);
}
