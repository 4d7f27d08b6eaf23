/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Names the parts of a RISC-V instruction word. */
#ifndef ENCODING_H
#define ENCODING_H

#include <linux/types.h>

enum opcode {
	OPCODE_LOAD = 0x03,
	OPCODE_LOAD_FP = 0x07,
	OPCODE_MISC_MEM = 0x0f,
	OPCODE_IMMEDIATE = 0x13,
	OPCODE_AUIPC = 0x17,
	OPCODE_IMMEDIATE_WORD = 0x1b,
	OPCODE_STORE = 0x23,
	OPCODE_STORE_FP = 0x27,
	OPCODE_AMO = 0x2f,
	OPCODE_REGISTER = 0x33,
	OPCODE_LUI = 0x37,
	OPCODE_REGISTER_WORD = 0x3b,
	OPCODE_BRANCH = 0x63,
	OPCODE_JALR = 0x67,
	OPCODE_JAL = 0x6f,
	OPCODE_SYSTEM = 0x73,
};

enum amo {
	AMO_ADD = 0,
	AMO_SWAP = 1,
	AMO_LR = 2,
	AMO_SC = 3,
	AMO_XOR = 4,
	AMO_OR = 8,
	AMO_AND = 12,
	AMO_MIN = 16,
	AMO_MAX = 20,
	AMO_MINU = 24,
	AMO_MAXU = 28,
};

#define ECALL 0x00000073
#define EBREAK 0x00100073
#define C_EBREAK 0x9002

static inline __u32 bits(__u32 insn, unsigned int high, unsigned int low)
{
	return insn >> low & ((2U << (high - low)) - 1);
}

/* Bit `from` of the instruction, as the sign of an immediate at bit `to`. */
static inline __u32 sign_bit(__u32 insn, unsigned int from, unsigned int to)
{
	return -bits(insn, from, from) << to;
}

static inline unsigned int length_of(__u32 insn)
{
	return bits(insn, 1, 0) == 3 ? 4 : 2;
}

/* Returns the 32-bit form of a compressed instruction that computes, loads or stores an integer,
 * and otherwise 0. */
__u32 encoding_expand(__u32 insn);

#endif
