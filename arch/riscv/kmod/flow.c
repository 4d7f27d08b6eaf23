// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Decodes the control flow of RV64GC. User space has a full decoder, but a hit must be stepped
 * over with no tracer to ask: it may be dead, and most watches have none.
 */
#include "arch/riscv/kmod/flow.h"

#define REG_A7 17
#define NR_RT_SIGRETURN 139
#define SIGNAL_FRAME_PC 304 /* past siginfo, and ucontext's header */

/* The ISA promises progress to sequences of 16 instructions. The search also visits their exits. */
#define MAX_NODES 64

enum kind {
	KIND_PLAIN,
	KIND_JUMP,
	KIND_BRANCH,
	KIND_INDIRECT,
	KIND_TRAP,
};

struct control {
	enum kind kind;
	int offset;
	unsigned int rs1, rs2, condition; /* condition: a branch's funct3 */
};

static __u64 value_of(const struct thread_state *thread, unsigned int reg)
{
	return reg ? thread->registers[reg] : 0;
}

bool flow_fetch(const struct thread_state *thread, __u64 pc, __u32 *insn)
{
	__u16 low, high = 0;

	if (!thread->read(pc, &low, 2) || (length_of(low) == 4 && !thread->read(pc + 2, &high, 2)))
		return false;
	*insn = (__u32)high << 16 | low;
	return true;
}

bool flow_is_ebreak(__u32 insn)
{
	return insn == EBREAK || insn == C_EBREAK;
}

static bool is_atomic(__u32 insn, unsigned int operation)
{
	return bits(insn, 6, 0) == OPCODE_AMO && bits(insn, 31, 27) == operation;
}

bool flow_is_load_reserved(__u32 insn)
{
	return is_atomic(insn, AMO_LR);
}

bool flow_is_store_conditional(__u32 insn)
{
	return is_atomic(insn, AMO_SC);
}

static unsigned int compressed_access(__u32 insn)
{
	const unsigned int quadrant = bits(insn, 1, 0), funct3 = bits(insn, 15, 13);

	if (quadrant == 1 || funct3 == 0 || (quadrant == 2 && funct3 == 4))
		return 0;
	if (funct3 == 4) /* Zcb */
		return bits(insn, 11, 11) ? SDTRIG_STORE : SDTRIG_LOAD;
	return funct3 < 4 ? SDTRIG_LOAD : SDTRIG_STORE;
}

unsigned int flow_access(__u32 insn)
{
	if (length_of(insn) == 2)
		return compressed_access(insn);
	switch (bits(insn, 6, 0)) {
	case OPCODE_LOAD:
	case OPCODE_LOAD_FP:
		return SDTRIG_LOAD;
	case OPCODE_STORE:
	case OPCODE_STORE_FP:
		return SDTRIG_STORE;
	case OPCODE_MISC_MEM: /* of these, cbo.zero changes memory */
		return bits(insn, 14, 12) == 2 && bits(insn, 31, 20) == 4 ? SDTRIG_STORE : 0;
	case OPCODE_AMO:
		if (is_atomic(insn, AMO_LR))
			return SDTRIG_LOAD;
		return is_atomic(insn, AMO_SC) ? SDTRIG_STORE : SDTRIG_LOAD | SDTRIG_STORE;
	default:
		return 0;
	}
}

static struct control compressed_control(__u32 insn)
{
	const unsigned int quadrant = bits(insn, 1, 0), funct3 = bits(insn, 15, 13);
	struct control control = { .kind = KIND_PLAIN };

	if (insn == C_EBREAK) {
		control.kind = KIND_TRAP;
	} else if (quadrant == 1 && funct3 == 5) {
		control.kind = KIND_JUMP;
		control.offset = sign_bit(insn, 12, 11) | bits(insn, 8, 8) << 10 |
				 bits(insn, 10, 9) << 8 | bits(insn, 6, 6) << 7 |
				 bits(insn, 7, 7) << 6 | bits(insn, 2, 2) << 5 |
				 bits(insn, 11, 11) << 4 | bits(insn, 5, 3) << 1;
	} else if (quadrant == 1 && funct3 >= 6) {
		control.kind = KIND_BRANCH;
		control.rs1 = 8 + bits(insn, 9, 7);
		control.condition = funct3 - 6;
		control.offset = sign_bit(insn, 12, 8) | bits(insn, 6, 5) << 6 |
				 bits(insn, 2, 2) << 5 | bits(insn, 11, 10) << 3 |
				 bits(insn, 4, 3) << 1;
	} else if (quadrant == 2 && funct3 == 4 && !bits(insn, 6, 2)) {
		control.kind = KIND_INDIRECT;
		control.rs1 = bits(insn, 11, 7);
	}
	return control;
}

