/* Chooses the instructions that the inline engine replaces by jumps, and those that it copies. */
#include "arch/x86/inline/plan.h"

#include <string.h>

#include "arch/x86/inline/assembler.h"
#include "arch/x86/inline/calls.h"

enum {
    BEFORE = 384, /* how many bytes are decoded around an instruction */
    AFTER = 256,
    PATH_MAX_LENGTH = 16,
    PADDING_ALIGNMENT = 8,
    HOOK_REACH = 48, /* from a system call back to the instruction that sets its number */
    SCAN_CHUNK = 256 << 10,
};

/* Consecutive instructions whose boundaries are certain. */
struct listing {
    struct code_insn insns[BEFORE + AFTER];
    bool is_on_path[BEFORE + AFTER];
    size_t count;
};

void plan_init(struct plan *plan)
{
    *plan = (struct plan){ARRAY_NEW(struct copy), ARRAY_NEW(struct entry)};
}

void plan_done(struct plan *plan)
{
    array_free(plan->copies);
    array_free(plan->entries);
}

uint64_t entry_long_jump(const struct entry *entry)
{
    if (!entry->hole)
        return entry->address;
    return entry->hole +
           (entry->hole_size >= JUMP_SHORT_SIZE + JUMP_NEAR_SIZE ? JUMP_SHORT_SIZE : 0);
}

/* Returns the earliest offset that is sure to start an instruction, given that `known` does. One of
 * the first INSN_MAX_LENGTH offsets is a boundary, so the answer is where all decodings from those
 * that arrive at `known` have met. */
static size_t find_boundary(const uint8_t *code, size_t size, size_t known)
{
    uint8_t lengths[BEFORE] = {0}, visits[BEFORE + 1] = {0}, arrivals = 0;
    struct code_insn insn;

    for (size_t start = 0; start < MIN(INSN_MAX_LENGTH, known); start++) {
        size_t at = start;

        for (; at < known; at += lengths[at])
            if (!lengths[at])
                lengths[at] =
                    code_insn_read(code + at, size - at, 0, &insn) ? insn.length : UINT8_MAX;
        bool arrives = at == known;
        for (at = start; arrives && at < known; at += lengths[at])
            arrives = lengths[at] != UINT8_MAX;
        for (at = start; arrives && at < known; at += lengths[at])
            visits[at]++;
        arrivals += arrives;
    }
    for (size_t at = 0; arrivals && at < known; at++)
        if (visits[at] == arrivals)
            return at;
    return known;
}

/* A breakpoint that is not padding may be another tool's, and hide the start of a longer
 * instruction. */
static bool is_stray_breakpoint(const struct code_insn *insn, const uint8_t *code, size_t left)
{
    return insn->is_breakpoint && code_insn_end(insn) % PADDING_ALIGNMENT && left > 1 &&
           code[1] != code[0];
}

/* `known` starts an instruction. The caller frees the result. */
static struct listing *list_around(const struct code_source *source, uint64_t known)
{
    struct listing *listing = NEW(struct listing);
    uint8_t code[BEFORE + AFTER];
    const uint64_t start = known - MIN(known - source->start, BEFORE);
    const size_t size =
        source->memory.read(&source->memory, start, code, MIN(source->end, known + AFTER) - start);

    if (size < known - start)
        return listing;
    for (size_t at = start == source->start ? 0 : find_boundary(code, size, known - start);
         at < size;) {
        struct code_insn *insn = &listing->insns[listing->count];

        if (!code_insn_read(code + at, size - at, start + at, insn) ||
            is_stray_breakpoint(insn, code + at, size - at))
            break;
        at += insn->length;
        listing->count++;
    }
    return listing;
}

/* The index of the instruction that ends there, or the count. */
static size_t find_ending(const struct listing *listing, uint64_t end)
{
    size_t index = 0;

    while (index < listing->count && code_insn_end(&listing->insns[index]) != end)
        index++;
    return index;
}

