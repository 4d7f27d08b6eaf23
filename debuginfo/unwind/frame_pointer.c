/* Unwinds code that has no unwind tables. In a leaf function, a prologue, an epilogue or a function
 * that keeps no frame pointer, the register still points to an outer frame. Following it would
 * silently skip a caller. So the code is first executed symbolically, along a path from the
 * function's entry to the pc, or else from the pc to a return. */
#include "debuginfo/unwind/frame_pointer.h"

#include <string.h>

#include "arch/decoder.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/unwind/code_patterns.h"
#include "debuginfo/unwind/symbolic.h"

enum { MAX_INSTRUCTIONS = 1 << 15, MAX_PATHS = 1 << 10, SEEN_BITS = 1 << 18 };

struct path {
    uint64_t address;
    struct symbolic_state state;
};

struct search {
    const struct arch *arch;
    struct decoder *decoder;
    struct memory code;
    uint64_t pc;
    bool is_return_address;
    struct symbol function; /* its size is 0 if the function is unknown */
    bool is_stub, from_entry;

    UT_array *branches, *after_calls; /* paths yet to follow */
    uint8_t *seen;
    size_t budget;
    struct row body; /* the row at some call in the function, if it keeps a frame pointer */
};

/* Whether the frame pointer points to this function's own frame record. */
static bool has_record(const struct arch *arch, const struct symbolic_state *state,
                       struct symbolic_value cfa)
{
    const struct frame_chain *chain = &arch->frame_chain;
    const struct symbolic_value fp = state->registers[arch->fp];

    return chain->kind != CHAIN_NONE &&
           (symbolic_value_equal(symbolic_load(state, symbolic_value_plus(fp, chain->caller_fp)),
                                 symbolic_value_of(arch->fp)) ||
            (chain->kind == CHAIN_FIXED &&
             symbolic_value_equal(symbolic_value_plus(fp, chain->cfa), cfa)));
}

/* Finds where the value that register `index` had at the entry is now. A stack slot that has
 * already been popped is the last choice. */
static struct rule find_first_value(const struct arch *arch, const struct symbolic_state *state,
                                    struct symbolic_value cfa, int index)
{
    struct rule rule = {.kind = RULE_UNDEFINED};
    int64_t offset, height;

    for (size_t i = state->slot_count; i-- > 0;) {
        if (!symbolic_value_equal(state->slots[i].content, symbolic_value_of(index)) ||
            !symbolic_value_distance(state->slots[i].address, cfa, &offset))
            continue;
        rule = rule_of(RULE_SAVED, BASE_CFA, offset);
        if (!symbolic_value_distance(state->slots[i].address, state->registers[arch->sp],
                                     &height) ||
            height >= 0)
            return rule;
    }
    if (symbolic_value_equal(state->registers[index], symbolic_value_of(index)))
        return rule_of(RULE_VALUE, index, 0);
    for (int i = 0; i < arch->register_count && rule.kind == RULE_UNDEFINED; i++)
        if (symbolic_value_equal(state->registers[i], symbolic_value_of(index)))
            rule = rule_of(RULE_VALUE, i, 0);
    return rule;
}

static struct symbolic_value cfa_at_entry(const struct arch *arch)
{
    return symbolic_value_plus(symbolic_value_of(arch->sp), arch->link < 0 ? arch->word_size : 0);
}

static bool row_from_entry(const struct arch *arch, const struct symbolic_state *state,
                           struct row *row)
{
    const struct symbolic_value cfa = cfa_at_entry(arch);
    int base = has_record(arch, state, cfa) ? arch->fp : arch->sp;
    int64_t offset;

    *row = (struct row){0};
    if (state->registers[base].origin == ORIGIN_UNKNOWN)
        base = arch->fp;
    if (arch->frame_chain.kind == CHAIN_BACK && has_record(arch, state, cfa))
        row->cfa = rule_of(RULE_SAVED, arch->sp, arch->frame_chain.caller_fp);
    else if (symbolic_value_distance(cfa, state->registers[base], &offset))
        row->cfa = rule_of(RULE_VALUE, base, offset);
    else
        return false;
    for (int i = 0; i < arch->register_count; i++)
        if (arch->registers[i].preserved && i != arch->sp)
            row->registers[i] = find_first_value(arch, state, cfa, i);
    row->return_address = arch->link < 0 ? rule_of(RULE_SAVED, BASE_CFA, -arch->word_size)
                                         : find_first_value(arch, state, cfa, arch->link);
    return row->return_address.kind != RULE_UNDEFINED;
}

static struct rule rule_for(struct symbolic_value value, struct symbolic_value cfa)
{
    int64_t offset;

