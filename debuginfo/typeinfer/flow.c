/* The data-flow analysis of one function. It propagates states along the control-flow graph until
 * they reach a fixed point, and then names each access.
 *
 * Jump tables are not read. Code that no direct edge reaches is assumed to follow any of the
 * function's indirect jumps. If there are none, it is a landing pad for exceptions, and its state
 * comes from the CFI. */
#include "debuginfo/typeinfer/flow.h"

#include "debuginfo/typeinfer/type_layout.h"
#include "debuginfo/unwind/cfi.h"

/* Values only ever get less precise, but a stride can take many rounds to settle. After the first
 * number of visits to a block, whatever still changes there becomes unknown. */
enum { PRECISE_VISITS = 50, MAX_VISITS = 200 };

struct block {
    struct state *before;
    unsigned visits;
    bool needs_visit, has_no_edge;
};

struct flow {
    const struct function *function;
    struct block *blocks;   /* indexed by the instruction that starts them */
    struct state *dispatch; /* the join of the states at all indirect jumps, or NULL */
    /* If some indirect jump has a stack frame, those without one are tail calls. */
    bool dispatch_has_frame;
    bool dispatch_changed, needs_visit;
    struct state state;
};

static void reach(struct flow *flow, int step, const struct state *state)
{
    struct block *block = &flow->blocks[step];

    if (!block->before)
        block->before = state_copy(state);
    else if (block->visits >= MAX_VISITS || !state_join(flow->function, step, &block->before, state,
                                                        block->visits >= PRECISE_VISITS))
        return;
    flow->needs_visit = block->needs_visit = true;
}

/* Prepares the state at the start of a case of a jump table. Between the cases of an interpreter's
 * loop, only the function's outermost variables are live, so their registers get their types
 * back. */
static void begin_case(struct flow *flow)
{
    const struct function *function = flow->function;
    const struct type *types[ARCH_MAX_REGISTERS] = {0};

    state_assign(&flow->state, flow->dispatch);

    ARRAY_FOREACH (const struct variable_location, location, function->locations)
        if (location->kind == LOCATION_HOME && location->type->kind == TYPE_POINTER &&
            function->arch->registers[location->base].preserved)
            types[location->base] =
                type_layout_same(types[location->base] ?: location->type, location->type)
                    ? location->type
                    : &type_unknown;
    for (int i = 0; i < function->arch->register_count; i++)
        if (types[i] && types[i]->kind == TYPE_POINTER &&
            !abstract_is_address(&flow->state.registers[i]))
            state_declare(function, &flow->state, function->steps->insn.address,
                          &flow->state.registers[i], types[i]);
}

static void reach_dispatch(struct flow *flow, int step)
{
    const struct arch *arch = flow->function->arch;
    const struct abstract_value *sp = &flow->state.registers[arch->sp];
    const bool has_frame = sp->frame || sp->offset < -(int64_t)arch->word_size;

    if (!flow->dispatch || has_frame > flow->dispatch_has_frame) {
        free(flow->dispatch);
        flow->dispatch = state_copy(&flow->state);
        flow->dispatch_has_frame = has_frame;
        flow->dispatch_changed = true;
    } else if (has_frame == flow->dispatch_has_frame) {
        flow->dispatch_changed |=
            state_join(flow->function, step, &flow->dispatch, &flow->state, false);
    }
}

static void run_block(struct flow *flow, int first, struct record *record)
{
    const struct function *function = flow->function;

    state_assign(&flow->state, flow->blocks[first].before);
    for (int at = first;; at++) {
        const struct step *step = &function->steps[at];

        transfer_enter(function, at, at == first, &flow->state);
        transfer_run(function, at, &flow->state, record);
        if (step->target != NO_STEP)
            reach(flow, step->target, &flow->state);
        if (step->insn.flow == FLOW_JUMP && !step->insn.direct)
            reach_dispatch(flow, at);
        if (!step->falls_through)
            return;
        if (step[1].is_target || flow->blocks[at + 1].before) {
            reach(flow, at + 1, &flow->state);
            return;
        }
    }
}

/* Visits blocks in address order, which mostly follows the control flow, until nothing changes. */
static void run_to_fixed_point(struct flow *flow)
{
    while (TAKE_AS(flow->needs_visit, false)) {
        for (int at = 0; at < flow->function->step_count; at++) {
            if (TAKE_AS(flow->blocks[at].needs_visit, false)) {
                flow->blocks[at].visits++;
                run_block(flow, at, NULL);
            }
        }
    }
}

static bool is_padding(const struct insn *insn)
{
    const struct register_sum *sum = insn->sums;
    const bool moves_to_itself = insn->sum_count == 1 && sum->destination == sum->base &&
                                 sum->index == REGISTER_NONE && !sum->displacement;

    return (insn->flow == FLOW_NEXT || insn->flow == FLOW_TRAP) && !insn->operand_count &&
           (!insn->writes || moves_to_itself);
}

