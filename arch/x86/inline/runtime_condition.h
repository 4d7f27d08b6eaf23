/* The part of the runtime that compiled conditions call, for loads and rare operators. */
#pragma once

#include "arch/condition_operators.h"
#include "arch/x86/inline/runtime_base.h"

/* How long a call may take to follow its hook, in ticks of the CPU's clock. */
#define REMAP_TIME (UINT64_C(1) << 29)

/* The page is listed before the check, so either this sees a hook's note or the hook sees the page.
 * Returns false if the bytes are not readable. */
RARE bool load_by_kernel(struct inline_region *region, uint64_t address, uint64_t size,
                         uint64_t *word)
{
    struct inline_private *own = &region->own;
    const struct inline_range into = {(uintptr_t)word, size}, from = {address, size};
    const uint64_t now = __builtin_ia32_rdtsc(), page = address / INLINE_PAGE;
    uint64_t *known = &own->readable_pages[page % INLINE_READABLE_PAGES];
    bool may_stay = region->config.caches_loads;

    __atomic_store_n(known, page, __ATOMIC_SEQ_CST);
    for (const struct inline_remap *remap = own->remaps; remap < own->remaps + INLINE_REMAPS;
         remap++)
        may_stay &= (int64_t)(now - LOAD(remap->clock)) > (int64_t)REMAP_TIME ||
                    !ranges_overlap(remap->address, remap->size, page * INLINE_PAGE, INLINE_PAGE);

    const bool is_read = call6(NR_PROCESS_VM_READV, call3(NR_GETPID, 0, 0, 0), (uintptr_t)&into, 1,
                               (uintptr_t)&from, 1, 0) == (int64_t)size;
    if (!is_read || !may_stay)
        STORE(*known, 0);
    return is_read;
}

ALWAYS_INLINE bool is_known_readable(const struct inline_private *own, uint64_t address,
                                     uint64_t size)
{
    const uint64_t page = address / INLINE_PAGE;

    return page && address % INLINE_PAGE + size <= INLINE_PAGE &&
           LOAD(own->readable_pages[page % INLINE_READABLE_PAGES]) == page;
}

/* The bytes as they will be after the store, which has not been made yet. The kernel reads an
 * address that may be bad, so that it cannot fault. */
static uint64_t load_memory(struct inline_frame *frame, uint64_t address, uint32_t how)
{
    struct inline_region *region = (void *)frame->region;
    const struct inline_site *site = (const void *)frame->site;
    const uint64_t size = how & ~LOAD_IS_SAFE;
    uint64_t word = 0;

    if (!(how & LOAD_IS_SAFE) && !is_known_readable(&region->own, address, size))
        frame->has_failed |= !load_by_kernel(region, address, size, &word);
    else if (size == sizeof(uint64_t))
        word = *(const volatile uint64_t *)address;
    else if (size == sizeof(uint32_t))
        word = *(const volatile uint32_t *)address;
    else
        for (uint64_t i = 0; i < size; i++)
            word |= (uint64_t)((const volatile uint8_t *)address)[i] << 8 * i;
    if (!ranges_overlap(address, size, frame->address, site->size))
        return word;
    for (uint64_t i = 0; i < size; i++) {
        const uint64_t byte = ((const uint8_t *)region->own.after)[(address + i) % INLINE_PAGE];

        if (address + i - frame->address < site->size)
            word = (word & ~(UINT64_C(0xff) << 8 * i)) | byte << 8 * i;
    }
    return word;
}

/* Runs an instruction of a condition that is not worth compiling. `b` is the top of the stack, or
 * the operand. A register is named by its enum inline_register. */
ENTRY uint64_t operate(struct inline_frame *frame, uint32_t opcode, uint64_t a, uint64_t b)
{
    if (opcode == OP_LOAD)
        return load_memory(frame, a, b);
    if (opcode == OP_WIDEN_FLOAT)
        return widen_float(a);
    if (opcode == OP_REGISTER)
        return b == INLINE_FLAGS     ? read_flags(frame)
               : b == INLINE_FS_BASE ? read_fs_base()
               : b == INLINE_RSP     ? (uintptr_t)frame + INLINE_FRAME_SIZE
                                     : inline_register_after(frame, (const void *)frame->site, b);
    if (opcode == OP_TID) {
        const struct inline_thread *thread =
            find_thread(&((struct inline_region *)frame->region)->own, read_fs_base());

        frame->has_failed |= !thread;
        return thread ? thread->client_tid : 0;
    }
    if (opcode >= OP_DIVIDE && opcode <= OP_REMAINDER_SIGNED && !b) {
        frame->has_failed = true;
        return 0;
    }
    return evaluate_binary(opcode, a, b);
}
