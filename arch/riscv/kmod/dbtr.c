// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Programs triggers through the firmware, and tests which of the firmware's answers can be
 * trusted. */
#include "arch/riscv/kmod/dbtr.h"

/* An entry of the shared memory. Up to OpenSBI 1.6 it has a fifth word, which takes the index. */
enum entry_word {
	WORD_INDEX,
	WORD_TDATA1,
	WORD_TDATA2,
	WORD_TDATA3,
	WORD_OLD_INDEX,
};

#define UNSET (~0ULL)
#define ENTRY_WORDS 4
#define OLD_ENTRY_WORDS 5

static void uninstall_from(struct dbtr *hart, unsigned int position)
{
	__u64 mask = 0;

	while (hart->loaded.count > position)
		mask |= 1ULL << hart->index[--hart->loaded.count];
	if (hart->kernel_count > position)
		hart->kernel_count = position;
	if (!mask)
		return;
	/* Uninstalling writes 0 to tdata1, which QEMU ignores: the trigger would stay armed. */
	hart->call(hart, DBTR_DISABLE, 0, mask);
	hart->call(hart, DBTR_UNINSTALL, 0, mask);
}

/* Installs one trigger, or one chain, after those that are loaded. */
static bool install(struct dbtr *hart, const struct sdtrig_trigger *triggers, unsigned int count)
{
	__u64 *entry = hart->memory;
	unsigned int i;

	for (i = 0; i < count; i++, entry += hart->entry_words) {
		entry[WORD_INDEX] = UNSET;
		entry[WORD_TDATA1] = triggers[i].tdata1;
		entry[WORD_TDATA2] = triggers[i].tdata2;
		entry[WORD_TDATA3] = 0;
		entry[WORD_OLD_INDEX] = UNSET;
	}
	if (hart->call(hart, DBTR_INSTALL, count, 0) < 0)
		return false;

	hart->entry_words = hart->memory[WORD_INDEX] == UNSET ? OLD_ENTRY_WORDS : ENTRY_WORDS;
	for (i = 0, entry = hart->memory; i < count; i++, entry += hart->entry_words) {
		__u64 index = entry[hart->entry_words == ENTRY_WORDS ? WORD_INDEX : WORD_OLD_INDEX];

		hart->index[hart->loaded.count] = index % 64;
		hart->loaded.triggers[hart->loaded.count++] = triggers[i];
	}
	return true;
}

static bool same_trigger(const struct sdtrig_trigger *a, const struct sdtrig_trigger *b)
{
	return a->tdata1 == b->tdata1 && a->tdata2 == b->tdata2;
}

/* Keeps the first `base` triggers, and makes `wanted` the rest. */
static bool load_from(struct dbtr *hart, unsigned int base, const struct dbtr_set *wanted)
{
	unsigned int kept = 0;

	/* Only the triggers at the start of the list are kept. That leaves no holes, so a chain
	 * always gets neighbouring triggers. */
	while (kept < wanted->count && base + kept < hart->loaded.count &&
	       same_trigger(&wanted->triggers[kept], &hart->loaded.triggers[base + kept]))
		kept++;
	if (kept && sdtrig_is_chained(wanted->triggers[kept - 1].tdata1))
		kept--;
	uninstall_from(hart, base + kept);

	while (hart->loaded.count < base + wanted->count) {
		const struct sdtrig_trigger *next = &wanted->triggers[hart->loaded.count - base];

		if (base + wanted->count > hart->triggers ||
		    !install(hart, next, sdtrig_is_chained(next->tdata1) ? 2 : 1)) {
			uninstall_from(hart, 0);
			return false;
		}
	}
	return true;
}

bool dbtr_load(struct dbtr *hart, const struct dbtr_set *wanted)
{
	return load_from(hart, hart->kernel_count, wanted);
}

bool dbtr_load_kernel(struct dbtr *hart, const struct dbtr_set *wanted)
{
	struct dbtr_set user = { 0 };
	unsigned int i;

	for (i = hart->kernel_count; i < hart->loaded.count; i++)
		user.triggers[user.count++] = hart->loaded.triggers[i];
	if (!load_from(hart, 0, wanted))
		return false;
	hart->kernel_count = wanted->count;
	return dbtr_load(hart, &user);
}

void dbtr_enable_kernel(struct dbtr *hart, bool enable)
{
	__u64 mask = 0;
	unsigned int i;

	for (i = 0; i < hart->kernel_count; i++)
		mask |= 1ULL << hart->index[i];
	if (mask)
		hart->call(hart, enable ? DBTR_ENABLE : DBTR_DISABLE, 0, mask);
}

bool dbtr_read(struct dbtr *hart, unsigned int position, struct sdtrig_trigger *trigger)
{
	position += hart->kernel_count;
	if (position >= hart->loaded.count ||
	    hart->call(hart, DBTR_READ, hart->index[position], 1) < 0)
		return false;
	trigger->tdata1 = hart->memory[WORD_TDATA1];
	trigger->tdata2 = hart->memory[WORD_TDATA2];
	return true;
}