static void add_copy(struct plan *plan, const struct copy *copy)
{
    size_t index = 0;

    ARRAY_FOREACH (struct copy, other, plan->copies) {
        if (other->insn.address == copy->insn.address) {
            other->role = MAX(other->role, copy->role);
            return;
        }
        index += other->insn.address < copy->insn.address;
    }
    utarray_insert(plan->copies, copy, index);
}

static bool is_entry(const struct plan *plan, uint64_t address)
{
    ARRAY_FOREACH (const struct entry, entry, plan->entries)
        if (entry->address == address)
            return true;
    return false;
}

/* The bytes may start with an entry, but hold no other patch. A patch is written in one piece,
 * which a kill could cut short only between two pages. */
static bool may_overwrite(const struct plan *plan, const struct code_source *source,
                          uint64_t address, uint64_t size)
{
    ARRAY_FOREACH (const struct entry, entry, plan->entries)
        if (entry->address - address - 1 < size - 1 ||
            ranges_overlap(address, size, entry->hole, entry->hole_size))
            return false;
    return address % INLINE_PAGE + size <= INLINE_PAGE && !source->is_taken(source, address, size);
}

static bool is_branch_target(const struct listing *listing, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < listing->count; i++)
        if (listing->insns[i].target - address < size)
            return true;
    return false;
}

/* The size of the padding that starts with this instruction and can hold a jump, or 0. A long nop
 * has room to jump over ours. Anything shorter has to lie where no thread runs: between an
 * instruction that does not go on, and an aligned address. */
static uint64_t hole_size_at(const struct listing *listing, size_t index)
{
    const struct code_insn *insn = &listing->insns[index];
    size_t first = index, last = index;

    if (insn->is_nop && insn->length >= JUMP_SHORT_SIZE + JUMP_NEAR_SIZE)
        return insn->length;
    if (!insn->is_breakpoint && !(insn->is_nop && insn->length > 1))
        return 0;
    while (first && (insn->is_nop ? listing->insns[first - 1].is_nop
                                  : listing->insns[first - 1].is_breakpoint))
        first--;
    while (
        last + 1 < listing->count &&
        code_insn_end(&listing->insns[last]) % (2 * PADDING_ALIGNMENT) &&
        (insn->is_nop ? listing->insns[last + 1].is_nop : listing->insns[last + 1].is_breakpoint))
        last++;

    const uint64_t start = listing->insns[first].address,
                   end = code_insn_end(&listing->insns[last]);
    const bool is_unreachable = first &&
                                (listing->insns[first - 1].flow == CODE_JUMPS ||
                                 listing->insns[first - 1].flow == CODE_ENDS) &&
                                !(end % PADDING_ALIGNMENT) &&
                                !is_branch_target(listing, start, end - start);
    return is_unreachable && end - insn->address >= JUMP_NEAR_SIZE ? JUMP_NEAR_SIZE : 0;
}

static bool jumps_to(const struct code_insn *from, const struct code_insn *to)
{
    return from->target == to->address && (from->flow == CODE_BRANCHES || from->flow == CODE_JUMPS);
}

static bool can_reach_hole(const struct entry *entry)
{
    const uint64_t distance = entry_long_jump(entry) - entry->address - JUMP_SHORT_SIZE;

    return (int64_t)distance == sign_extend(distance, 8);
}

static bool find_padding(const struct plan *plan, const struct code_source *source,
                         const struct listing *listing, struct entry *entry)
{
    for (size_t i = 0; i < listing->count; i++) {
        entry->hole = listing->insns[i].address;
        entry->hole_size = hole_size_at(listing, i);
        if (entry->hole_size && entry->hole != entry->address && can_reach_hole(entry) &&
            !is_entry(plan, entry->hole) &&
            may_overwrite(plan, source, entry->hole, entry->hole_size))
            return true;
    }
    return false;
}

