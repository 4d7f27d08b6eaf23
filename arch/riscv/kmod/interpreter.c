// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs a trapped instruction, or a whole LR/SC sequence, in the thread's place. */
#include "arch/riscv/kmod/interpreter.h"

/* The ISA promises progress only to LR/SC loops of at most 16 instructions. */
#define SEQUENCE_MAX 32
/* Only a writer that no trigger stops, such as another process, makes an AMO try again. */
#define AMO_TRIES 16
#define FUNCT7_ALTERNATE 0x20 /* sub and sra */

struct run {
	const struct thread_state *thread;
	const struct debugd_sdtrig_slot *slots;
	unsigned int count;
	struct debugd_sdtrig_hit *hit;

	/* The reservation is a compare-and-swap of what the load-reserved has read. */
	unsigned int reserved_size;
	__u64 reserved_address, reserved_value;
	bool has_failed; /* a store-conditional has */
	__u64 store_pc;	 /* of a store-conditional that has written to a slot */
};

void hit_note_registers(struct debugd_sdtrig_hit *hit, const struct thread_state *thread)
{
	unsigned int i;

	for (i = 0; i < SDTRIG_REG_COUNT; i++)
		hit->registers[i] = thread->registers[i];
}

void hit_open(struct debugd_sdtrig_hit *hit, const struct thread_state *thread, unsigned int access)
{
	hit->slots = 0;
	hit->flags = 0;
	hit->known = ~0U;
	hit->access = access;
	hit_note_registers(hit, thread);
}

void hit_read_values(struct debugd_sdtrig_hit *hit, const struct thread_state *thread,
		     const struct debugd_sdtrig_slot *slots, unsigned int count, __u64 *values)
{
	unsigned int i;

	for (i = 0; i < count; i++) {
		values[i] = 0;
		if (slots[i].access != SDTRIG_EXECUTE &&
		    !thread->read(slots[i].address, &values[i], slots[i].size))
			hit->known &= ~(1U << i);
	}
}

unsigned int slots_breaking_at(const struct debugd_sdtrig_slot *slots, unsigned int count, __u64 pc)
{
	unsigned int i, found = 0;

	for (i = 0; i < count; i++)
		if (slots[i].access == SDTRIG_EXECUTE && slots[i].address == pc)
			found |= 1U << i;
	return found;
}

static __u64 get(const struct run *run, unsigned int reg)
{
	return reg ? run->thread->registers[reg] : 0;
}

static void put(const struct run *run, unsigned int reg, __u64 value)
{
	if (reg)
		run->thread->registers[reg] = value;
}

static __u64 extend_sign(__u64 value, unsigned int size)
{
	const unsigned int unused = 64 - 8 * size;

	return (__s64)(value << unused) >> unused;
}

/* Notes an access in the hit. Returns whether it has reached a slot. */
static bool touch(const struct run *run, __u64 address, unsigned int size, unsigned int access)
{
	unsigned int i, found = 0;

	for (i = 0; i < run->count; i++) {
		const struct debugd_sdtrig_slot *slot = &run->slots[i];

		if (slot->access & access &&
		    (address - slot->address < slot->size || slot->address - address < size))
			found |= 1U << i;
	}
	run->hit->slots |= found;
	run->hit->access |= access;
	return found;
}

static __u64 calculate(unsigned int funct3, bool is_alternate, bool is_word, __u64 a, __u64 b)
{
	const unsigned int shift = b & (is_word ? 31 : 63);

	switch (funct3) {
	case 0:
		return is_alternate ? a - b : a + b;
	case 1:
		return a << shift;
	case 2:
		return (__s64)a < (__s64)b;
	case 3:
		return a < b;
	case 4:
		return a ^ b;
	case 5:
		if (is_alternate)
			return (__s64)(is_word ? extend_sign(a, 4) : a) >> shift;
		return (is_word ? (__u32)a : a) >> shift;
	case 6:
		return a | b;
	default:
		return a & b;
	}
}

static bool run_arithmetic(const struct run *run, __u32 insn)
{
	const unsigned int funct3 = bits(insn, 14, 12);
	const bool is_word = bits(insn, 3, 3), has_register = bits(insn, 5, 5);
	const bool is_shift = (funct3 & 3) == 1;
	/* The lowest bit of funct7 is the highest of a 64-bit shift's immediate. */
	const unsigned int mask = has_register || is_word ? 0x7f : 0x7e;
	const unsigned int funct7 = has_register || is_shift ? bits(insn, 31, 25) & mask : 0;
	const __u64 b = has_register ? get(run, bits(insn, 24, 20)) : (__u64)((__s32)insn >> 20);
	__u64 result;

	if ((funct7 && (funct7 != FUNCT7_ALTERNATE || (funct3 && funct3 != 5))) ||
	    (is_word && funct3 && !is_shift))
		return false;
	result = calculate(funct3, funct7, is_word, get(run, bits(insn, 19, 15)), b);
	put(run, bits(insn, 11, 7), is_word ? extend_sign(result, 4) : result);
	return true;
}

