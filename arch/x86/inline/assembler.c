/* Writes x86-64 machine code into a growing buffer. */
#include "arch/x86/inline/assembler.h"

#include "arch/x86/inline/layout.h"
#include "base/bytes.h"

enum { REX = 0x40, REX_W = 0x48, REX_R = 4, REX_B = 1 };

void assembler_init(struct assembler *assembler, uint64_t address)
{
    *assembler = (struct assembler){.address = address};
    utstring_init(&assembler->code);
}

void assembler_done(struct assembler *assembler)
{
    utstring_done(&assembler->code);
}

void assemble_bytes(struct assembler *assembler, const void *bytes, size_t size)
{
    text_append_bytes(&assembler->code, bytes, size);
}

void assemble_number(struct assembler *assembler, uint64_t number, size_t size)
{
    uint8_t bytes[sizeof number];

    bytes_store(bytes, size, false, number);
    assemble_bytes(assembler, bytes, size);
}

void assemble_operand(struct assembler *assembler, int number, int base, int32_t offset)
{
    const bool is_short = offset == (int8_t)offset;

    ASSEMBLE(assembler, (is_short ? 0x40 : 0x80) | number % 8 << 3 | base);
    if (base == INLINE_RSP)
        ASSEMBLE(assembler, 0x24);
    assemble_number(assembler, offset, is_short ? 1 : 4);
}

void assemble_memory(struct assembler *assembler, enum memory_opcode opcode, int number, int base,
                     int32_t offset)
{
    ASSEMBLE(assembler, REX_W | (number >= 8 ? REX_R : 0), opcode);
    assemble_operand(assembler, number, base, offset);
}

void assemble_constant(struct assembler *assembler, int number, uint64_t value)
{
    ASSEMBLE(assembler, REX_W | (number >= 8 ? REX_B : 0), 0xb8 + number % 8);
    assemble_number(assembler, value, sizeof value);
}

static void assemble_stack_opcode(struct assembler *assembler, uint8_t opcode, int number)
{
    if (number >= 8)
        ASSEMBLE(assembler, REX | REX_B);
    ASSEMBLE(assembler, opcode + number % 8);
}

void assemble_push(struct assembler *assembler, int number)
{
    assemble_stack_opcode(assembler, 0x50, number);
}

void assemble_pop(struct assembler *assembler, int number)
{
    assemble_stack_opcode(assembler, 0x58, number);
}

void assemble_call(struct assembler *assembler, uint64_t function)
{
    assemble_constant(assembler, INLINE_RAX, function);
    ASSEMBLE(assembler, 0xff, 0xd0);
}

void assemble_set_flags(struct assembler *assembler)
{
    ASSEMBLE(assembler, 0x04, 0x7f, 0x9e); /* add $0x7f,%al, which overflows if al is 1; sahf */
}

struct distance assemble_distance(struct assembler *assembler, size_t size)
{
    assemble_number(assembler, 0, size);
    return (struct distance){utstring_len(&assembler->code), size};
}

void assembler_resolve(struct assembler *assembler, struct distance distance, uint64_t target)
{
    const uint64_t value = target - assembler->address - distance.end;

    assembler->is_too_far |= sign_extend(value, 8 * distance.size) != (int64_t)value;
    bytes_store((uint8_t *)utstring_body(&assembler->code) + distance.end - distance.size,
                distance.size, false, value);
}