/* A call is taken to return, and a nop to end whatever came before a function. */
static bool runs_into(const struct code_insn *from, const struct code_insn *to)
{
    return code_insn_end(from) == to->address && from->flow != CODE_JUMPS &&
           from->flow != CODE_ENDS && !from->is_nop && !from->is_breakpoint;
}

/* Finds a long instruction that is on a path with the one at `index`. Other bytes may be data. */
static const struct code_insn *find_long_insn(const struct plan *plan,
                                              const struct code_source *source,
                                              const struct listing *listing, size_t index,
                                              struct entry *entry)
{
    size_t queue[BEFORE + AFTER] = {index}, count = 1;
    bool is_queued[BEFORE + AFTER] = {0};

    is_queued[index] = true;
    for (size_t next = 0; next < count; next++) {
        const struct code_insn *insn = &listing->insns[queue[next]];

        entry->hole = insn->address;
        entry->hole_size = insn->length;
        if (insn->flow == CODE_RUNS_ON && insn->length >= JUMP_SHORT_SIZE + JUMP_NEAR_SIZE &&
            can_reach_hole(entry) && may_overwrite(plan, source, insn->address, insn->length))
            return insn;
        for (size_t i = 0; i < listing->count; i++)
            if ((runs_into(insn, &listing->insns[i]) || runs_into(&listing->insns[i], insn) ||
                 jumps_to(insn, &listing->insns[i])) &&
                !TAKE_AS(is_queued[i], true))
                queue[count++] = i;
    }
    return NULL;
}

static bool add_entry(struct plan *plan, const struct code_source *source,
                      const struct listing *listing, const struct code_insn *insn)
{
    struct entry entry = {.address = insn->address};

    if (is_entry(plan, insn->address))
        return true;
    if (insn->length < JUMP_SHORT_SIZE || !may_overwrite(plan, source, insn->address, insn->length))
        return false;
    if (insn->length < JUMP_NEAR_SIZE && !find_padding(plan, source, listing, &entry)) {
        const struct code_insn *moved =
            find_long_insn(plan, source, listing, insn - listing->insns, &entry);

        if (!moved)
            return false;
        entry.hole_is_entry = true;
        add_copy(plan, &(struct copy){*moved, ROLE_COPY, 0});
        if (!is_entry(plan, moved->address))
            array_push(plan->entries, &(struct entry){.address = moved->address});
    }
    array_push(plan->entries, &entry);
    return true;
}

static bool leads_to(const struct code_insn *from, const struct code_insn *to)
{
    return (code_insn_end(from) == to->address && from->flow <= CODE_BRANCHES) ||
           jumps_to(from, to);
}

/* Walks back from the instruction along every known path, until each has an entry. Returns whether
 * any has got one. */
static bool add_entries(struct plan *plan, const struct code_source *source,
                        struct listing *listing, size_t index, unsigned length)
{
    const struct code_insn *insn = &listing->insns[index];
    bool is_reached = false;

    if (listing->is_on_path[index] || source->is_taken(source, insn->address, insn->length))
        return false;
    listing->is_on_path[index] = true;
    if (add_entry(plan, source, listing, insn))
        return true;
    for (size_t i = listing->count; length < PATH_MAX_LENGTH && i-- > 0;)
        if (leads_to(&listing->insns[i], insn))
            is_reached |= add_entries(plan, source, listing, i, length + 1);
    return is_reached;
}

const char *plan_store(struct plan *plan, const struct code_source *source, uint64_t trap_pc)
{
    AUTO_FREE struct listing *listing = list_around(source, trap_pc);
    const size_t index = find_ending(listing, trap_pc);
    struct store_insn store;

    if (index == listing->count)
        return "the code before it cannot be decoded with certainty";
    if (!store_insn_read(&listing->insns[index], &store))
        return "it is a string, masked, x87 or other instruction that cannot be redirected";
    if (!add_entries(plan, source, listing, index, 0))
        return "there is no room for a jump there, or a breakpoint is in the way";
    /* The paths that loop back from the store are copied too, so a thread stays in the copy. */
    for (size_t i = 0; i < listing->count; i++)
        if (listing->is_on_path[i])
            add_copy(plan,
                     &(struct copy){listing->insns[i], i == index ? ROLE_STORE : ROLE_COPY, 0});
    return NULL;
}