static bool run_load(const struct run *run, __u32 insn)
{
	const unsigned int funct3 = bits(insn, 14, 12), size = 1U << (funct3 & 3);
	const __u64 address = get(run, bits(insn, 19, 15)) + ((__s32)insn >> 20);
	__u64 value;

	if (funct3 == 7 || address % size || !run->thread->load(address, size, &value))
		return false;
	touch(run, address, size, SDTRIG_LOAD);
	put(run, bits(insn, 11, 7), funct3 < 4 ? extend_sign(value, size) : value);
	return true;
}

static bool run_store(const struct run *run, __u32 insn)
{
	const unsigned int funct3 = bits(insn, 14, 12), size = 1U << funct3;
	const __s32 offset = ((__s32)insn >> 20 & ~31) | bits(insn, 11, 7);
	const __u64 address = get(run, bits(insn, 19, 15)) + offset;

	if (funct3 > 3 || address % size ||
	    !run->thread->store(address, size, get(run, bits(insn, 24, 20))))
		return false;
	touch(run, address, size, SDTRIG_STORE);
	return true;
}

/* Both operands are sign-extended, which keeps the unsigned order of words too. */
static __u64 combine(enum amo operation, __u64 held, __u64 operand)
{
	switch (operation) {
	case AMO_ADD:
		return held + operand;
	case AMO_XOR:
		return held ^ operand;
	case AMO_OR:
		return held | operand;
	case AMO_AND:
		return held & operand;
	case AMO_MIN:
	case AMO_MAX:
		return ((__s64)held < (__s64)operand) == (operation == AMO_MIN) ? held : operand;
	case AMO_MINU:
	case AMO_MAXU:
		return (held < operand) == (operation == AMO_MINU) ? held : operand;
	default:
		return operand;
	}
}

static bool run_store_conditional(struct run *run, __u32 insn, __u64 address, unsigned int size)
{
	const bool is_reserved = run->reserved_size == size && run->reserved_address == address;
	__u64 held = run->reserved_value;
	bool has_stored;

	if (is_reserved &&
	    !run->thread->compare_swap(address, size, &held, get(run, bits(insn, 24, 20))))
		return false;
	has_stored = is_reserved && held == run->reserved_value;
	run->reserved_size = 0;
	run->has_failed |= !has_stored;
	if (has_stored && touch(run, address, size, SDTRIG_STORE))
		run->store_pc = run->thread->registers[0];
	put(run, bits(insn, 11, 7), !has_stored);
	return true;
}

static bool swap_in(const struct run *run, __u32 insn, __u64 address, unsigned int size,
		    __u64 *held)
{
	const __u64 operand = extend_sign(get(run, bits(insn, 24, 20)), size);
	unsigned int tries;

	for (tries = 0; tries < AMO_TRIES; tries++) {
		const __u64 expected = *held;
		const __u64 value =
			combine(bits(insn, 31, 27), extend_sign(expected, size), operand);

		if (!run->thread->compare_swap(address, size, held, value))
			return false;
		if (*held == expected)
			return true;
	}
	return false;
}

static bool run_atomic(struct run *run, __u32 insn)
{
	const unsigned int funct3 = bits(insn, 14, 12), size = 1U << funct3;
	const unsigned int operation = bits(insn, 31, 27);
	const __u64 address = get(run, bits(insn, 19, 15));
	__u64 held;

	if (funct3 >> 1 != 1 || (operation > AMO_SC && operation % 4) || address % size ||
	    (operation == AMO_LR && bits(insn, 24, 20)))
		return false;
	if (operation == AMO_SC)
		return run_store_conditional(run, insn, address, size);
	if (!run->thread->load(address, size, &held))
		return false;
	if (operation == AMO_LR) {
		run->reserved_size = size;
		run->reserved_address = address;
		run->reserved_value = held;
	} else if (!swap_in(run, insn, address, size, &held)) {
		return false;
	}
	touch(run, address, size, flow_access(insn));
	put(run, bits(insn, 11, 7), extend_sign(held, size));
	return true;
}

static bool run_in_line(struct run *run, __u32 insn)
{
	const unsigned int rd = bits(insn, 11, 7);
	const __s32 upper = insn & ~0xfff;

	switch (bits(insn, 6, 0)) {
	case OPCODE_LUI:
		put(run, rd, upper);
		return true;
	case OPCODE_AUIPC:
		put(run, rd, run->thread->registers[0] + upper);
		return rd; /* with x0 it is a landing pad, which the hart has to see itself */
	case OPCODE_IMMEDIATE:
	case OPCODE_IMMEDIATE_WORD:
	case OPCODE_REGISTER:
	case OPCODE_REGISTER_WORD:
		return run_arithmetic(run, insn);
	case OPCODE_LOAD:
		return run_load(run, insn);
	case OPCODE_STORE:
		return run_store(run, insn);
	case OPCODE_AMO:
		return run_atomic(run, insn);
	default:
		return false;
	}
}

