/* Chooses an unwinder for each pc, and caches the rules that it produces. */
#include "debuginfo/unwind/rule_cache.h"

#include "arch/decoder.h"
#include "base/hash.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/unwind/cfi.h"
#include "debuginfo/unwind/code_patterns.h"
#include "debuginfo/unwind/entries.h"
#include "debuginfo/unwind/frame_pointer.h"
#include "debuginfo/unwind/sframe.h"
#include "debuginfo/unwind/symbolic.h"
#include "debuginfo/unwind/unwind.h"

enum { MAX_EPILOGUE = 4 };
enum { SEGMENT_SFRAME = 0x6474e554 }; /* PT_GNU_SFRAME, which older headers lack */

static void cache_free(void *data)
{
    struct cached_rules *table = data;

    HASH_FREE(table, free);
}

static bool row_from_sframe(const struct arch *arch, struct image *image, uint64_t address,
                            struct row *row)
{
    const GElf_Phdr *segment = image_segment(image, SEGMENT_SFRAME);
    uint64_t start = segment ? segment->p_vaddr : 0;
    const struct span section =
        segment ? image_bytes_at(image, start) : image_contents(image, ".sframe", &start);

    return sframe_row(arch, section, start, address, row);
}

/* Only CFI can describe a signal frame or the start of a thread, so every method uses the CFI for
 * those. */
static bool row_from_tables(const struct arch *arch, enum unwind_method method,
                            struct module *module, uint64_t address, struct row *row)
{
    uint64_t start;

    if (cfi_row(arch, module, address, row, &start) &&
        (method == UNWIND_AUTO || method == UNWIND_CFI || row->is_signal_frame ||
         row->return_address.kind == RULE_UNDEFINED))
        return true;
    return (method == UNWIND_AUTO || method == UNWIND_SFRAME) &&
           row_from_sframe(arch, module->image, address, row);
}

/* A signal handler returns to the first byte of a trampoline. The usual look-up at pc - 1 may miss
 * its CFI entry. */
static bool starts_signal_entry(struct address_space *space, uint64_t pc, struct row *row)
{
    const struct region *region = address_space_region_at(space, pc);
    struct cfi_entry entry;
    uint64_t start;

    return region && region_has_file(region) &&
           cfi_find_entry(region->loaded.module, pc - region->loaded.bias, &entry) &&
           entry.is_signal_frame &&
           cfi_row(space->arch, region->loaded.module, pc - region->loaded.bias, row, &start);
}

/* gcc for Alpha restores the frame pointer a few instructions before its CFI stops computing the
 * CFA from it. So if the CFI is about to switch to the stack pointer, the switch is made now. */
static void correct_epilogue(struct address_space *space, const struct loaded_module *loaded,
                             uint64_t pc, struct row *row)
{
    const struct arch *arch = space->arch;
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch);
    const struct memory code = address_space_code(space);
    struct symbolic_state state;
    struct insn insn;
    struct row later;
    uint64_t start;

    symbolic_begin(&state);
    for (int i = 0; i < MAX_EPILOGUE && row->cfa.base == arch->fp && arch->fp != arch->sp; i++) {
        if (!decoder_read(decoder, &code, pc, &insn, NULL) || insn.flow != FLOW_NEXT ||
            (insn.writes & REGISTER_BIT(arch->fp)))
            return;
        symbolic_run(&state, arch, &insn);
        pc += insn.length;
        const struct symbolic_value sp = state.registers[arch->sp];
        if (sp.origin >= 0 && sp.origin < ORIGIN_CONSTANT && sp.origin != arch->fp && !sp.loads &&
            cfi_row(arch, loaded->module, pc - loaded->bias, &later, &start) &&
            later.cfa.base == arch->sp)
            row->cfa = rule_of(RULE_VALUE, sp.origin, (int64_t)later.cfa.offset + sp.offsets[0]);
    }
}

static bool find_row(struct address_space *space, const struct rule_key *key, struct row *row)
{
    const uint64_t pc = key->pc - key->is_return_address;
    const struct region *region = address_space_region_at(space, pc);

    if (code_pattern_signal_row(space, key->pc, row) || starts_signal_entry(space, key->pc, row))
        return true;
    if (region && region_has_file(region) &&
        row_from_tables(space->arch, key->method, region->loaded.module, pc - region->loaded.bias,
                        row)) {
        if (!key->is_return_address)
            correct_epilogue(space, &region->loaded, pc, row);
        return true;
    }
    /* It is marked as a signal frame so that it is named by its pc, and not by the byte before. */
    if (key->is_return_address && code_pattern_is_context_start(space, key->pc)) {
        *row = (struct row){.return_address.kind = RULE_UNDEFINED, .is_signal_frame = true};
        return true;
    }
    if (code_pattern_is_start(space, pc)) {
        *row = (struct row){.return_address.kind = RULE_UNDEFINED};
        return true;
    }
    row->is_inferred = (key->method == UNWIND_AUTO || key->method == UNWIND_FP) &&
                       frame_pointer_row(space, key->pc, key->is_return_address, row);
    return row->is_inferred;
}

/* The mask that strips a pointer authentication code from a return address. That code fills the
 * bits above the kernel's address size, and no mapped code has any of those set. */