    if (value.origin == ORIGIN_UNKNOWN || value.origin == ORIGIN_CONSTANT ||
        (value.loads && value.offsets[value.loads]))
        return (struct rule){.kind = RULE_UNDEFINED};
    if (value.loads < SYMBOLIC_MAX_LOADS)
        return rule_of(value.loads ? RULE_SAVED : RULE_VALUE, value.origin, value.offsets[0]);
    value.loads--;
    return symbolic_value_distance(value, cfa, &offset) ? rule_of(RULE_SAVED, BASE_CFA, offset)
                                                        : (struct rule){.kind = RULE_UNDEFINED};
}

/* The value of a register at the end of the path. If the path saves it and later loads it, it
 * counts as restored, even if the load used another base register. */
static struct symbolic_value final_value(const struct symbolic_state *state, int index)
{
    for (size_t i = 0; i < state->slot_count && state->registers[index].loads; i++)
        if (symbolic_value_equal(state->slots[i].content, symbolic_value_of(index)))
            return symbolic_value_of(index);
    return state->registers[index];
}

/* Computes the row from a path that has reached a return or a tail call. */
static bool row_from_exit(const struct arch *arch, const struct symbolic_state *state,
                          const struct insn *exit, struct row *row)
{
    /* Alpha's division routines return through another register, and preserve the link register. */
    const int link = exit->flow == FLOW_RETURN && exit->target_register >= 0 ? exit->target_register
                                                                             : arch->link;
    const struct symbolic_value sp = state->registers[arch->sp];
    const struct symbolic_value cfa = symbolic_value_plus(sp, arch->link < 0 ? arch->word_size : 0);
    int64_t rise;

    /* Reject two misleading exits. If nothing was popped since a call, that call never returns and
     * this is unrelated code after it. A lazy PLT stub jumps away with more on the stack than it
     * started with. */
    if (symbolic_value_equal(sp, state->sp_at_call) ||
        (symbolic_value_distance(sp, symbolic_value_of(arch->sp), &rise) && rise < 0))
        return false;
    *row = (struct row){
        .cfa = rule_for(cfa, cfa),
        .return_address =
            rule_for(link < 0 ? symbolic_load(state, sp) : final_value(state, link), cfa),
    };
    for (int i = 0; i < arch->register_count; i++)
        if ((arch->registers[i].preserved && i != arch->sp) || (i == arch->link && i != link))
            row->registers[i] =
                rule_for(i == arch->fp ? state->registers[i] : final_value(state, i), cfa);
    return row->cfa.kind != RULE_UNDEFINED && row->return_address.kind != RULE_UNDEFINED;
}

static bool is_exit(const struct search *search, const struct insn *insn)
{
    const struct memory_operand *slot = &insn->operands[0];

    /* RISC-V's PLT stubs leave by a call that links another register, which the dynamic linker
     * uses. */
    if (search->is_stub && insn->flow == FLOW_CALL && !insn->direct)
        return true;
    /* An indirect jump through a fixed address is a tail call. */
    return insn->flow == FLOW_RETURN ||
           (insn->flow == FLOW_JUMP && !insn->direct &&
            (search->is_stub || (insn->operand_count && slot->base < 0 && slot->index < 0)));
}

static bool is_first_visit(struct search *search, uint64_t address)
{
    const bool is_first = isclr(search->seen, address % SEEN_BITS);

    setbit(search->seen, address % SEEN_BITS);
    return is_first;
}

static void postpone(UT_array *paths, const struct path *path, uint64_t address)
{
    if (utarray_len(paths) < MAX_PATHS)
        ((struct path *)array_push(paths, path))->address = address;
}

static void note_body(struct search *search, const struct symbolic_state *state)
{
    const struct arch *arch = search->arch;
    struct row row;

    if (search->from_entry && !search->body.cfa.kind &&
        has_record(arch, state, cfa_at_entry(arch)) && row_from_entry(arch, state, &row) &&
        row.return_address.kind == RULE_SAVED)
        search->body = row;
}

/* Advances the path by one instruction. False if the path ends there, or is queued for later. */
static bool advance(struct search *search, struct path *path, const struct insn *insn)
{
    const uint64_t next = insn->address + insn->length;
    const bool runs_off = next == search->function.address + search->function.size;

    if (insn->flow == FLOW_BRANCH && insn->direct)
        postpone(search->branches, path, insn->target);
    if (insn->flow == FLOW_CALL || (insn->flow == FLOW_JUMP && !insn->direct))
        note_body(search, &path->state);
    if (insn->flow == FLOW_CALL && !runs_off)
        postpone(search->after_calls, path, next);
    path->address = insn->flow == FLOW_JUMP ? insn->target : next;
    if (insn->flow == FLOW_JUMP)
        return insn->direct;
    return !runs_off && insn->flow != FLOW_CALL && insn->flow != FLOW_RETURN &&
           insn->flow != FLOW_TRAP;
}

