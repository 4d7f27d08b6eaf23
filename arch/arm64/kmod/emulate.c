// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Decodes and runs integer instructions, after the Arm ARM, chapters C4 and C6. */
#include "arch/arm64/kmod/emulate.h"

#include "arch/arm64/exclusive.h"

enum {
	SP_OR_ZERO = 31,
	FLAGS_SHIFT = 28,
	FLAG_V = 1,
	FLAG_C = 2,
	FLAG_Z = 4,
	FLAG_N = 8
};
enum {
	SHIFT_LEFT,
	SHIFT_RIGHT,
	SHIFT_SIGNED,
	SHIFT_ROTATE
};

struct insn {
	__u32 code;
	unsigned int width;	 /* 32 or 64 */
	unsigned int rd, rn, rm; /* register numbers */
	__u64 first, second;	 /* the values of rn and rm, cut to the width */
	_Bool subtracts, sets_flags;
};

__u64 cpu_get(const struct cpu_state *cpu, unsigned int number)
{
	return number == SP_OR_ZERO ? 0 : cpu->x[number];
}

void cpu_set(struct cpu_state *cpu, unsigned int number, __u64 value)
{
	if (number != SP_OR_ZERO)
		cpu->x[number] = value;
}

static unsigned int field(const struct insn *insn, unsigned int low, unsigned int count)
{
	return insn->code >> low & ((1U << count) - 1);
}

/* `count` is 1 to 64, here and in the next two functions. */
static __u64 low_bits(__u64 value, unsigned int count)
{
	return value << (64 - count) >> (64 - count);
}

static __u64 sign_extend(__u64 value, unsigned int count)
{
	return (__s64)(value << (64 - count)) >> (64 - count);
}

static __u64 shift(__u64 value, unsigned int kind, unsigned int amount, unsigned int count)
{
	if (kind == SHIFT_LEFT)
		return low_bits(value << amount, count);
	if (kind == SHIFT_SIGNED)
		return low_bits((__s64)sign_extend(value, count) >> amount, count);
	if (kind == SHIFT_RIGHT || !amount)
		return value >> amount;
	return low_bits(value >> amount | value << (count - amount), count);
}

static _Bool set_result(struct cpu_state *cpu, const struct insn *insn, __u64 value)
{
	cpu_set(cpu, insn->rd, low_bits(value, insn->width));
	return 1;
}

static void set_flags(struct cpu_state *cpu, __u64 flags)
{
	cpu->pstate = (cpu->pstate & ~(15ULL << FLAGS_SHIFT)) | flags << FLAGS_SHIFT;
}

static unsigned int sign_and_zero(__u64 result, unsigned int width)
{
	return (result >> (width - 1) ? FLAG_N : 0) | (result ? 0 : FLAG_Z);
}

static _Bool holds(const struct cpu_state *cpu, unsigned int condition)
{
	const unsigned int flags = cpu->pstate >> FLAGS_SHIFT;
	const _Bool n = flags & FLAG_N, z = flags & FLAG_Z, c = flags & FLAG_C, v = flags & FLAG_V;
	const _Bool even[] = { z, c, n, v, c && !z, n == v, n == v && !z };

	return condition >= 14 || even[condition / 2] != (condition & 1);
}

/* Adds or subtracts `operand`, and sets the flags if the instruction does. */
static __u64 add(struct cpu_state *cpu, const struct insn *insn, __u64 operand, _Bool carry)
{
	const __u64 a = insn->first,
		    b = low_bits(insn->subtracts ? ~operand : operand, insn->width);
	const __u64 sum = low_bits(a + b + carry, insn->width);
	const _Bool carries = ((a & b) | ((a | b) & ~sum)) >> (insn->width - 1);
	const _Bool overflows = ((a ^ sum) & (b ^ sum)) >> (insn->width - 1);

	if (insn->sets_flags)
		set_flags(cpu,
			  sign_and_zero(sum, insn->width) | carries * FLAG_C | overflows * FLAG_V);
	return sum;
}

/* For the forms in which register 31 is the stack pointer. */
static _Bool add_unless_sp(struct cpu_state *cpu, const struct insn *insn, __u64 operand)
{
	return insn->rn != SP_OR_ZERO && (insn->rd != SP_OR_ZERO || insn->sets_flags) &&
	       set_result(cpu, insn, add(cpu, insn, operand, insn->subtracts));
}