static struct control control_of(__u32 insn)
{
	struct control control = { KIND_PLAIN, 0, bits(insn, 19, 15), bits(insn, 24, 20),
				   bits(insn, 14, 12) };

	if (length_of(insn) == 2)
		return compressed_control(insn);
	switch (bits(insn, 6, 0)) {
	case OPCODE_JAL:
		control.kind = KIND_JUMP;
		control.offset = sign_bit(insn, 31, 20) | bits(insn, 19, 12) << 12 |
				 bits(insn, 20, 20) << 11 | bits(insn, 30, 21) << 1;
		break;
	case OPCODE_BRANCH:
		control.kind = KIND_BRANCH;
		control.offset = sign_bit(insn, 31, 12) | bits(insn, 7, 7) << 11 |
				 bits(insn, 30, 25) << 5 | bits(insn, 11, 8) << 1;
		break;
	case OPCODE_JALR:
		control.kind = KIND_INDIRECT;
		control.offset = sign_bit(insn, 31, 11) | bits(insn, 30, 20);
		break;
	case OPCODE_SYSTEM:
		control.kind = control.condition ? KIND_PLAIN : KIND_TRAP;
		break;
	default:
		break;
	}
	return control;
}

static bool is_taken(const struct thread_state *thread, const struct control *branch)
{
	const __u64 a = value_of(thread, branch->rs1), b = value_of(thread, branch->rs2);
	const unsigned int test = branch->condition >> 1;
	const bool holds = test == 0 ? a == b : test == 2 ? (__s64)a < (__s64)b : a < b;

	return holds != (branch->condition & 1);
}

static bool next_pc(const struct thread_state *thread, __u32 insn, __u64 *next)
{
	const struct control control = control_of(insn);
	const __u64 pc = thread->registers[0];

	if (insn == ECALL && value_of(thread, REG_A7) == NR_RT_SIGRETURN)
		return thread->read(value_of(thread, SDTRIG_REG_SP) + SIGNAL_FRAME_PC, next,
				    sizeof(*next));
	if (control.kind == KIND_INDIRECT)
		*next = (value_of(thread, control.rs1) + control.offset) & ~1ULL;
	else if (control.kind == KIND_JUMP ||
		 (control.kind == KIND_BRANCH && is_taken(thread, &control)))
		*next = pc + control.offset;
	else
		*next = pc + length_of(insn);
	return true;
}

bool flow_jump(const struct thread_state *thread, __u32 insn, __u64 *next, unsigned int *link)
{
	const struct control control = control_of(insn);
	const bool is_compressed = length_of(insn) == 2;

	*link = 0;
	if (control.kind == KIND_PLAIN || control.kind == KIND_TRAP ||
	    (control.kind == KIND_BRANCH && control.condition >> 1 == 1) ||
	    (control.kind == KIND_INDIRECT && (is_compressed ? !control.rs1 : control.condition)))
		return false;
	if (control.kind == KIND_INDIRECT && is_compressed)
		*link = bits(insn, 12, 12);
	else if (control.kind != KIND_BRANCH && !is_compressed)
		*link = bits(insn, 11, 7);
	return next_pc(thread, insn, next);
}

/* The instructions that can follow a load-reserved, which is node 0. */
struct graph {
	unsigned int count;
	__u64 start;
	__u64 stores, accesses, inside; /* a bit per node */
	struct node {
		int offset; /* from `start` */
		__u8 next_count, next[2];
	} nodes[MAX_NODES];
};

static void link_node(struct graph *graph, struct node *from, int distance)
{
	const int offset = from->offset + distance;
	unsigned int i = 0;

	while (i < graph->count && graph->nodes[i].offset != offset)
		i++;
	if (i == graph->count)
		graph->nodes[graph->count++] = (struct node){ .offset = offset };
	from->next[from->next_count++] = i;
}

