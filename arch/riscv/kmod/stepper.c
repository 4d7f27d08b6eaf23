// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Decides what each breakpoint exception was, and which triggers the thread needs next. */
#include "arch/riscv/kmod/stepper.h"

/* How many plain loads a thread may make before we stop waiting for a load-reserved. */
#define HUNTING_LOADS 64
/* An access that starts this far below a slot may still reach it: cbo.zero is the widest. */
#define WIDEST_ACCESS 4096

bool stepper_triggers(const struct stepper *stepper, const struct dbtr *hart, struct dbtr_set *set)
{
	const bool stepping = stepper->state == STEPPER_STEPPING;
	unsigned int i;
	bool fits = true;

	set->count = 0;
	/* First, because firmware cannot read the last trigger. */
	if (stepping && stepper->by_icount)
		set->triggers[set->count++] = sdtrig_encode_icount();
	for (i = 0; i < stepper->count; i++) {
		struct debugd_sdtrig_slot slot = stepper->slots[i];

		if (stepper->hunting && slot.access == SDTRIG_STORE)
			slot.access |= SDTRIG_LOAD;
		if (!(stepper->lifted >> i & 1))
			fits &= dbtr_add_slot(hart, set, &slot);
	}
	for (i = 0; stepping && stepper->by_exits && i < stepper->flow.exit_count; i++) {
		const struct debugd_sdtrig_slot exit = { stepper->flow.exits[i].pc, 1,
							 SDTRIG_EXECUTE, SDTRIG_EQUAL };

		fits &= dbtr_add_slot(hart, set, &exit);
	}
	return fits;
}

static bool fits(const struct stepper *stepper, const struct dbtr *hart)
{
	struct dbtr_set set;

	return stepper_triggers(stepper, hart, &set);
}

/* The slots, of those not lifted, that are for any of `access`. */
static unsigned int slots_for(const struct stepper *stepper, unsigned int access)
{
	unsigned int i, found = 0;

	for (i = 0; i < stepper->count; i++)
		if (stepper->slots[i].access & access)
			found |= 1U << i;
	return found & ~stepper->lifted;
}

/* The lowest bit of `candidates` whose slot starts in [low, high]. */
static unsigned int starting_in(const struct stepper *stepper, unsigned int candidates, __u64 low,
				__u64 high)
{
	unsigned int i, found = 0;

	for (i = 0; i < stepper->count; i++)
		if (stepper->slots[i].address - low <= high - low)
			found |= 1U << i;
	return found & candidates;
}

static unsigned int containing(const struct stepper *stepper, unsigned int candidates,
			       __u64 address)
{
	unsigned int i, found = 0;

	for (i = 0; i < stepper->count; i++)
		if (address - stepper->slots[i].address < stepper->slots[i].size)
			found |= 1U << i;
	return found & candidates;
}

unsigned int stepper_breaks_at(const struct stepper *stepper, __u64 pc)
{
	return containing(stepper, slots_for(stepper, SDTRIG_EXECUTE), pc);
}

static unsigned int nearest_above(const struct stepper *stepper, unsigned int candidates,
				  __u64 address)
{
	__u64 best = address + WIDEST_ACCESS;
	unsigned int i;

	for (i = 0; i < stepper->count; i++)
		if ((candidates >> i & 1) && stepper->slots[i].address > address &&
		    stepper->slots[i].address < best)
			best = stepper->slots[i].address;
	return starting_in(stepper, candidates, address, best);
}

static int reported_at(const struct stepper *stepper, __u64 pc, __u64 sp)
{
	int i;

	for (i = 0; i < STEPPER_NESTING; i++)
		if (stepper->reported[i].pc == pc && stepper->reported[i].sp == sp)
			return i;
	return -1;
}

static void forget_report(struct stepper *stepper)
{
	const int report = reported_at(stepper, stepper->pc, stepper->hit.registers[SDTRIG_REG_SP]);

	if (report >= 0)
		stepper->reported[report] = (struct stepper_report){ 0 };
}

void stepper_set(struct stepper *stepper, const struct debugd_sdtrig_slot *slots,
		 unsigned int count)
{
	unsigned int i;

	if (stepper->state == STEPPER_SUSPENDED)
		forget_report(stepper);
	for (i = 0; i < count; i++)
		stepper->slots[i] = slots[i];
	stepper->count = count;
	stepper->stale_trap = true;
	stepper->state = STEPPER_ARMED;
	stepper->lifted = 0;
	for (i = 0; i < STEPPER_NESTING; i++)
		if (!stepper_breaks_at(stepper, stepper->reported[i].pc))
			stepper->reported[i] = (struct stepper_report){ 0 };
}

static enum stepper_verdict cancel_step(struct stepper *stepper)
{
	stepper->state = STEPPER_ARMED;
	stepper->lifted = 0;
	return STEPPER_RESUME;
}