bool dbtr_add_slot(const struct dbtr *hart, struct dbtr_set *set,
		   const struct debugd_sdtrig_slot *slot)
{
	const struct sdtrig_range range = { slot->address, slot->size, slot->access };
	struct sdtrig_trigger triggers[SDTRIG_MAX_CHAIN];
	unsigned int count = sdtrig_encode_range(hart->type, slot->method, &range, triggers);
	const unsigned int taken = sdtrig_is_kernel_address(slot->address) ? 0 : hart->kernel_count;
	unsigned int i;

	if (!count || taken + set->count + count > hart->triggers)
		return false;
	for (i = 0; i < count; i++)
		set->triggers[set->count++] = triggers[i];
	return true;
}

static struct debugd_sdtrig_slot sample_slot(enum sdtrig_method method)
{
	const __u32 size = method == SDTRIG_EQUAL ? 1 : DEBUGD_SDTRIG_MAX_SIZE;

	return (struct debugd_sdtrig_slot){ 0x1000, size, SDTRIG_STORE, method };
}

/* Some firmware answers a read with what was written, and not from the hardware. Writing a bit that
 * the hardware cannot hold shows which it does. */
static bool reads_hardware(struct dbtr *hart)
{
	const struct debugd_sdtrig_slot slot = sample_slot(SDTRIG_EQUAL);
	const __u64 zero = sdtrig_zero_bit(hart->type);
	struct sdtrig_trigger kept;
	struct dbtr_set set = { 0 };

	dbtr_add_slot(hart, &set, &slot);
	set.triggers[0].tdata1 |= zero;
	/* Firmware that refuses the bit must have read the hardware back. */
	if (!dbtr_load(hart, &set))
		return true;
	return dbtr_read(hart, 0, &kept) && !(kept.tdata1 & zero);
}

static bool may_keep(struct dbtr *hart, enum sdtrig_method method)
{
	const struct debugd_sdtrig_slot slot = sample_slot(method);
	struct sdtrig_trigger kept[SDTRIG_MAX_CHAIN];
	struct dbtr_set set = { 0 };
	struct sdtrig_range range;
	unsigned int i;

	if (!dbtr_add_slot(hart, &set, &slot) || !dbtr_load(hart, &set))
		return false;
	/* The last trigger cannot be read. What is not ruled out here is tried by real stores. */
	for (i = 0; i < set.count; i++)
		if (!hart->reads_back || !dbtr_read(hart, i, &kept[i]))
			kept[i] = set.triggers[i];
	return sdtrig_decode_range(kept, set.count, &range) && range.address == slot.address &&
	       range.size == slot.size && range.access == slot.access;
}

static bool try_type(struct dbtr *hart, enum sdtrig_type type)
{
	const struct sdtrig_range range = { 0x1000, 1, SDTRIG_STORE };
	struct sdtrig_trigger sample[SDTRIG_MAX_CHAIN];
	unsigned int method;
	long count;

	sdtrig_encode_range(type, SDTRIG_EQUAL, &range, sample);
	count = hart->call(hart, DBTR_COUNT, sample[0].tdata1, 0);
	if (count <= 0)
		return false;
	hart->type = type;
	hart->triggers = count < DBTR_MAX_TRIGGERS ? count : DBTR_MAX_TRIGGERS;
	hart->reads_back = reads_hardware(hart);
	hart->methods = 0;
	for (method = 0; method < SDTRIG_METHOD_COUNT; method++)
		hart->methods |= may_keep(hart, method) << method;
	uninstall_from(hart, 0);
	return hart->methods & 1 << SDTRIG_EQUAL;
}

bool dbtr_start(struct dbtr *hart, __u64 physical_memory)
{
	*hart = (struct dbtr){ .call = hart->call, .memory = hart->memory };
	hart->entry_words = ENTRY_WORDS;
	if (hart->call(hart, DBTR_SET_MEMORY, physical_memory, 0) < 0)
		return false;
	if (!try_type(hart, SDTRIG_MCONTROL6) && !try_type(hart, SDTRIG_MCONTROL)) {
		dbtr_stop(hart);
		return false;
	}
	/* Some firmware installs an icount trigger that the hart lacks, and then refuses all
	 * others. So ask first whether there is one. */
	if (hart->reads_back && hart->call(hart, DBTR_COUNT, sdtrig_encode_icount().tdata1, 0) > 0)
		hart->icount = DBTR_ICOUNT_UNTRIED;
	return true;
}

void dbtr_stop(struct dbtr *hart)
{
	uninstall_from(hart, 0);
	hart->call(hart, DBTR_SET_MEMORY, UNSET, UNSET);
	hart->triggers = 0;
}