static _Bool add_immediate(struct cpu_state *cpu, const struct insn *insn)
{
	return add_unless_sp(cpu, insn, field(insn, 10, 12) << 12 * field(insn, 22, 1));
}

static _Bool add_extended(struct cpu_state *cpu, const struct insn *insn)
{
	const unsigned int bits = 8 << field(insn, 13, 2), amount = field(insn, 10, 3);
	const __u64 value =
		field(insn, 15, 1) ? sign_extend(insn->second, bits) : low_bits(insn->second, bits);

	return amount <= 4 && add_unless_sp(cpu, insn, value << amount);
}

static __u64 shifted_second(const struct insn *insn)
{
	return shift(insn->second, field(insn, 22, 2), field(insn, 10, 6), insn->width);
}

static _Bool add_shifted(struct cpu_state *cpu, const struct insn *insn)
{
	return field(insn, 22, 2) != SHIFT_ROTATE && field(insn, 10, 6) < insn->width &&
	       set_result(cpu, insn, add(cpu, insn, shifted_second(insn), insn->subtracts));
}

static _Bool add_with_carry(struct cpu_state *cpu, const struct insn *insn)
{
	return set_result(cpu, insn,
			  add(cpu, insn, insn->second, cpu->pstate >> FLAGS_SHIFT & FLAG_C));
}

static _Bool compare_if(struct cpu_state *cpu, const struct insn *insn)
{
	if (holds(cpu, field(insn, 12, 4)))
		add(cpu, insn, field(insn, 11, 1) ? insn->rm : insn->second, insn->subtracts);
	else
		set_flags(cpu, field(insn, 0, 4));
	return 1;
}

static _Bool select_if(struct cpu_state *cpu, const struct insn *insn)
{
	const __u64 other = (insn->subtracts ? ~insn->second : insn->second) + field(insn, 10, 1);

	return set_result(cpu, insn, holds(cpu, field(insn, 12, 4)) ? insn->first : other);
}

static _Bool logic(struct cpu_state *cpu, const struct insn *insn, __u64 operand)
{
	const __u64 a = insn->first, results[] = { a & operand, a | operand, a ^ operand };

	if (field(insn, 29, 2) == 3) /* ands */
		set_flags(cpu, sign_and_zero(results[0], insn->width));
	return set_result(cpu, insn, results[field(insn, 29, 2) % 3]);
}

static _Bool logic_shifted(struct cpu_state *cpu, const struct insn *insn)
{
	return field(insn, 10, 6) < insn->width &&
	       logic(cpu, insn, field(insn, 21, 1) ? ~shifted_second(insn) : shifted_second(insn));
}

/* The immediate repeats an element, which is a rotated run of ones. */
static _Bool logic_immediate(struct cpu_state *cpu, const struct insn *insn)
{
	const unsigned int sizes = field(insn, 22, 1) << 6 | (field(insn, 10, 6) ^ 63);
	const unsigned int size = 1U << (31 - __builtin_clz(sizes | 1));
	const unsigned int ones = field(insn, 10, 6) % size + 1;
	__u64 value = shift(low_bits(~0ULL, ones), SHIFT_ROTATE, field(insn, 16, 6) % size, size);

	if (ones == size || size > insn->width ||
	    (insn->rd == SP_OR_ZERO && field(insn, 29, 2) != 3))
		return 0;
	for (unsigned int filled = size; filled < 64; filled *= 2)
		value |= value << filled;
	return logic(cpu, insn, value);
}

static _Bool move_wide(struct cpu_state *cpu, const struct insn *insn)
{
	const unsigned int amount = 16 * field(insn, 21, 2), kind = field(insn, 29, 2);
	const __u64 value = (__u64)field(insn, 5, 16) << amount;
	const __u64 kept = kind == 3 ? cpu_get(cpu, insn->rd) & ~(0xffffULL << amount) : 0;

	return kind != 1 && amount < insn->width &&
	       set_result(cpu, insn, kind ? kept | value : ~value);
}

