/* Defines a decoded instruction, in the one form that all architectures share. */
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

/* Which bits of an index register are used, and how they are extended. */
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
    bool inexact;   /* it may touch less than `size`: it is masked, or its length varies */
    bool scattered; /* the general registers do not give the address */
    /* With AVX-512, bit N of mask register `mask` selects element N of the operand. `mask` is 0 if
     * there is no such mask. */
    uint8_t mask, element_size;
    /* Which elements of a scattered operand were accessed, a bit each. A gather clears its mask as
     * it goes, so only whoever steps it can know that. No decoder fills these in. */
    bool knows_accessed;
    uint16_t accessed;
    enum index_form index_form;
    bool narrow;  /* the sum wraps at 32 bits, before the segment is added */
    bool aligned; /* the address is rounded down to a multiple of `size` */
    bool stepped; /* a string instruction: the base moves on by `size` */
    /* For a scalable vector: `length` is the register that holds its length, and otherwise
     * REGISTER_NONE. Each unit of that length adds the given bytes to the size and to the address.
     * `size` is then only an upper bound. */
    int8_t length;
    int16_t size_per_length, displacement_per_length;
    /* The general registers that are loaded from the bytes, or stored to them, with no change but
     * to their width; otherwise REGISTER_NONE. A pair of registers shares `size` equally, with the
     * first at the lower address. */
    int8_t loaded[2], stored[2];
    uint8_t stored_count; /* includes a zero register, which `stored` shows as REGISTER_NONE */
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

/* Arithmetic on addresses that a register_sum cannot express. An input of REGISTER_NONE is zero,
 * except for the second input: that stands for the value of the memory operand or, if there is
 * none, for `constant`. */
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

/* Describes how two neighbouring pointers get from memory to general registers through the 8-byte
 * lanes of a vector register. Only x86's decoder fills this in. */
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
    /* An indirect jump goes to this register plus `target`. With REGISTER_NONE, it goes to the word
     * that the first memory operand reads. */
    int8_t target_register;
    uint32_t condition; /* of a branch, in a form that only its architecture knows */
    bool repeats;       /* x86 rep: it can trap half done, with the pc still on it */
    bool load_reserved; /* opens an atomic sequence, which a trap would make start again */
    bool store_conditional;
    bool uses_step_flag;  /* x86 pushf and popf, which copy the flag that makes hardware steps */
    bool may_be_emulated; /* x86 sgdt and the like, which the kernel may run in place of the CPU */
    /* General registers, one bit each; never the pc, and the flags only for a branch. */
    uint64_t reads, writes;
    uint8_t operand_count;
    struct memory_operand operands[INSN_MAX_OPERANDS];
    /* A register in `writes` that is neither loaded nor the result of a sum gets an unknown
     * value. */
    uint8_t sum_count;
    struct register_sum sums[INSN_MAX_SUMS];
    struct register_operation operation;
    struct lane_move lanes;
    /* It sets mask register number `mask`, unless that is 0: to the low `bits` of register
     * `source`, or in some other way if `bits` is 0. */
    struct {
        uint8_t mask, bits;
        int8_t source;
    } mask_move;
    /* It flushes or monitors a cache line. That is no access, but a slot for reads may trap on it.
     */
    bool names_cache_line;
    bool is_relative; /* the displacement of its first operand or sum came from the pc */
};
