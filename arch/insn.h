/* The form that every architecture's decoder gives an instruction. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { INSN_MAX_LENGTH = 15, INSN_MAX_OPERANDS = 2, INSN_MAX_SUMS = 2, INSN_TEXT_MAX = 128 };

enum insn_flow {
    FLOW_NEXT,
    FLOW_JUMP,
    FLOW_BRANCH, /* conditional */
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_SYSCALL,
    FLOW_TRAP,
};

/* How much of an index register counts. */
enum index_form { INDEX_WHOLE, INDEX_U8, INDEX_U32, INDEX_S32 };

/* One access to memory, explicit or not (a push, a string move), at
 * segment + base + index * scale + displacement, with the registers as they were before the
 * instruction. A pc-relative address is already absolute. */
struct memory_operand {
    int8_t segment, base, index; /* register indexes, or REGISTER_NONE */
    uint8_t scale;
    int64_t displacement;
    uint32_t size; /* bytes */
    bool reads, writes;
    bool inexact;   /* masked or of a length set at run time: it may touch less than `size` */
    bool scattered; /* the general registers do not give the address */
    enum index_form index_form;
    bool narrow;  /* the sum wraps at 32 bits, before the segment is added */
    bool aligned; /* the address is rounded down to a multiple of `size` */
    bool stepped; /* a string instruction: the base moves on by `size` */
    /* Of a scalable vector: the register that holds its length, or REGISTER_NONE, and the bytes
     * that each unit of it adds to the size and to the address. `size` is then only a bound. */
    int8_t length;
    int16_t size_per_length, displacement_per_length;
    /* The general registers that get the bytes, or that they come from, unchanged but for their
     * width; otherwise REGISTER_NONE. A pair shares `size` equally, the first at the lower address.
     */
    int8_t loaded[2], stored[2];
    uint8_t stored_count; /* where there is a zero register: it counts, as REGISTER_NONE */
};

/* A register that becomes base + index * scale + displacement, from the values before the
 * instruction: a move, a constant, an addition, a shift, a write-back. */
struct register_sum {
    int8_t destination, base, index; /* the last two may be REGISTER_NONE */
    uint8_t scale;
    int64_t displacement;
    enum index_form index_form;
    bool narrow; /* only the low 32 bits of a 64-bit register are that sum */
};

enum operation_kind {
    OPERATION_NONE,
    OPERATION_ADD,      /* first + second */
    OPERATION_SUBTRACT, /* first - second */
    OPERATION_MULTIPLY, /* first * second + third */
    OPERATION_INSERT,   /* first, with the 16 bits from bit `second >> 16` set to its low ones */
    OPERATION_CHOOSE,   /* first or second */
};

/* Arithmetic on addresses that is no sum. An input of REGISTER_NONE is zero, except the second:
 * that is what the memory operand reads or, without one, `constant`. */
struct register_operation {
    enum operation_kind kind;
    int8_t destination, inputs[3];
    int64_t constant;
};

enum lane_move_kind {
    LANES_NONE,
    LANES_LOAD,    /* the first operand's bytes go to the vector `to` */
    LANES_SHUFFLE, /* `lane` of the vector `from` goes to lane 0 of the vector `to` */
    LANES_EXTRACT, /* it goes to the general register `to` */
};

/* How two neighbouring pointers get from memory to general registers, by way of a vector's lanes of
 * 8 bytes. Only x86's decoder says. */
struct lane_move {
    uint32_t overwritten; /* vector registers, a bit each */
    uint8_t kind, to, from, lane;
};

struct insn {
    uint64_t address;
    uint8_t length;
    enum insn_flow flow;
    bool direct; /* `target` holds where it jumps or calls */
    uint64_t target;
    /* If not direct: it goes to this register plus `target`; with REGISTER_NONE, to the word that
     * the first operand reads. */
    int8_t target_register;
    uint32_t condition; /* of a branch, in a form that only its architecture knows */
    bool repeats;       /* x86 rep: it can trap half done, with the pc still on it */
    bool load_reserved; /* opens an atomic sequence, which a trap would make start again */
    bool store_conditional;
    uint64_t reads, writes; /* general registers, a bit each; not the pc, and flags only where a
                             * branch reads them */
    uint8_t operand_count;
    struct memory_operand operands[INSN_MAX_OPERANDS];
    /* A register in `writes` that is neither loaded nor summed gets a value that is not described.
     */
    uint8_t sum_count;
    struct register_sum sums[INSN_MAX_SUMS];
    struct register_operation operation;
    struct lane_move lanes;
    bool is_relative; /* the displacement of its first operand or sum came from the pc */
};