/* sbfm, bfm and ubfm, which are also the shifts by a constant and the extensions. */
static _Bool move_bits(struct cpu_state *cpu, const struct insn *insn)
{
	const unsigned int rotation = field(insn, 16, 6), last = field(insn, 10, 6);
	const unsigned int kind = field(insn, 29, 2), from = last >= rotation ? rotation : 0;
	const unsigned int count = last - from + 1,
			   to = last >= rotation ? 0 : insn->width - rotation;
	__u64 value = low_bits(insn->first >> from, count);

	if (kind == 3 || field(insn, 22, 1) != (insn->width == 64) ||
	    (rotation | last) >= insn->width)
		return 0;
	value = (kind ? value : sign_extend(value, count)) << to;
	if (kind == 1)
		value |= cpu_get(cpu, insn->rd) & ~(low_bits(~0ULL, count) << to);
	return set_result(cpu, insn, value);
}

static _Bool shift_by_register(struct cpu_state *cpu, const struct insn *insn)
{
	return set_result(
		cpu, insn,
		shift(insn->first, field(insn, 10, 2), insn->second % insn->width, insn->width));
}

static _Bool branch(struct cpu_state *cpu, const struct insn *insn, _Bool is_taken,
		    unsigned int low, unsigned int count)
{
	if (is_taken)
		cpu->pc += (sign_extend(field(insn, low, count), count) - 1) * ARM64_INSN_SIZE;
	return 1;
}

static _Bool branch_always(struct cpu_state *cpu, const struct insn *insn)
{
	return branch(cpu, insn, 1, 0, 26);
}

static _Bool branch_on_flags(struct cpu_state *cpu, const struct insn *insn)
{
	return branch(cpu, insn, holds(cpu, field(insn, 0, 4)), 5, 19);
}

static _Bool branch_on_zero(struct cpu_state *cpu, const struct insn *insn)
{
	const _Bool is_set = low_bits(cpu_get(cpu, insn->rd), insn->width);

	return branch(cpu, insn, is_set == field(insn, 24, 1), 5, 19);
}

static _Bool branch_on_bit(struct cpu_state *cpu, const struct insn *insn)
{
	const unsigned int bit = field(insn, 31, 1) << 5 | field(insn, 19, 5);

	return branch(cpu, insn, (cpu_get(cpu, insn->rd) >> bit & 1) == field(insn, 24, 1), 5, 14);
}

/* A null function means that there is nothing to do. */
static const struct {
	__u32 mask, bits;
	_Bool (*run)(struct cpu_state *cpu, const struct insn *insn);
} kinds[] = {
	{ 0x1f800000, 0x11000000, add_immediate },
	{ 0x1f200000, 0x0b000000, add_shifted },
	{ 0x1fe00000, 0x0b200000, add_extended },
	{ 0x1fe0fc00, 0x1a000000, add_with_carry },
	{ 0x3fe00410, 0x3a400000, compare_if },
	{ 0x3fe00800, 0x1a800000, select_if },
	{ 0x1f000000, 0x0a000000, logic_shifted },
	{ 0x1f800000, 0x12000000, logic_immediate },
	{ 0x1f800000, 0x12800000, move_wide },
	{ 0x1f800000, 0x13000000, move_bits },
	{ 0x7fe0f000, 0x1ac02000, shift_by_register },
	{ 0xfc000000, 0x14000000, branch_always },
	{ 0xff000010, 0x54000000, branch_on_flags },
	{ 0x7e000000, 0x34000000, branch_on_zero },
	{ 0x7e000000, 0x36000000, branch_on_bit },
	{ 0xffffffdf, 0xd503201f, 0 }, /* nop, yield */
	{ 0xffc00000, 0xf9800000, 0 }, /* prfm */
	{ 0xfffff0ff, 0xd50330bf, 0 }, /* dmb: the sequence's store is fully ordered anyway */
};

_Bool cpu_emulate(struct cpu_state *cpu, __u32 code)
{
	struct insn insn = { .code = code,
			     .width = 32 << (code >> 31),
			     .rd = code & 31,
			     .rn = code >> 5 & 31,
			     .rm = code >> 16 & 31,
			     .subtracts = code >> 30 & 1,
			     .sets_flags = code >> 29 & 1 };

	insn.first = low_bits(cpu_get(cpu, insn.rn), insn.width);
	insn.second = low_bits(cpu_get(cpu, insn.rm), insn.width);
	for (unsigned int i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		if ((code & kinds[i].mask) != kinds[i].bits)
			continue;
		if (kinds[i].run && !kinds[i].run(cpu, &insn))
			return 0;
		cpu->pc += ARM64_INSN_SIZE;
		return 1;
	}
	return 0;
}