static uint64_t address_mask(const struct address_space *space)
{
    const struct region *highest = utarray_back(space->regions);

    if (!space->arch->tag_bits || !highest)
        return UINT64_MAX;
    return UINT64_MAX >> __builtin_clzll((highest->end - 1) | 1);
}

static struct cached_rules *cached_rules_new(const struct arch *arch, const struct row *row)
{
    struct rule rules[ARCH_MAX_REGISTERS];
    uint64_t kept = 0;
    size_t count = 0;

    for (int i = 0; i < arch->register_count; i++) {
        const struct rule *rule = &row->registers[i];

        if ((rule->kind == RULE_DEFAULT && arch->registers[i].preserved) ||
            (rule->kind == RULE_VALUE && rule->base == i && !rule->offset)) {
            kept |= REGISTER_BIT(i);
        } else if (rule->kind >= RULE_VALUE && i != arch->pc) {
            rules[count] = *rule;
            rules[count++].target = (int8_t)i;
        }
    }
    struct cached_rules *cached = xcalloc(1, sizeof(*cached) + count * sizeof(rules[0]));
    *cached = (struct cached_rules){.is_signal_frame = row->is_signal_frame,
                                    .is_inferred = row->is_inferred,
                                    .is_after_call = -1,
                                    .rule_count = count,
                                    .kept = kept,
                                    .cfa = row->cfa,
                                    .return_address = row->return_address};
    memcpy(cached->rules, rules, count * sizeof(rules[0]));
    return cached;
}

/* Fibonacci hashing. */
static unsigned hash_of(uint64_t word)
{
    return word * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

struct cached_rules *rule_cache_find(struct address_space *space, const struct rule_key *key)
{
    struct cached_rules *table = space->parts[PART_ROWS].data, *cached;
    const unsigned hash = hash_of(key->pc);

    HASH_FIND_BYHASHVALUE(hh, table, key, sizeof(*key), hash, cached);
    if (cached)
        return cached;
    struct row row = {0};
    const bool has_row = find_row(space, key, &row);
    cached = cached_rules_new(space->arch, has_row ? &row : &(struct row){0});
    cached->address_mask = row.is_signal_frame ? UINT64_MAX : address_mask(space);
    cached->key = *key;
    cached->is_in_code =
        address_space_region_at(space, key->pc - key->is_return_address) || row.is_signal_frame;
    cached->has_row = has_row;
    HASH_ADD_BYHASHVALUE(hh, table, key, sizeof(*key), hash, cached);
    space->parts[PART_ROWS] = (struct cached_part){table, cache_free};
    return cached;
}

bool rule_cache_is_after_call(struct address_space *space, struct cached_rules *cached)
{
    if (cached->is_after_call < 0)
        cached->is_after_call =
            (int8_t)(cached->is_signal_frame || code_pattern_is_after_call(space, cached->key.pc));
    return cached->is_after_call;
}

struct frame_pair {
    const struct cached_rules *frames[2];
    struct tail_calls tail_calls;
    UT_hash_handle hh;
};

static void frame_pairs_free(void *data)
{
    struct frame_pair *table = data;

    HASH_FREE(table, free);
}

void rule_cache_find_tail_calls(struct address_space *space, struct cached_rules *cached,
                                const struct cached_rules *caller)
{
    struct frame_pair *table = space->parts[PART_TAIL_CALLS].data, *pair;
    const struct cached_rules *key[] = {cached, caller};
    const unsigned hash = hash_of(cached->key.pc ^ caller->key.pc << 16);

    HASH_FIND_BYHASHVALUE(hh, table, key, sizeof key, hash, pair);
    if (!pair) {
        pair = NEW(struct frame_pair);
        memcpy(pair->frames, key, sizeof key);
        if (!cached->is_signal_frame && !caller->is_signal_frame)
            tail_calls_between(space, caller->key.pc,
                               cached->key.pc - cached->key.is_return_address, &pair->tail_calls);
        HASH_ADD_BYHASHVALUE(hh, table, frames, sizeof key, hash, pair);
        space->parts[PART_TAIL_CALLS] = (struct cached_part){table, frame_pairs_free};
    }
    cached->tail_caller = caller;
    cached->tail_calls = &pair->tail_calls;
}

bool unwind_cfa_rule(struct address_space *space, uint64_t pc, bool is_return_address,
                     int *base_register, int64_t *offset)
{
    const struct rule *cfa =
        &rule_cache_find(space, &(struct rule_key){pc, .is_return_address = is_return_address})
             ->cfa;

    *base_register = (int)cfa->base;
    *offset = cfa->offset;
    return cfa->kind == RULE_VALUE && cfa->base >= 0 && cfa->base < BASE_CFA;
}

bool address_space_instruction_boundary(struct address_space *space, uint64_t pc, uint64_t *start)
{
    struct loaded_module loaded;
    struct symbol symbol;
    struct row row;

    if (address_space_module_at(space, pc, &loaded) &&
        cfi_row(space->arch, loaded.module, pc - loaded.bias, &row, start)) {
        *start += loaded.bias;
        return true;
    }
    if (!symbols_at(space, pc, &symbol) || !symbol.is_function)
        return false;
    *start = symbol.address;
    return true;
}
