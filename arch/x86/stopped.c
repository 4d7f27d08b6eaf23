/* Interprets the registers of a stopped x86 thread, and encodes its debug registers. */
#include "arch/x86/stopped.h"

bool x86_64_access_goes_on(const uint8_t code[4], const struct registers *registers, bool reads_too,
                           uint64_t address, uint64_t size)
{
    return x86_string_goes_on(bytes_load(code, 4, false), registers->value, reads_too, address,
                              size);
}

bool i386_access_goes_on(const uint8_t code[4], const struct registers *registers, bool reads_too,
                         uint64_t address, uint64_t size)
{
    const struct registers wide = {.value = {[X86_RCX] = registers->value[I386_ECX],
                                             [X86_RSI] = registers->value[I386_ESI],
                                             [X86_RDI] = registers->value[I386_EDI],
                                             [X86_EFLAGS] = registers->value[I386_EFLAGS]}};

    return x86_64_access_goes_on(code, &wide, reads_too, address, size);
}

/* Intel SDM volume 3, "Debug Control Register (DR7)". */
uint64_t x86_slot_mask(int slot)
{
    return UINT64_C(3) << 2 * slot | UINT64_C(0xf) << (16 + 4 * slot);
}

uint64_t x86_slot_control(int slot, const struct slot_range *range, bool reads_too)
{
    static const uint8_t lengths[] = {[2] = 1, [4] = 3, [8] = 2};
    const uint64_t kind = range->size ? lengths[range->size] << 2 | (reads_too ? 3 : 1) : 0;

    return UINT64_C(1) << 2 * slot | kind << (16 + 4 * slot);
}
