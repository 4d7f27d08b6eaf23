/* Writes x86-64 machine code into a growing buffer. Registers have their numbers in machine code.
 */
#pragma once

#include "base/text.h"

struct assembler {
    uint64_t address; /* where the code will run */
    UT_string code;
    bool is_too_far; /* some distance did not fit in its instruction */
};

void assembler_init(struct assembler *assembler, uint64_t address);
void assembler_done(struct assembler *assembler);
#define cleanup_assembler_done assembler_done

static inline uint64_t assembler_here(const struct assembler *assembler)
{
    return assembler->address + utstring_len(&assembler->code);
}

void assemble_bytes(struct assembler *assembler, const void *bytes, size_t size);
#define ASSEMBLE(assembler, ...)                                                                   \
    assemble_bytes(assembler, (const uint8_t[]){__VA_ARGS__},                                      \
                   sizeof((const uint8_t[]){__VA_ARGS__}))
void assemble_number(struct assembler *assembler, uint64_t number, size_t size);

/* The ModRM byte and what follows it, for `offset(%base)`. The base is one of the first eight. */
void assemble_operand(struct assembler *assembler, int number, int base, int32_t offset);
enum memory_opcode { MOVE_TO_MEMORY = 0x89, MOVE_FROM_MEMORY = 0x8b, LOAD_ADDRESS = 0x8d };
/* An instruction between a 64-bit register and `offset(%base)`. */
void assemble_memory(struct assembler *assembler, enum memory_opcode opcode, int number, int base,
                     int32_t offset);
/* These leave the flags alone. */
void assemble_constant(struct assembler *assembler, int number, uint64_t value);
void assemble_push(struct assembler *assembler, int number);
void assemble_pop(struct assembler *assembler, int number);
/* A call by way of rax, which reaches any address. */
void assemble_call(struct assembler *assembler, uint64_t function);
/* Sets the arithmetic flags from ax, as `lahf; seto %al` has left it. */
void assemble_set_flags(struct assembler *assembler);

/* The last `size` bytes of an instruction, which will hold the distance to its target. */
struct distance {
    size_t end, size;
};

struct distance assemble_distance(struct assembler *assembler, size_t size);
void assembler_resolve(struct assembler *assembler, struct distance distance, uint64_t target);
#define ASSEMBLE_JUMP(assembler, size, ...)                                                        \
    (ASSEMBLE(assembler, __VA_ARGS__), assemble_distance(assembler, size))
enum { JUMP_NEAR = 0xe9, JUMP_SHORT = 0xeb, JUMP_NEAR_SIZE = 5, JUMP_SHORT_SIZE = 2 };