void stepper_retry(struct stepper *stepper)
{
	cancel_step(stepper);
}

/* The instruction has run. */
static enum stepper_verdict finish_step(struct stepper *stepper, const struct thread_state *thread)
{
	struct debugd_sdtrig_hit *hit = &stepper->hit;
	unsigned int i;

	forget_report(stepper);
	cancel_step(stepper);
	for (i = 0; i < stepper->flow.exit_count; i++) {
		const struct flow_exit *exit = &stepper->flow.exits[i];

		if (exit->pc == thread->registers[0] && flow_stored(thread, exit)) {
			hit->access |= SDTRIG_STORE;
			hit_note_registers(hit, thread);
			hit->registers[0] = exit->store_pc;
		}
	}
	hit->slots &= slots_for(stepper, hit->access);
	hit_read_values(hit, thread, stepper->slots, stepper->count, hit->after);
	return hit->slots ? STEPPER_HIT : STEPPER_RESUME;
}

/* Chooses the triggers that will end the step. Returns false if the hart has too few. */
static bool choose_means(struct stepper *stepper, const struct dbtr *hart)
{
	unsigned int spare = slots_for(stepper, SDTRIG_LOAD | SDTRIG_STORE);

	/* Until icount has been seen to work, an execute trigger backs it up in case it never
	 * fires. */
	stepper->by_icount = hart->icount != DBTR_ICOUNT_UNUSABLE && !stepper->flow.sequence;
	stepper->by_exits = !stepper->by_icount || hart->icount == DBTR_ICOUNT_UNTRIED;
	if (fits(stepper, hart))
		return true;
	stepper->by_icount = false;
	stepper->by_exits = true;
	/* A sequence that touches one address can do without the slots for others. */
	for (; !fits(stepper, hart); spare &= spare - 1) {
		if (!spare || !stepper->hit.slots || stepper->flow.other_accesses)
			return false;
		stepper->lifted |= spare & -spare;
	}
	return true;
}

static enum stepper_verdict suspend(struct stepper *stepper, unsigned int slots)
{
	stepper->hit.slots = slots;
	stepper->state = STEPPER_SUSPENDED;
	stepper->hit.flags |= DEBUGD_SDTRIG_UNSTEPPED;
	stepper->hit.known = 0;
	stepper->lifted = ~0U;
	return STEPPER_HIT;
}

/* Switches off `slots`, of which the access really touches `hits`, and starts a step unless one is
 * under way. */
static enum stepper_verdict step(struct stepper *stepper, const struct dbtr *hart,
				 const struct thread_state *thread, __u32 insn, unsigned int slots,
				 unsigned int hits)
{
	stepper->lifted |= slots;
	stepper->hit.slots |= hits;
	if (stepper->state == STEPPER_STEPPING)
		return STEPPER_RESUME;

	hit_read_values(&stepper->hit, thread, stepper->slots, stepper->count, stepper->hit.before);
	stepper->state = STEPPER_STEPPING;
	stepper->pc = thread->registers[0];
	if (!flow_follow(thread, insn, &stepper->flow) || !choose_means(stepper, hart))
		return suspend(stepper, slots);
	if (stepper->hunting && hits)
		stepper->hunting = stepper->flow.sequence ? HUNTING_LOADS : stepper->hunting - 1;
	return STEPPER_RESUME;
}

/* Tries to run the instruction here and now, which takes no second trap. */
static bool interpret(struct stepper *stepper, const struct thread_state *thread, __u32 insn)
{
	if (stepper->state != STEPPER_ARMED ||
	    !interpreter_run(thread, insn, stepper->slots, stepper->count, &stepper->hit))
		return false;
	stepper->unexplained_pc = 0;
	if (stepper->hunting)
		stepper->hunting =
			flow_is_load_reserved(insn) ? HUNTING_LOADS : stepper->hunting - 1;
	return true;
}

static enum stepper_verdict on_execute(struct stepper *stepper, const struct dbtr *hart,
				       const struct thread_state *thread, __u32 insn,
				       unsigned int slots)
{
	const __u64 pc = thread->registers[0], sp = thread->registers[SDTRIG_REG_SP];
	int place = reported_at(stepper, pc, sp);

	if (place >= 0 && interpret(stepper, thread, insn)) {
		stepper->reported[place] = (struct stepper_report){ 0 };
		return stepper->hit.slots ? STEPPER_HIT : STEPPER_RESUME;
	}
	if (place >= 0) {
		hit_open(&stepper->hit, thread, flow_access(insn));
		return step(stepper, hart, thread, insn, slots, 0);
	}
	place = reported_at(stepper, 0, 0);
	if (place < 0)
		place = stepper->next_reported++ % STEPPER_NESTING;
	stepper->reported[place] = (struct stepper_report){ pc, sp };
	hit_open(&stepper->hit, thread, SDTRIG_EXECUTE);
	stepper->hit.slots = slots;
	stepper->hit.known = 0;
	return STEPPER_HIT;
}

