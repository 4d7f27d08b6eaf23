// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Builds the record of a hit or a crash, filters it, and sends it to a watch's ring. */
#include "arch/riscv/kmod/record.h"

#include <linux/pid_namespace.h>
#include <linux/sched/task_stack.h>
#include <linux/timekeeping.h>

#include "arch/riscv/kmod/harts.h"
#include "arch/riscv/kmod/memory.h"
#include "arch/riscv/kmod/stacks.h"

static DEFINE_PER_CPU(struct hit_event, buffers);

/* Returns 0 if it has no number in the namespace at that level. */
static pid_t number_at(const struct pid *pid, unsigned int level)
{
	return pid && level <= pid->level ? pid->numbers[level].nr : 0;
}

struct hit_event *record_begin(const struct watch *watch, const u64 *registers, u32 flags)
{
	const struct session *session = watch->session;
	const unsigned int level = session->namespace->level;
	struct hit_event *hit = this_cpu_ptr(&buffers);

	WRITE_ONCE(harts_this()->is_recording, true);
	/* The buffer holds parts of another client's hit. */
	memset(hit, 0, sizeof(*hit));
	hit->event.pid = number_at(task_tgid(current), level);
	hit->event.time = ktime_get_mono_fast_ns();
	hit->flags = flags;
	hit->tid = number_at(task_pid(current), level);
	if (session->client.pid_depth)
		hit->client_tid = number_at(task_pid(current), level + session->client.pid_depth);
	hit->cpu = raw_smp_processor_id();
	hit->pc = registers[0];
	hit->probe = watch->index;
	hit->registers.known = REGISTER_BIT(SDTRIG_REG_COUNT) - 1;
	memcpy(hit->registers.value, registers, SDTRIG_REG_COUNT * sizeof(*registers));
	return hit;
}

void record_end(const struct hit_event *hit)
{
	barrier();
	WRITE_ONCE(harts_this()->is_recording, false);
}

/* A condition reads only user addresses, and none when the kernel has trapped: it may then be
 * between two address spaces. */
static bool load_for_condition(const void *context, u64 address, void *buffer, u32 size)
{
	const struct hit_event *hit = context;

	return !(hit->flags & HIT_IN_KERNEL) && user_read(address, buffer, size);
}

static enum condition_result evaluate(const struct kernel_condition *condition,
				      const struct hit_event *hit)
{
	struct evaluation run = { 0 };

	while (evaluation_step(&run, &condition->code[run.next], condition->length, hit,
			       load_for_condition, hit))
		;
	return evaluation_result(&run);
}

bool record_is_wanted(const struct watch *watch, struct hit_event *hit)
{
	return filter_change(&watch->probe->state, hit) &&
	       (!watch->condition.length ||
		filter_condition(hit, evaluate(&watch->condition, hit)));
}

static void note_origin(struct hit_event *hit)
{
	bool (*read)(u64, void *, unsigned int) =
		hit->flags & HIT_IN_KERNEL ? kernel_read_bytes : user_read;
	const u64 start = hit->pc - CODE_BEFORE, gap = code_in_earlier_page(hit->pc);

	memcpy(hit->thread, current->comm, sizeof(hit->thread));
	if (read(start, hit->code, sizeof(hit->code))) {
		hit->flags |= HIT_CODE_BEFORE | HIT_CODE_AFTER;
		return;
	}
	memset(hit->code, 0, sizeof(hit->code));
	if (read(start + gap, hit->code + gap, CODE_BEFORE - gap))
		hit->flags |= HIT_CODE_BEFORE;
	if (read(hit->pc, hit->code + CODE_BEFORE, CODE_AFTER))
		hit->flags |= HIT_CODE_AFTER;
}

/* Returns the record in the ring with its stack filled in, and `more` bytes of room after that. */
static struct hit_event *reserve_with_stack(const struct watch *watch, struct hit_event *hit,
					    u64 limit, u64 gap, u32 more)
{
	const u32 most = sizeof(*hit) + event_padded(stacks_plan(hit, limit, gap)) + more;
	struct hit_event *record = session_reserve(watch->session, most);

	if (record)
		hit->event.size =
			sizeof(*hit) + event_padded(stacks_copy(hit, record->stack_bytes));
	return record;
}

bool record_send(const struct watch *watch, struct hit_event *hit, bool may_stop)
{
	struct probe_state *state = &watch->probe->state;
	u64 limit = min_t(u64, READ_ONCE(state->stack_limit), HIT_STACK_MAX);
	struct hit_event *record;

	if (session_is_nearly_full(watch->session))
		limit = min_t(u64, limit, SHORT_STACK);
	note_origin(hit);
	/* A child in the same address space is not traced, so nothing would resume it. */
	if (may_stop && state->flags & PROBE_STOPS && watch->process == task_tgid(current))
		hit->flags |= HIT_STOPS;
	record = reserve_with_stack(watch, hit, limit, READ_ONCE(state->stack_gap), 0);
	if (!record) {
		add_count(&state->drops.lost, 1);
		return false;
	}
	drop_counts_take(state, &hit->drops);
	*record = *hit;
	session_commit(watch->session, hit->event.size);
	return hit->flags & HIT_STOPS;
}

/* Searches one page for glibc's pointer to its message for an abort. */
static u64 search_page(u64 page, unsigned int *candidates, u64 *message)
{
	struct message_head head;
	u64 at, words[32];
	unsigned int i;

	for (at = page; at < page + PAGE_SIZE && user_read(at, words, sizeof(words));
	     at += sizeof(words))
		for (i = 0; i < ARRAY_SIZE(words); i++)
			if (may_point_to_message(words[i]) &&
			    ++*candidates <= MESSAGE_CANDIDATES_MAX &&
			    user_read(words[i], &head, sizeof(head)) && is_message_head(&head)) {
				*message = words[i];
				return at + i * sizeof(*words);
			}
	return 0;
}

void record_send_crash(const struct watch *watch, const struct signal_cause *cause)
{
	struct hit_event *hit __free(record) =
		record_begin(watch, (u64 *)current_pt_regs(), HIT_CRASH);
	unsigned int page, candidates = 0;
	struct crash_details *details;
	u64 variable = 0, message = 0;
	struct hit_event *record;

	for (page = 0; cause->signal == SIGABRT && !variable && page < MESSAGE_SEARCH_PAGES; page++)
		variable = search_page((hit->pc & PAGE_MASK) + page * PAGE_SIZE, &candidates,
				       &message);
	note_origin(hit);
	record = reserve_with_stack(watch, hit, CRASH_STACK_MAX, 0, sizeof(*details));
	if (!record)
		return;
	details = (void *)record + hit->event.size;
	memset(details, 0, sizeof(*details));
	details->cause = *cause;
	details->message_variable = variable;
	details->message_address = message;
	if (variable)
		user_read(message, details->message, sizeof(details->message));
	hit->event.size += sizeof(*details);
	*record = *hit;
	session_commit(watch->session, hit->event.size);
}
