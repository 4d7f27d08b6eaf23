/* Finds the instruction that made an access. The instructions around a pc are decoded once and
 * cached, so that each further hit only compares their operands with the watched bytes. */
#include "client/lib/analysis/access_insn.h"

#include "arch/decoder.h"
#include "base/hash.h"
#include "client/lib/analysis/function_exits.h"
#include "debuginfo/disassembly/instruction.h"

enum {
    CACHED_PCS_MAX = 1 << 14,
    /* A fast `rep` instruction traps only after a whole group of elements, so by then its pointer
     * can be this far past the watched bytes. */
    STRING_SLACK = 4096,
    CANDIDATES_MAX = 3,
    MASK_DISTANCE_MAX = 8, /* instructions from the one that sets a mask to one that uses it */
};

/* The decoded instructions around one pc. */
struct pc_entry {
    uint64_t pc;
    /* If false, they were decoded from `code`, and are valid only while those bytes stay the
     * same. */
    bool is_from_file;
    uint8_t code[CODE_BEFORE + CODE_AFTER];
    bool has_current;
    struct instruction current;
    /* The instruction that ends at the pc. Where no earlier instruction boundary is known, there
     * may be several candidates. */
    size_t previous_count;
    struct instruction previous[CANDIDATES_MAX];
    UT_hash_handle hh;
};

struct insn_cache {
    struct address_space *space;
    const struct arch *arch;
    struct decoder *decoder;
    uint64_t generation;
    struct pc_entry *table;
    struct function_exits *exits; /* a hash */
};

struct insn_cache *insn_cache_new(struct address_space *space)
{
    struct insn_cache *insn_cache = NEW(struct insn_cache);

    insn_cache->space = space;
    insn_cache->arch = address_space_arch(space);
    insn_cache->decoder = decoder_new(insn_cache->arch);
    return insn_cache;
}

static void forget(struct insn_cache *insn_cache)
{
    HASH_FREE(insn_cache->table, free);
    HASH_FREE(insn_cache->exits, function_exits_free);
}

void insn_cache_free(struct insn_cache *insn_cache)
{
    if (!insn_cache)
        return;
    forget(insn_cache);
    decoder_free(insn_cache->decoder);
    free(insn_cache);
}

static bool decode(const struct insn_cache *insn_cache, const struct memory *code, uint64_t pc,
                   struct instruction *instruction)
{
    return instruction_read(insn_cache->space, insn_cache->decoder, code, pc, &instruction->insn,
                            instruction->text);
}

static void add_previous(const struct insn_cache *insn_cache, const struct memory *code,
                         uint64_t start, struct pc_entry *entry)
{
    struct insn insn;

    if (!decoder_previous(insn_cache->decoder, code, start, entry->pc, &insn))
        return;
    for (size_t i = 0; i < entry->previous_count; i++)
        if (entry->previous[i].insn.address == insn.address)
            return;
    if (entry->previous_count < CANDIDATES_MAX)
        entry->previous_count +=
            decode(insn_cache, code, insn.address, &entry->previous[entry->previous_count]);
}

static bool read_from_file(const struct insn_cache *insn_cache, struct pc_entry *entry)
{
    const struct memory code = address_space_code(insn_cache->space);
    uint64_t start;

    if (!address_space_instruction_boundary(insn_cache->space, entry->pc - 1, &start))
        return false;
    entry->has_current = decode(insn_cache, &code, entry->pc, &entry->current);
    add_previous(insn_cache, &code, start, entry);
    return entry->previous_count;
}

/* For code that no file holds, where no instruction boundary is known. Some instruction starts in
 * any INSN_MAX_LENGTH consecutive bytes, so decoding from each of them finds the true one among
 * others. Wrong starts soon resynchronise, so the candidates mostly agree. */
static void read_from_record(const struct insn_cache *insn_cache, const struct hit_event *hit,
                             struct pc_entry *entry)
{
    const struct byte_range bytes = {.address = hit->pc - CODE_BEFORE,
                                     .size = hit->flags & HIT_CODE_AFTER ? sizeof hit->code
                                                                         : CODE_BEFORE,
                                     .bytes = hit->code};
    const struct memory code = memory_of_range(&bytes);
    const struct memory file = address_space_code(insn_cache->space);