static bool run_one(struct run *run, __u32 insn)
{
	const __u64 after = run->thread->registers[0] + length_of(insn);
	__u64 next = after;
	unsigned int link;

	if (flow_jump(run->thread, insn, &next, &link))
		put(run, link, after);
	else if (!run_in_line(run, length_of(insn) == 2 ? encoding_expand(insn) : insn))
		return false;
	run->thread->registers[0] = next;
	return true;
}

/* Fetches an instruction after the first. One with another breakpoint has to trap by itself. */
static bool fetch_next(const struct run *run, __u32 *insn)
{
	const __u64 pc = run->thread->registers[0];

	return (pc == run->hit->registers[0] || !slots_breaking_at(run->slots, run->count, pc)) &&
	       flow_fetch(run->thread, pc, insn);
}

static bool has_left(const struct flow *flow, __u64 start, __u64 pc)
{
	unsigned int i;

	for (i = 0; i < flow->exit_count; i++)
		if (flow->exits[i].pc == pc)
			return true;
	return pc == start;
}

/* Its store-conditional comes last, so nothing can fail once memory has changed. */
static bool run_sequence(struct run *run, __u32 insn)
{
	const __u64 start = run->thread->registers[0];
	unsigned int steps;
	struct flow flow;

	if (!flow_follow(run->thread, insn, &flow) || flow.other_accesses)
		return false;
	for (steps = 0; steps < SEQUENCE_MAX && run_one(run, insn); steps++) {
		if (has_left(&flow, start, run->thread->registers[0]))
			return true;
		if (!fetch_next(run, &insn))
			break;
	}
	return false;
}

/* The trap has cancelled the reservation, so the store-conditional fails, as it would each time.
 * The loop is followed back to its load-reserved, and the second attempt is run whole. */
static bool run_retry(struct run *run, __u32 insn)
{
	unsigned int steps;

	for (steps = 0; steps < SEQUENCE_MAX; steps++) {
		if (!run_one(run, insn) || !fetch_next(run, &insn))
			break;
		if (flow_is_load_reserved(insn))
			return run->has_failed && run_sequence(run, insn);
		if (flow_access(insn) && !flow_is_store_conditional(insn))
			break;
	}
	return false;
}

/* Whether a store-conditional is the next access in the straight line of code from `insn` on. */
static bool leads_to_store_conditional(const struct run *run, __u32 insn)
{
	__u64 pc = run->thread->registers[0];
	unsigned int steps;

	for (steps = 0; steps < SEQUENCE_MAX / 2 && !flow_access(insn); steps++) {
		pc += length_of(insn);
		if (!flow_fetch(run->thread, pc, &insn))
			return false;
	}
	return flow_is_store_conditional(insn);
}

static void roll_back(const struct run *run)
{
	unsigned int i;

	for (i = 0; i < SDTRIG_REG_COUNT; i++)
		run->thread->registers[i] = run->hit->registers[i];
	run->hit->slots = 0;
	run->hit->access = 0;
}

static bool run_any(struct run *run, __u32 insn)
{
	if (flow_is_load_reserved(insn))
		return run_sequence(run, insn);
	if (!leads_to_store_conditional(run, insn))
		return run_one(run, insn);
	if (run_retry(run, insn))
		return true;
	roll_back(run);
	/* A breakpoint may lie in a sequence that is left before its store-conditional. */
	return !run->has_failed && !flow_is_store_conditional(insn) && run_one(run, insn);
}

bool interpreter_run(const struct thread_state *thread, __u32 insn,
		     const struct debugd_sdtrig_slot *slots, unsigned int count,
		     struct debugd_sdtrig_hit *hit)
{
	struct run run = { .thread = thread, .slots = slots, .count = count, .hit = hit };

	if (!thread->load)
		return false;
	hit_open(hit, thread, 0);
	hit_read_values(hit, thread, slots, count, hit->before);
	if (!run_any(&run, insn)) {
		roll_back(&run);
		return false;
	}
	if (run.store_pc) {
		hit_note_registers(hit, thread);
		hit->registers[0] = run.store_pc;
	}
	hit_read_values(hit, thread, slots, count, hit->after);
	return true;
}

bool interpreter_knows(__u32 insn)
{
	__u64 registers[SDTRIG_REG_COUNT] = { 0 };
	const struct thread_state thread = { .registers = registers };
	struct run run = { .thread = &thread };
	const unsigned int opcode = bits(length_of(insn) == 2 ? encoding_expand(insn) : insn, 6, 0);

	return opcode == OPCODE_LOAD || opcode == OPCODE_STORE || opcode == OPCODE_AMO ||
	       run_one(&run, insn);
}