static void find_blocks_without_edge(struct flow *flow)
{
    const struct step *steps = flow->function->steps;
    bool is_reached = false;

    for (int at = 0; at < flow->function->step_count; at++) {
        is_reached |= steps[at].is_target;
        if (!is_reached && !is_padding(&steps[at].insn))
            is_reached = flow->blocks[at].has_no_edge = true;
        is_reached &= steps[at].falls_through;
    }
}

static void begin_at(struct flow *flow, int step)
{
    state_begin(flow->function, step, &flow->state);
    reach(flow, step, &flow->state);
}

static void reach_cases(struct flow *flow)
{
    begin_case(flow);
    for (int at = 0; at < flow->function->step_count; at++)
        if (flow->blocks[at].has_no_edge)
            reach(flow, at, &flow->state);
}

static void follow_indirect_jumps(struct flow *flow)
{
    for (int round = 0; round < MAX_VISITS && TAKE_AS(flow->dispatch_changed, false); round++) {
        reach_cases(flow);
        run_to_fixed_point(flow);
    }
}

static void find_states(struct flow *flow)
{
    const struct function *function = flow->function;

    find_blocks_without_edge(flow);
    if (function->entry != NO_STEP)
        begin_at(flow, function->entry);
    run_to_fixed_point(flow);
    follow_indirect_jumps(flow);
    /* First start at the landing pads, and then at loops that only an indirect jump enters. */
    for (int pass = 0; pass < 2; pass++) {
        for (int at = 0; at < function->step_count; at++)
            if (!flow->blocks[at].before &&
                (pass ? function->steps[at].is_target : flow->blocks[at].has_no_edge))
                begin_at(flow, at);
        run_to_fixed_point(flow);
    }
}

static void analyse_once(struct function *function, UT_array *sites)
{
    AUTO_FREE struct block *blocks = xcalloc(function->step_count + 1, sizeof(*blocks));
    AUTO_FREE struct flow *flow = NEW(struct flow);
    struct record record = {.sites = sites};

    flow->function = function;
    flow->blocks = blocks;
    function->fixed = statics_fixed_registers(function->statics, flow->state.registers);
    webs_free(TAKE_AS(function->webs, webs_new(2 * function->step_count)));
    find_states(flow);

    webs_open(function->webs);
    if (flow->dispatch)
        reach_cases(flow);
    for (int at = 0; at < function->step_count; at++) {
        if (blocks[at].before) {
            spill_types_begin_block(&record.spill_types);
            run_block(flow, at, &record);
        }
    }
    webs_close(function->webs);
    for (int at = 0; at < function->step_count; at++)
        free(blocks[at].before);
    free(flow->dispatch);
}

/* Names the accesses to spill slots. Returns whether a second analysis would name more: some slot
 * has turned out to hold a pointer, and some access had no name for lack of one. */
static bool name_spills(struct function *function, UT_array *sites)
{
    bool found_pointer = false, lacks_pointer = false;

    ARRAY_FOREACH (struct operand_result, site, sites) {
        struct step *step = &function->steps[site->step];

        lacks_pointer |=
            site->access.reason >= REASON_UNDESCRIBED && site->access.reason <= REASON_COMPUTED;
        if (site->access.reason == REASON_TEMPORARY &&
            naming_spill(webs_type(function->webs, site->web), &site->access) &&
            site->access.type->kind == TYPE_POINTER &&
            step->insn.operands[0].loaded[0] != REGISTER_NONE) {
            step->result = site->access.type;
            found_pointer = true;
        }
        if (step->falls_through && step->insn.flow == FLOW_NEXT && !step[1].is_target)
            site->next = step[1].insn.address;
    }
    return found_pointer && lacks_pointer;
}

/* Marks the saves of floating-point and vector registers. The analysis does not track those, but
 * the CFI says where they are saved. x86 has no such callee-saved registers; it is the architecture
 * without a link register. */
static void find_fp_saves(const struct function *function, UT_array *sites)
{
    uint64_t saves = 0, start;
    struct row row;

    for (int pass = 0; pass < 2; pass++) {
        ARRAY_FOREACH (struct operand_result, site, sites) {
            const struct memory_operand *operand =
                &function->steps[site->step].insn.operands[site->operand];
            const uint64_t bit = row_save_bit(site->frame_offset);

            if (site->access.reason != REASON_TEMPORARY || !bit ||
                operand->loaded[0] != REGISTER_NONE || operand->stored[0] != REGISTER_NONE)
                continue;
            if (pass && (saves & bit))
                site->access.reason = REASON_SAVE;
            else if (!pass && !(saves & bit) && operand->reads &&
                     cfi_row(function->arch, function->module, site->pc, &row, &start))
                saves |= row.other_saves;
        }
    }
}

void flow_analyse(struct function *function, UT_array *sites)
{
    analyse_once(function, sites);
    if (name_spills(function, sites)) {
        utarray_clear(sites);
        analyse_once(function, sites);
        name_spills(function, sites);
    }
    if (function->arch->link != REGISTER_NONE)
        find_fp_saves(function, sites);
}