    memcpy(entry->code, hit->code, sizeof entry->code);
    entry->previous_count = 0;
    entry->has_current =
        decode(insn_cache, hit->flags & HIT_CODE_AFTER ? &code : &file, entry->pc, &entry->current);
    for (unsigned i = 0; hit->flags & HIT_CODE_BEFORE && i < INSN_MAX_LENGTH; i++)
        add_previous(insn_cache, &code, bytes.address + i, entry);
}

static struct pc_entry *find_entry(struct insn_cache *insn_cache, uint64_t pc, bool *is_new)
{
    struct pc_entry *entry;

    HASH_FIND(hh, insn_cache->table, &pc, sizeof pc, entry);
    *is_new = !entry;
    if (!entry) {
        entry = NEW(struct pc_entry);
        entry->pc = pc;
        HASH_ADD(hh, insn_cache->table, pc, sizeof pc, entry);
    }
    return entry;
}

/* `hit` supplies the code bytes if no file has them. It may be NULL. */
static const struct pc_entry *decode_around(struct insn_cache *insn_cache, uint64_t pc,
                                            const struct hit_event *hit)
{
    bool is_new;
    struct pc_entry *entry = find_entry(insn_cache, pc, &is_new);

    if (is_new)
        entry->is_from_file = read_from_file(insn_cache, entry);
    if (!entry->is_from_file && hit &&
        (is_new || memcmp(entry->code, hit->code, sizeof entry->code) != 0))
        read_from_record(insn_cache, hit, entry);
    return entry;
}

static void drop_stale_entries(struct insn_cache *insn_cache)
{
    const uint64_t generation = address_space_generation(insn_cache->space);

    if (generation != insn_cache->generation || HASH_COUNT(insn_cache->table) > CACHED_PCS_MAX)
        forget(insn_cache);
    insn_cache->generation = generation;
}

static const struct instruction *decode_bytes(struct insn_cache *insn_cache, uint64_t pc,
                                              const uint8_t *code, size_t size)
{
    bool is_new;

    size = MIN(size, CODE_AFTER);

    /* The key is the pc's complement, so that these entries do not collide with those of hits. */
    struct pc_entry *entry = find_entry(insn_cache, ~pc, &is_new);
    if (is_new || memcmp(entry->code, code, size) != 0) {
        const struct byte_range bytes = {.address = pc, .size = size, .bytes = code};
        const struct memory memory = memory_of_range(&bytes);

        memcpy(entry->code, code, size);
        entry->has_current = decode(insn_cache, &memory, pc, &entry->current);
    }
    return entry->has_current ? &entry->current : NULL;
}

const struct instruction *insn_cache_decode(struct insn_cache *insn_cache, uint64_t pc,
                                            const uint8_t *code, size_t size)
{
    drop_stale_entries(insn_cache);
    return decode_bytes(insn_cache, pc, code, size);
}

enum match {
    MATCH_NONE,
    /* An operand's address can no longer be computed, or has moved past the bytes. */
    MATCH_POSSIBLE,
    MATCH_CERTAIN,
};

static bool has_passed(const struct arch *arch, const struct hit_event *hit, uint64_t cursor,
                       uint64_t slack)
{
    const bool descends = arch->descending.index != REGISTER_NONE &&
                          (hit->registers.value[arch->descending.index] & arch->descending.mask);

    return (descends ? hit->address - cursor : cursor - hit->address) < slack;
}

/* A load that overwrote its own base register has lost its address. But if it read the watched
 * bytes, that register now holds their value. */
static bool could_have_loaded(const struct arch *arch, const struct memory_operand *operand,
                              const struct hit_event *hit)
{
    const int loaded = operand->loaded[0];

    if (!register_known(&hit->registers, loaded) || operand->loaded[1] != REGISTER_NONE ||
        operand->size != hit->size || hit->size != arch->word_size || hit->address % hit->size ||
        (hit->flags & (HIT_NO_NEW | HIT_UNCERTAIN)))
        return true;
    return hit->registers.value[loaded] == bytes_load(hit->new.bytes, hit->size, arch->big_endian);
}

static enum match match_operand(const struct arch *arch, const struct insn *insn,
                                const struct memory_operand *operand, const struct hit_event *hit,
                                uint64_t *address)
{
    if (!insn_operand_address(arch, insn, operand, &hit->registers, REGISTERS_AFTER, address))
        return could_have_loaded(arch, operand, hit) ? MATCH_POSSIBLE : MATCH_NONE;
    if (ranges_overlap(*address, operand->size, hit->address, hit->size))
        return MATCH_CERTAIN;
    return insn->repeats && has_passed(arch, hit, *address, STRING_SLACK) ? MATCH_POSSIBLE
                                                                          : MATCH_NONE;
}