static bool follow(struct search *search, struct path *path, struct row *row)
{
    const struct arch *arch = search->arch;
    struct insn insn;

    for (; search->budget && is_first_visit(search, path->address); search->budget--) {
        if (search->from_entry && !search->is_return_address && path->address == search->pc)
            return row_from_entry(arch, &path->state, row);
        if ((search->from_entry &&
             path->address - search->function.address >= search->function.size) ||
            !decoder_read(search->decoder, &search->code, path->address, &insn, NULL))
            break;
        if (!search->from_entry && is_exit(search, &insn))
            return row_from_exit(arch, &path->state, &insn, row);
        symbolic_run(&path->state, arch, &insn);
        if (search->from_entry && search->is_return_address && insn.flow == FLOW_CALL &&
            insn.address + insn.length == search->pc)
            return row_from_entry(arch, &path->state, row);
        if (!advance(search, path, &insn))
            break;
    }
    return false;
}

/* Searches the paths from the entry or from the pc. A call may never return, and the code after it
 * then belongs to something else. So the paths with the fewest calls are tried first. */
static bool explore(struct search *search, bool from_entry, struct row *row)
{
    AUTO(array_free) UT_array *branches = ARRAY_NEW(struct path);
    AUTO(array_free) UT_array *after_calls = ARRAY_NEW(struct path);
    AUTO_FREE uint8_t *seen = xcalloc(SEEN_BITS / NBBY, 1);
    struct path path = {.address = from_entry ? search->function.address : search->pc};

    search->branches = branches;
    search->after_calls = after_calls;
    search->seen = seen;
    search->budget = MAX_INSTRUCTIONS;
    search->from_entry = from_entry;
    symbolic_begin(&path.state);
    if (!from_entry && search->is_return_address)
        symbolic_call(&path.state, search->arch);
    while (!follow(search, &path, row)) {
        if (!utarray_len(branches)) {
            utarray_concat(branches, after_calls);
            utarray_clear(after_calls);
        }
        const struct path *next = utarray_back(branches);
        if (!next)
            return false;
        path = *next;
        utarray_pop_back(branches);
    }
    return true;
}

static bool row_from_chain(const struct arch *arch, struct row *row)
{
    const struct frame_chain *chain = &arch->frame_chain;

    row_begin_partial(arch, row);
    if (chain->kind == CHAIN_BACK) {
        row->cfa = rule_of(RULE_SAVED, arch->fp, chain->caller_fp);
        row->return_address = rule_of(RULE_SAVED, BASE_CFA, chain->return_address);
    } else {
        row->cfa = rule_of(RULE_VALUE, arch->fp, chain->cfa);
        row->return_address = rule_of(RULE_SAVED, arch->fp, chain->return_address);
        row->registers[arch->fp] = rule_of(RULE_SAVED, arch->fp, chain->caller_fp);
    }
    return chain->kind != CHAIN_NONE;
}

/* Whether the symbol starts at a function's entry. A cold part, an assembly label or a JIT
 * compiler's block may not. */
static bool starts_at_entry(const struct symbol *function)
{
    return function->module && function->is_function && function->size && !function->is_fragment;
}

bool frame_pointer_row(struct address_space *space, uint64_t pc, bool is_return_address,
                       struct row *row)
{
    const struct arch *arch = space->arch;
    const struct region *region = address_space_region_at(space, pc - is_return_address);
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch);
    struct search search = {.arch = arch,
                            .decoder = decoder,
                            .code = code_pattern_code(space),
                            .pc = pc,
                            .is_return_address = is_return_address};

    if (!region) { /* it may have just called through a bad pointer */
        struct symbolic_state entry;

        symbolic_begin(&entry);
        return !is_return_address && !memory_read(&space->memory, pc, &(uint8_t){0}, 1) &&
               row_from_entry(arch, &entry, row);
    }
    if (!symbols_at(space, pc - is_return_address, &search.function))
        search.function = (struct symbol){0};
    search.is_stub = region_has_file(region) &&
                     image_is_stub(region->loaded.module->image, pc - region->loaded.bias);
    /* Without a convention for frames, only a return instruction shows which register holds the
     * return address. */
    if (arch->frame_chain.kind == CHAIN_NONE && !is_return_address && explore(&search, false, row))
        return true;
    if (starts_at_entry(&search.function) && explore(&search, true, row))
        return true;
    /* The pc is behind a jump table, which no path follows. */
    if (is_return_address && search.body.cfa.kind) {
        *row = search.body;
        return true;
    }
    const bool is_past_end =
        is_return_address && pc == search.function.address + search.function.size;
    if (!is_past_end && explore(&search, false, row))
        return true;
    /* As a last resort, follow the frame pointer where it is sure to be kept: the ABI may require
     * that, and JIT compilers do it for profilers. */
    return is_return_address &&
           (!region_has_file(region) || arch->frame_chain.kind == CHAIN_BACK) &&
           row_from_chain(arch, row);
}
