// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Follows a thread's code on a copy of its registers, from a trapped exclusive load or store to the
 * next exclusive store. That store becomes a compare-and-swap against the value that the load saw,
 * which is what the same source does on a CPU with LSE. */
#include "arch/arm64/kmod/sequence.h"

enum {
	STEPS_MAX = 4 * ARM64_SEQUENCE_MAX,
	STACK_POINTER = 31,
	ZERO_REGISTER = 31
};

/* What the exclusive monitor would hold. */
struct reservation {
	__u64 address;
	unsigned int size;
	unsigned __int128 value, known_bits;
};

static unsigned int first_register(__u32 code)
{
	return code & 31;
}

static unsigned int second_register(__u32 code)
{
	return arm64_is_exclusive_pair(code) ? code >> 10 & 31 : ZERO_REGISTER;
}

static unsigned int status_register(__u32 code)
{
	return code >> 16 & 31;
}

static unsigned int register_bits(__u32 code)
{
	return 8 << (code >> 30);
}

static __u64 address_of(const struct cpu_state *cpu, __u32 code)
{
	const unsigned int base = arm64_base_register(code);

	return base == STACK_POINTER ? cpu->sp : cpu->x[base];
}

/* Joins two registers' values as the instruction lays them out in memory. */
static unsigned __int128 join(__u32 code, __u64 first, __u64 second)
{
	const __u64 mask = ~0ULL >> (64 - register_bits(code));

	if (!arm64_is_exclusive_pair(code))
		second = 0;
	return (unsigned __int128)(second & mask) << register_bits(code) | (first & mask);
}

static unsigned __int128 value_of(const struct cpu_state *cpu, __u32 code)
{
	return join(code, cpu_get(cpu, first_register(code)), cpu_get(cpu, second_register(code)));
}

/* Call just after the load. What it put in the zero register cannot matter to the store. */
static void reserve(struct reservation *reservation, const struct cpu_state *cpu, __u32 load)
{
	reservation->value = value_of(cpu, load);
	reservation->known_bits = join(load, first_register(load) == ZERO_REGISTER ? 0 : ~0ULL,
				       second_register(load) == ZERO_REGISTER ? 0 : ~0ULL);
}

static _Bool is_reserved(const struct reservation *reservation, const struct cpu_state *cpu,
			 __u32 code)
{
	return address_of(cpu, code) == reservation->address &&
	       arm64_exclusive_size(code) == reservation->size;
}

/* The read need not be atomic: nothing comes of it unless the swap finds the same value. */
static _Bool run_load(struct reservation *reservation, struct cpu_state *cpu, __u32 code,
		      const struct sequence_memory *memory)
{
	const unsigned int half = register_bits(code) / 8;
	__u64 first = 0, second = 0;

	if (!memory->read(reservation->address, &first, half) ||
	    (arm64_is_exclusive_pair(code) &&
	     !memory->read(reservation->address + half, &second, half)))
		return 0;
	cpu_set(cpu, first_register(code), first);
	cpu_set(cpu, second_register(code), second);
	cpu->pc += ARM64_INSN_SIZE;
	reserve(reservation, cpu, code);
	return 1;
}

static enum sequence_outcome run_store(const struct reservation *reservation, struct cpu_state *cpu,
				       __u32 code, const struct sequence_memory *memory)
{
	const unsigned int shift = reservation->address % 16 * 8;
	const struct swap swap = { .address = reservation->address,
				   .compared = reservation->known_bits << shift,
				   .expected = reservation->value << shift,
				   .replaced = join(code, ~0ULL, ~0ULL) << shift,
				   .desired = value_of(cpu, code) << shift };

	cpu_set(cpu, status_register(code), 0);
	cpu->pc += ARM64_INSN_SIZE;
	return memory->swap(&swap);
}

/* Whether the code from `pc` on may run into an exclusive store with no new load before it. */
static _Bool is_store_ahead(__u64 pc, const struct sequence_memory *memory)
{
	__u32 code;

	for (int i = 0; i < ARM64_SEQUENCE_MAX; i++, pc += ARM64_INSN_SIZE) {
		if (!memory->read(pc, &code, sizeof(code)) || arm64_always_jumps(code))
			return 0;
		if (arm64_is_exclusive(code))
			return arm64_is_exclusive_store(code);
	}
	return 0;
}

/* Runs up to the first instruction that is not arithmetic or a branch, and returns that. Returns 0
 * if there is none nearby, or it cannot be read. */
static __u32 run_on(struct cpu_state *cpu, const struct sequence_memory *memory)
{
	__u32 code;

	for (int i = 0; i < STEPS_MAX && memory->read(cpu->pc, &code, sizeof(code)); i++)
		if (!cpu_emulate(cpu, code))
			return code;
	return 0;
}

/* Follows the retry after a failed store, up to and including its load. */
static _Bool run_retry(struct reservation *reservation, struct cpu_state *cpu,
		       const struct sequence_memory *memory)
{
	const __u32 code = run_on(cpu, memory);

	return arm64_is_exclusive(code) && !arm64_is_exclusive_store(code) &&
	       is_reserved(reservation, cpu, code) && run_load(reservation, cpu, code, memory);
}

static _Bool overwrites_its_address(__u32 load)
{
	const unsigned int base = arm64_base_register(load);

	return base != STACK_POINTER &&
	       (base == first_register(load) || base == second_register(load));
}

enum sequence_outcome sequence_finish(struct cpu_state *cpu, __u32 code,
				      const struct sequence_memory *memory)
{
	struct cpu_state copy = *cpu;
	struct reservation reservation = { .address = address_of(cpu, code),
					   .size = arm64_exclusive_size(code) };
	enum sequence_outcome outcome;

	if (!arm64_is_exclusive_store(code)) {
		if (overwrites_its_address(code))
			reservation.size = 0;
		reserve(&reservation, &copy, code);
	} else if (!cpu_get(cpu, status_register(code)) ||
		   !run_retry(&reservation, &copy, memory)) {
		return SEQUENCE_BLOCKED;
	}

	code = run_on(&copy, memory);
	if (!arm64_is_exclusive_store(code))
		return is_store_ahead(copy.pc, memory) ? SEQUENCE_BLOCKED : SEQUENCE_ENDS;
	if (!is_reserved(&reservation, &copy, code) || reservation.address % reservation.size)
		return SEQUENCE_BLOCKED;
	outcome = run_store(&reservation, &copy, code, memory);
	if (outcome == SEQUENCE_STORED)
		*cpu = copy;
	return outcome;
}