static void explore(const struct thread_state *thread, struct graph *graph)
{
	unsigned int i;

	for (i = 0; i < graph->count; i++) {
		struct node *node = &graph->nodes[i];
		struct control control;
		__u32 insn;

		if (!flow_fetch(thread, graph->start + node->offset, &insn) ||
		    (i && is_atomic(insn, AMO_LR)))
			continue;
		if (is_atomic(insn, AMO_SC)) {
			graph->stores |= 1ULL << i;
			continue;
		}
		if (i && flow_access(insn))
			graph->accesses |= 1ULL << i;
		if (graph->count + 2 > MAX_NODES)
			continue;
		control = control_of(insn);
		if (control.kind == KIND_PLAIN || control.kind == KIND_BRANCH)
			link_node(graph, node, length_of(insn));
		if (control.kind == KIND_JUMP || control.kind == KIND_BRANCH)
			link_node(graph, node, control.offset);
	}
}

/* A node is inside the sequence if it leads to a store-conditional without starting again. */
static void mark_inside(struct graph *graph)
{
	unsigned int i, k;
	__u64 before;

	graph->inside = graph->stores;
	do {
		before = graph->inside;
		for (i = graph->count; i-- > 0;) {
			const struct node *node = &graph->nodes[i];

			for (k = 0; k < node->next_count; k++)
				if (node->next[k] && (graph->inside >> node->next[k] & 1))
					graph->inside |= 1ULL << i;
		}
	} while (graph->inside != before);
}

static bool add_exit(struct flow *flow, __u64 pc, __u64 store_pc)
{
	unsigned int i = 0;

	while (i < flow->exit_count && flow->exits[i].pc != pc)
		i++;
	if (i == FLOW_MAX_EXITS)
		return false;
	if (i == flow->exit_count)
		flow->exits[flow->exit_count++] = (struct flow_exit){ .pc = pc };
	if (store_pc)
		flow->exits[i].store_pc = store_pc;
	else
		flow->exits[i].shared = true;
	return true;
}

static bool add_exits(const struct graph *graph, struct flow *flow)
{
	unsigned int i, k;
	bool fits = true;

	for (i = 0; i < graph->count; i++) {
		const struct node *node = &graph->nodes[i];
		const __u64 pc = graph->start + node->offset;

		if (graph->stores >> i & 1)
			fits &= add_exit(flow, pc + 4, pc);
		for (k = 0; k < node->next_count && (graph->inside >> i & 1); k++) {
			const int offset = graph->nodes[node->next[k]].offset;

			if (!(graph->inside >> node->next[k] & 1))
				fits &= add_exit(flow, graph->start + offset, 0);
			else if (offset <= node->offset)
				flow->spins = true;
		}
	}
	return fits;
}

static bool follow_sequence(const struct thread_state *thread, struct flow *flow)
{
	struct graph graph = { .count = 1, .start = thread->registers[0] };

	explore(thread, &graph);
	mark_inside(&graph);
	if (!(graph.inside & 1))
		return add_exit(flow, graph.start + 4, 0);
	flow->sequence = true;
	flow->other_accesses = graph.accesses & graph.inside;
	return add_exits(&graph, flow);
}

bool flow_follow(const struct thread_state *thread, __u32 insn, struct flow *flow)
{
	__u64 next;

	*flow = (struct flow){ 0 };
	if (is_atomic(insn, AMO_LR))
		return follow_sequence(thread, flow);
	return insn && next_pc(thread, insn, &next) && add_exit(flow, next, 0);
}

bool flow_stored(const struct thread_state *thread, const struct flow_exit *exit)
{
	unsigned int result, size;
	__u64 held = 0;
	__u32 insn;

	if (!exit->store_pc || !flow_fetch(thread, exit->store_pc, &insn))
		return false;
	result = bits(insn, 11, 7);
	if (value_of(thread, result))
		return false;
	if (result && !exit->shared)
		return true;
	/* The register may have been 0 before the sequence. In that case memory has to confirm the
	 * store. */
	if (result == bits(insn, 19, 15) || result == bits(insn, 24, 20))
		return true;
	size = 1U << bits(insn, 13, 12);
	return thread->read(value_of(thread, bits(insn, 19, 15)), &held, size) &&
	       !((held ^ value_of(thread, bits(insn, 24, 20))) << (64 - 8 * size));
}