static struct access_insn made_by(const struct instruction *instruction)
{
    return (struct access_insn){
        .has_pc = true, .pc = instruction->insn.address, .instruction = instruction};
}

static enum match match_instruction(const struct arch *arch, const struct instruction *instruction,
                                    const struct hit_event *hit, struct access_insn *access_insn)
{
    const struct insn *insn = &instruction->insn;
    enum match best = MATCH_NONE;

    for (const struct memory_operand *operand = insn->operands;
         operand < insn->operands + insn->operand_count; operand++) {
        uint64_t address = 0;
        const enum match match = match_operand(arch, insn, operand, hit, &address);

        if (match > best)
            *access_insn = made_by(instruction);
        if (match == MATCH_NONE || match < best)
            continue;
        best = match;
        access_insn->reads |= operand->reads;
        access_insn->writes |= operand->writes;
        if (match == MATCH_CERTAIN && !insn->repeats) {
            access_insn->address = address;
            access_insn->size = operand->size;
        }
    }
    return best;
}

/* Picks the best match among the instructions of kind `flow` that end at the pc. A tie counts as no
 * match. */
static enum match match_previous(const struct arch *arch, const struct pc_entry *entry,
                                 enum insn_flow flow, const struct hit_event *hit,
                                 struct access_insn *access_insn)
{
    enum match best = MATCH_NONE;
    bool is_tied = false;

    for (size_t i = 0; i < entry->previous_count; i++) {
        struct access_insn candidate;

        if (entry->previous[i].insn.flow != flow)
            continue;
        const enum match match = match_instruction(arch, &entry->previous[i], hit, &candidate);
        if (match > best)
            *access_insn = candidate;
        is_tied = match == best || (is_tied && match < best);
        best = MAX(best, match);
    }
    return is_tied ? MATCH_NONE : best;
}

/* The instructions around the return address on top of the stack, or NULL if that word is no
 * address of code. */
static const struct pc_entry *find_caller(struct insn_cache *insn_cache,
                                          const struct hit_event *hit, const struct memory *stack)
{
    const struct arch *arch = insn_cache->arch;
    const uint64_t sp = hit->registers.value[arch->sp];
    const struct byte_range value = {hit->address, hit->size, hit->new.bytes};
    const struct memory watched = memory_of_range(&value);
    uint8_t word[sizeof sp];

    if (!memory_read(stack, sp, word, arch->word_size) &&
        !memory_read(&watched, sp, word, arch->word_size))
        return NULL;

    const uint64_t return_address = bytes_load(word, arch->word_size, arch->big_endian);
    uint64_t start;
    return address_space_instruction_boundary(insn_cache->space, return_address - 1, &start)
               ? decode_around(insn_cache, return_address, NULL)
               : NULL;
}

/* A call can push its return address onto the watched bytes, or read its target from them. It then
 * traps at the callee's first instruction. */
static enum match match_call(struct insn_cache *insn_cache, const struct hit_event *hit,
                             const struct memory *stack, struct access_insn *access_insn)
{
    const struct pc_entry *caller = find_caller(insn_cache, hit, stack);
    const enum match match =
        caller ? match_previous(insn_cache->arch, caller, FLOW_CALL, hit, access_insn) : MATCH_NONE;

    access_insn->frame = FRAME_CALLER;
    return match;
}

/* The exits of the function that is called just before `entry`, or NULL if no direct call is
 * there. */
static const struct function_exits *callee_exits(struct insn_cache *insn_cache,
                                                 const struct pc_entry *entry)
{
    const struct insn *call = entry && entry->previous_count == 1 ? &entry->previous->insn : NULL;

    return call && call->flow == FLOW_CALL && call->direct
               ? function_exits_find(&insn_cache->exits, insn_cache->space, insn_cache->decoder,
                                     call->target)
               : NULL;
}

/* The return instruction of the function that the thread has just come back from. NULL unless that
 * is the function's only exit. */
