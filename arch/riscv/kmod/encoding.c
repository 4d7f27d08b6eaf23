// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Expands the compressed instructions of RV64 that compute, load or store integers. */
#include "arch/riscv/kmod/encoding.h"

#define REG_SP 2

static __u32 immediate_form(enum opcode opcode, unsigned int funct3, unsigned int rd,
			    unsigned int rs1, __u32 immediate)
{
	return opcode | rd << 7 | funct3 << 12 | rs1 << 15 | immediate << 20;
}

static __u32 store_form(unsigned int funct3, unsigned int rs1, unsigned int rs2, __u32 offset)
{
	return immediate_form(OPCODE_STORE, funct3, offset & 31, rs1, (offset & ~31) | rs2);
}

static __u32 expand_quadrant_0(__u32 insn)
{
	const unsigned int funct3 = bits(insn, 15, 13), width = funct3 & 3;
	const unsigned int data = 8 + bits(insn, 4, 2), base = 8 + bits(insn, 9, 7);
	const __u32 above_sp = bits(insn, 10, 7) << 6 | bits(insn, 12, 11) << 4 |
			       bits(insn, 5, 5) << 3 | bits(insn, 6, 6) << 2;
	const __u32 offset = bits(insn, 12, 10) << 3 | bits(insn, 5, 5) << 6 |
			     bits(insn, 6, 6) << (width == 2 ? 2 : 7);

	if (!funct3 && above_sp)
		return immediate_form(OPCODE_IMMEDIATE, 0, data, REG_SP, above_sp);
	if (width < 2)
		return 0;
	return funct3 < 4 ? immediate_form(OPCODE_LOAD, width, data, base, offset) :
			    store_form(width, base, data, offset);
}

/* c.srli, c.srai, c.andi, and the operations on two registers. */
static __u32 expand_arithmetic(__u32 insn, __u32 immediate)
{
	static const __u8 funct3s[] = { 0, 4, 6, 7 }; /* sub, xor, or, and */
	const unsigned int rd = 8 + bits(insn, 9, 7), group = bits(insn, 11, 10);
	const unsigned int which = bits(insn, 6, 5);
	const __u32 second = (8 + bits(insn, 4, 2)) | (which ? 0 : 0x400);

	if (group < 2)
		return immediate_form(OPCODE_IMMEDIATE, 5, rd, rd, (immediate & 63) | group << 10);
	if (group == 2)
		return immediate_form(OPCODE_IMMEDIATE, 7, rd, rd, immediate);
	if (!bits(insn, 12, 12))
		return immediate_form(OPCODE_REGISTER, funct3s[which], rd, rd, second);
	return which < 2 ? immediate_form(OPCODE_REGISTER_WORD, 0, rd, rd, second) : 0;
}

static __u32 expand_quadrant_1(__u32 insn)
{
	const unsigned int rd = bits(insn, 11, 7);
	const __u32 immediate = sign_bit(insn, 12, 5) | bits(insn, 6, 2);
	const __u32 frame = sign_bit(insn, 12, 9) | bits(insn, 4, 3) << 7 | bits(insn, 5, 5) << 6 |
			    bits(insn, 2, 2) << 5 | bits(insn, 6, 6) << 4;

	switch (bits(insn, 15, 13)) {
	case 0:
		return immediate_form(OPCODE_IMMEDIATE, 0, rd, rd, immediate);
	case 1:
		return rd ? immediate_form(OPCODE_IMMEDIATE_WORD, 0, rd, rd, immediate) : 0;
	case 2:
		return immediate_form(OPCODE_IMMEDIATE, 0, rd, 0, immediate);
	case 3:
		if (!immediate)
			return 0;
		return rd == REG_SP ? immediate_form(OPCODE_IMMEDIATE, 0, rd, rd, frame) :
				      OPCODE_LUI | rd << 7 | immediate << 12;
	case 4:
		return expand_arithmetic(insn, immediate);
	default:
		return 0;
	}
}

static __u32 expand_quadrant_2(__u32 insn)
{
	const unsigned int funct3 = bits(insn, 15, 13), width = funct3 & 3;
	const unsigned int rd = bits(insn, 11, 7), rs2 = bits(insn, 6, 2), top = bits(insn, 12, 12);
	/* In an offset, the bits below the access's size stand for those from bit 6 up. */
	const __u32 field = funct3 < 4 ? top << 5 | rs2 : bits(insn, 12, 7);
	const __u32 low = field & ((1U << width) - 1), offset = (field ^ low) | low << 6;

	if (!funct3)
		return immediate_form(OPCODE_IMMEDIATE, 1, rd, rd, field);
	if (funct3 == 4)
		return rs2 ? immediate_form(OPCODE_REGISTER, 0, rd, top ? rd : 0, rs2) : 0;
	if (width < 2)
		return 0;
	if (funct3 > 4)
		return store_form(width, REG_SP, rs2, offset);
	return rd ? immediate_form(OPCODE_LOAD, width, rd, REG_SP, offset) : 0;
}

__u32 encoding_expand(__u32 insn)
{
	if (bits(insn, 1, 0) == 0)
		return expand_quadrant_0(insn);
	return bits(insn, 1, 0) == 1 ? expand_quadrant_1(insn) : expand_quadrant_2(insn);
}