/* One slot is lifted for each trap. If the instruction touches another, it traps again. */
static enum stepper_verdict on_access(struct stepper *stepper, const struct dbtr *hart,
				      const struct thread_state *thread, __u32 insn, __u64 tval)
{
	const unsigned int armed = slots_for(stepper, SDTRIG_LOAD | SDTRIG_STORE);
	const __u64 pc = thread->registers[0];
	unsigned int hits = containing(stepper, armed, tval), slots = hits, flags = 0;

	/* An equal match can be wider than its slot. */
	if (!slots)
		slots = starting_in(stepper, armed, tval - (DEBUGD_SDTRIG_MAX_SIZE - 1), tval);
	if (!slots) {
		/* Only a trap that comes again is sure to be from the triggers as they are now. */
		const bool again = stepper->unexplained_pc == pc;

		stepper->unexplained_pc = pc;
		if (!again || !armed)
			return STEPPER_RESUME;
		slots = hits = nearest_above(stepper, armed, tval);
	}
	if (!slots) {
		slots = hits = armed;
		flags = armed & (armed - 1) ? DEBUGD_SDTRIG_AMBIGUOUS : 0;
	}
	stepper->unexplained_pc = 0;
	if (stepper->state != STEPPER_STEPPING)
		hit_open(&stepper->hit, thread, flow_access(insn));
	if (flow_is_store_conditional(insn)) {
		/* The trap has cancelled the reservation, so this store-conditional fails, as it
		 * would at every retry. Catch the retry at its load-reserved instead, and run the
		 * sequence in one go. */
		stepper->hunting = HUNTING_LOADS;
		hits = 0;
	}
	stepper->hit.flags |= flags;
	return step(stepper, hart, thread, insn, slots, hits);
}

/* The step is over. If it was the first one with icount, this records whether icount works. */
static void judge_icount(const struct stepper *stepper, struct dbtr *hart)
{
	struct sdtrig_trigger icount;

	if (!stepper->by_icount || hart->icount != DBTR_ICOUNT_UNTRIED)
		return;
	/* If it cannot be read, ending the step still takes it off: it might fire for ever. */
	hart->icount = dbtr_read(hart, 0, &icount) && sdtrig_icount_fired(icount.tdata1) ?
			       DBTR_ICOUNT_PROVEN :
			       DBTR_ICOUNT_UNUSABLE;
}

enum stepper_verdict stepper_trap(struct stepper *stepper, struct dbtr *hart,
				  const struct thread_state *thread, __u64 tval)
{
	const __u64 pc = thread->registers[0];
	const bool stale = stepper->stale_trap;
	unsigned int breakpoints;
	__u32 insn = 0;

	stepper->stale_trap = false;
	if (stepper->state == STEPPER_STEPPING) {
		if (pc != stepper->pc || stepper->flow.exits[0].pc == pc) {
			judge_icount(stepper, hart);
			return finish_step(stepper, thread);
		}
		/* icount counts traps too: an interrupt, a page fault, another trigger. Whichever
		 * this was, the count is used up. Go on without it; a trigger that really matched
		 * will fire again. */
		if (stepper->by_icount) {
			stepper->by_icount = false;
			stepper->by_exits = true;
			return STEPPER_RESUME;
		}
	}

	/* Code that cannot be read is left to the tracer to step. */
	flow_fetch(thread, pc, &insn);
	breakpoints = stepper_breaks_at(stepper, pc);
	if (breakpoints)
		return on_execute(stepper, hart, thread, insn, breakpoints);
	if (stale && !flow_is_ebreak(insn))
		return STEPPER_RESUME;
	if (flow_is_ebreak(insn) || (!insn && (!tval || tval == pc))) {
		if (stepper->state == STEPPER_STEPPING)
			finish_step(stepper, thread);
		return STEPPER_FOREIGN;
	}
	/* A tval of the pc is from an ebreak that has been taken out since. */
	if (tval == pc)
		return STEPPER_RESUME;
	if (flow_access(insn) && interpret(stepper, thread, insn))
		return stepper->hit.slots ? STEPPER_HIT : STEPPER_RESUME;
	/* An instruction that makes no access may still match: cbo.clean, cbo.flush and cbo.inval
	 * do so as stores. It is stepped, and is no hit. */
	return on_access(stepper, hart, thread, insn, tval);
}

enum stepper_verdict stepper_interrupt(struct stepper *stepper, const struct thread_state *thread)
{
	if (stepper->state != STEPPER_STEPPING)
		return STEPPER_RESUME;
	/* The step's own trap may have been taken, and not have reached us yet. */
	stepper->stale_trap = true;
	return thread->registers[0] == stepper->pc ? cancel_step(stepper) :
						     finish_step(stepper, thread);
}