/* Whether running the instructions twice does the same as running them once. */
static bool can_be_repeated(const struct code_insn *first, const struct code_insn *end)
{
    uint16_t inputs = 0, outputs = 0;

    for (const struct code_insn *insn = first; insn < end; insn++) {
        if (insn->flow != CODE_RUNS_ON || insn->changes_memory)
            return false;
        inputs |= insn->reads & ~outputs;
        outputs |= insn->writes;
    }
    return !(inputs & outputs);
}

/* The call that `mov $NUMBER,%eax` at this place selects, or -1. */
static int64_t number_set_by(const uint8_t *code)
{
    return *code == 0xb8 ? (int64_t)bytes_load(code + 1, 4, false) : -1;
}

/* The last two instructions of syscall(): `mov 8(%rsp),%r9; syscall`. */
static bool is_general_wrapper(const uint8_t *call)
{
    return !memcmp(call - JUMP_NEAR_SIZE, "\x4c\x8b\x4c\x24\x08", JUMP_NEAR_SIZE);
}

/* The bytes at `address` look like a system call that needs a hook. Returns false if they are one,
 * and the engine cannot do without. */
static bool add_hook(struct plan *plan, const struct code_source *source, uint64_t address,
                     bool is_general)
{
    AUTO_FREE struct listing *listing = list_around(source, address);
    const size_t index = find_ending(listing, address + 2);

    if (!index || index == listing->count || !listing->insns[index].is_system_call)
        return true;

    const struct code_insn *call = &listing->insns[index], *first = call - 1;
    while (!is_general && first > listing->insns && !(first->writes & 1 << INLINE_RAX))
        first--;

    const int64_t number = number_set_by(first->bytes);
    if (!is_general && !inline_call_is_hooked(number))
        return true;
    if (source->is_taken(source, first->address, address - first->address))
        return false;
    if (first->length < JUMP_NEAR_SIZE || !can_be_repeated(first, call) ||
        !add_entry(plan, source, listing, first))
        return number != NR_CLONE && number != NR_FORK;
    for (const struct code_insn *insn = first; insn <= call; insn++)
        add_copy(plan, &(struct copy){*insn, insn == call ? ROLE_CALL : ROLE_COPY, first->address});
    return true;
}

static bool follows_hooked_number(const uint8_t *call)
{
    for (const uint8_t *code = call - HOOK_REACH; code <= call - JUMP_NEAR_SIZE; code++)
        if (inline_call_is_hooked(number_set_by(code)))
            return true;
    return false;
}

bool plan_hooks(struct plan *plan, const struct code_source *source)
{
    AUTO_FREE uint8_t *code = xcalloc(1, SCAN_CHUNK);

    for (uint64_t start = source->start; start + HOOK_REACH < source->end;
         start += SCAN_CHUNK - HOOK_REACH - 1) {
        const size_t size = MIN(SCAN_CHUNK, source->end - start);

        if (!memory_read(&source->memory, start, code, size))
            return false;
        /* The instruction is 0f 05, and the second byte is the rarer one. */
        for (const uint8_t *at = code + HOOK_REACH;
             (at = memchr(at + 1, 0x05, code + size - at - 1));)
            if (at[-1] == 0x0f && (is_general_wrapper(at - 1) || follows_hooked_number(at - 1)) &&
                !add_hook(plan, source, start + (at - 1 - code), is_general_wrapper(at - 1)))
                return false;
    }
    return true;
}