static const struct insn *find_return(struct insn_cache *insn_cache, const struct pc_entry *entry)
{
    const struct function_exits *exits = callee_exits(insn_cache, entry);
    const struct insn *only = exits && exits->is_whole && utarray_len(exits->insns) == 1
                                  ? ARRAY_DATA(struct insn, exits->insns)
                                  : NULL;

    return only && only->flow == FLOW_RETURN ? only : NULL;
}

/* Finds the indirect jump that read its target from the watched bytes. A jump changes no register,
 * so its operand still gives their address. It is either in the current function, as for a switch,
 * or in the one that was called, as for a PLT entry or a tail call. */
static const struct insn *find_jump(struct insn_cache *insn_cache, const struct hit_event *hit,
                                    const struct memory *stack)
{
    const struct function_exits *places[] = {
        function_exits_find(&insn_cache->exits, insn_cache->space, insn_cache->decoder, hit->pc),
        callee_exits(insn_cache, find_caller(insn_cache, hit, stack))};
    const struct insn *found = NULL;
    uint64_t address;

    for (size_t i = 0; i < COUNT_OF(places) && places[i]; i++)
        ARRAY_FOREACH (const struct insn, insn, places[i]->insns) {
            if (insn->flow != FLOW_JUMP || !insn->operand_count ||
                match_operand(insn_cache->arch, insn, insn->operands, hit, &address) !=
                    MATCH_CERTAIN)
                continue;
            if (found && found->address != insn->address)
                return NULL;
            found = insn;
        }
    return found;
}

/* The watched bytes hold the new pc, so a jump or a return has read them. Finds which. */
static void find_transfer(struct insn_cache *insn_cache, const struct pc_entry *entry,
                          const struct hit_event *hit, const struct memory *stack,
                          struct access_insn *access_insn)
{
    const struct arch *arch = insn_cache->arch;
    const bool has_returned = ranges_overlap(hit->registers.value[arch->sp] - arch->word_size,
                                             arch->word_size, hit->address, hit->size);
    const struct insn *insn =
        has_returned ? find_return(insn_cache, entry) : find_jump(insn_cache, hit, stack);
    const struct memory code = address_space_code(insn_cache->space);
    uint8_t bytes[INSN_MAX_LENGTH];

    *access_insn = (struct access_insn){.reads = true};
    if (!insn || !memory_read(&code, insn->address, bytes, insn->length))
        return;
    access_insn->has_pc = true;
    access_insn->pc = insn->address;
    access_insn->instruction = decode_bytes(insn_cache, insn->address, bytes, insn->length);
    access_insn->frame = has_returned ? FRAME_CALLEE : FRAME_SAME;
}

static bool holds_pc(const struct arch *arch, const struct hit_event *hit)
{
    for (size_t at = 0; at + arch->word_size <= hit->size; at += arch->word_size)
        if (bytes_load(hit->new.bytes + at, arch->word_size, arch->big_endian) == hit->pc)
            return true;
    return false;
}

static void find_before_pc(struct insn_cache *insn_cache, const struct pc_entry *entry,
                           const struct hit_event *hit, const struct memory *stack,
                           struct access_insn *access_insn)
{
    const struct arch *arch = insn_cache->arch;
    const enum match previous = match_previous(arch, entry, FLOW_NEXT, hit, access_insn);
    struct access_insn other = {0};

    if (previous == MATCH_CERTAIN)
        return;
    if ((entry->has_current && entry->current.insn.repeats &&
         match_instruction(arch, &entry->current, hit, &other) > previous) ||
        match_call(insn_cache, hit, stack, &other) == MATCH_CERTAIN) {
        *access_insn = other;
    } else if (holds_pc(arch, hit) && !memcmp(hit->old.bytes, hit->new.bytes, hit->size)) {
        find_transfer(insn_cache, entry, hit, stack, access_insn);
    } else if (previous == MATCH_NONE) {
        *access_insn = (struct access_insn){0};
    }
}

/* The instruction is the system call that the thread is in. Outside one, as when the kernel builds
 * a signal frame, there is none. */
static void find_system_call(const struct pc_entry *entry, const struct hit_event *hit,
                             struct access_insn *access_insn)
{
    for (size_t i = 0; hit->syscall >= 0 && i < entry->previous_count; i++)
        if (entry->previous[i].insn.flow == FLOW_SYSCALL)
            *access_insn = made_by(&entry->previous[i]);
}

static bool is_jump_target(const struct function_exits *function, uint64_t pc)
{
    ARRAY_FOREACH (const uint64_t, target, function->targets)
        if (*target == pc)
            return true;
    return false;
}

/* No record holds the mask registers, but compilers and libc mostly set one from a general register
 * shortly before its use. This goes back to that, as far as there is only one way here. */
static bool find_mask(struct insn_cache *insn_cache, const struct insn *user,
                      const struct hit_event *hit, uint64_t *mask)
{
    const struct insn *insn = user;
    uint64_t start, written = 0;

    if (!address_space_instruction_boundary(insn_cache->space, user->address - 1, &start))
        return false;

    const struct function_exits *function =
        function_exits_find(&insn_cache->exits, insn_cache->space, insn_cache->decoder, start);
    for (int i = 0; i < MASK_DISTANCE_MAX && !is_jump_target(function, insn->address); i++) {
        const struct pc_entry *before = decode_around(insn_cache, insn->address, NULL);

        written |= insn->writes;
        insn = &before->previous->insn;
        if (before->previous_count != 1 || (insn->flow != FLOW_NEXT && insn->flow != FLOW_BRANCH))
            return false;
        if (insn->mask_move.mask == user->operands->mask)
            return insn_operand_mask(user->operands, insn, &hit->registers, mask) &&
                   !(written & REGISTER_BIT(insn->mask_move.source));
    }
    return false;
}

/* The mask may have more bits than the operand has elements. */
static bool mask_selects(const struct memory_operand *operand, uint64_t address, uint64_t mask,
                         const struct hit_event *hit)
{
    for (uint64_t at = 0; at < operand->size; mask >>= 1, at += operand->element_size)
        if ((mask & 1) &&
            ranges_overlap(address + at, operand->element_size, hit->address, hit->size))
            return true;
    return false;
}

static enum access_certainty find_certainty(struct insn_cache *insn_cache,
                                            const struct pc_entry *entry,
                                            const struct hit_event *hit,
                                            const struct access_insn *found)
{
    const struct insn *insn = found->instruction ? &found->instruction->insn : NULL;
    const bool has_flushed = !found->has_pc && !found->reads && entry->previous_count == 1 &&
                             entry->previous->insn.names_cache_line;
    uint64_t mask;

    if (has_flushed)
        return ACCESS_NOT_SHOWN;
    if (!insn || !insn->operand_count || !insn->operands->inexact)
        return ACCESS_PROVEN;

    const bool has_values = !(hit->flags & (HIT_NO_OLD | HIT_NO_NEW));
    const bool has_changed = has_values && memcmp(hit->old.bytes, hit->new.bytes, hit->size) != 0;
    if (found->size && insn->operands->mask && find_mask(insn_cache, insn, hit, &mask)) {
        if (mask_selects(insn->operands, found->address, mask, hit))
            return ACCESS_PROVEN;
        /* Something else has made that change, and this hit may be the only sign of it. */
        return has_changed ? ACCESS_POSSIBLE : ACCESS_NOT_SHOWN;
    }
    if (has_changed && found->writes)
        return ACCESS_PROVEN;
    /* A read leaves no sign either way, and a scatter's addresses are unknown. */
    return found->reads || !has_values || (hit->flags & HIT_UNCERTAIN) || insn->operands->scattered
               ? ACCESS_POSSIBLE
               : ACCESS_NOT_SHOWN;
}

void access_insn_find(struct insn_cache *insn_cache, const struct hit_event *hit,
                      const struct memory *stack, struct access_insn *access_insn)
{
    drop_stale_entries(insn_cache);

    const struct pc_entry *entry = decode_around(insn_cache, hit->pc, hit);
    *access_insn = (struct access_insn){0};
    if ((hit->flags & HIT_EXACT) || !hit->size) {
        *access_insn =
            (struct access_insn){.has_pc = true,
                                 .pc = hit->pc,
                                 .instruction = entry->has_current ? &entry->current : NULL,
                                 .reads = hit->flags & HIT_READ,
                                 .writes = hit->flags & HIT_WRITE};
    } else if (hit->flags & HIT_KERNEL) {
        find_system_call(entry, hit, access_insn);
        access_insn->reads = hit->flags & HIT_READ;
        access_insn->writes = hit->flags & HIT_WRITE;
    } else {
        find_before_pc(insn_cache, entry, hit, stack, access_insn);
        access_insn->certainty = find_certainty(insn_cache, entry, hit, access_insn);
    }
}
