/* The transfer function of the analysis: runs one instruction on abstract values. */
#include "debuginfo/typeinfer/transfer.h"

#include "arch/insn_builder.h"

struct store {
    struct abstract_value address, value;
    uint32_t size;
    int web;
    bool is_kept;
};

/* The effects of one instruction. All are computed from the state before it, and only then applied:
 * `ldp x0, x1, [x0]` loads both registers through the old x0. */
struct results {
    uint64_t known;
    struct abstract_value values[ARCH_MAX_REGISTERS];
    struct abstract_value read; /* what the first memory operand reads */
    struct store stores[2 * INSN_MAX_OPERANDS];
    size_t store_count;
};

static void set_result(struct results *results, int index, struct abstract_value value)
{
    if (index == REGISTER_NONE)
        return;
    results->known |= REGISTER_BIT(index);
    results->values[index] = value;
}

void transfer_enter(const struct function *function, int step, bool starts_block,
                    struct state *state)
{
    const struct step *at = &function->steps[step];
    const uint64_t pc = at->insn.address;
    /* gcc treats the two instructions of a pc-relative address as one, so DWARF leaves the
     * register's old variable in it until the second. */
    const uint64_t stale = starts_block || at[-1].insn.flow == FLOW_CALL      ? UINT64_MAX
                           : at[-1].insn.is_relative && at[-1].insn.sum_count ? 0
                                                                              : at[-1].insn.writes;

    if (starts_block || at[-1].insn.flow == FLOW_CALL)
        state->known_vectors = 0;
    for (uint32_t live = at->locations; live < at[1].locations; live++) {
        const struct variable_location *location = function_location(function, live);

        if (location->start == pc || (stale & REGISTER_BIT(location->base)))
            state_apply_location(function, state, pc, location, &state->registers[location->base]);
    }
}

static void add_store(const struct function *function, const struct named_access *named,
                      const struct abstract_value *stored, uint32_t size, struct results *results)
{
    const struct type *type = named->content.type;
    struct abstract_value altered = abstract_unknown(REASON_LOADED);

    /* An integer that is modified in place stays an integer. */
    altered.type = type && type_is_integer(type) ? type : NULL;
    results->stores[results->store_count++] =
        (struct store){named->address, stored ? *stored : altered, size, named->web,
                       .is_kept = !named->has_fixed_place && size <= function->arch->word_size};
}

static void run_operand(const struct function *function, int step, int index,
                        const struct state *state, struct results *results, struct record *record)
{
    const struct insn *insn = &function->steps[step].insn;
    const struct memory_operand *operand = &insn->operands[index];
    const bool is_pair = operand->loaded[1] != REGISTER_NONE || operand->stored[1] != REGISTER_NONE;
    const uint32_t size = is_pair ? operand->size / 2 : operand->size;
    /* An x86 push copies from memory to memory. */
    const bool copies = index && !operand->stepped;
    struct operand_result site = {insn->address, 0, step, index, NO_WEB, 0, {0}};

    for (int half = 0; half <= is_pair; half++) {
        const int8_t source = operand->stored[half];
        const struct abstract_value *stored = source != REGISTER_NONE ? &state->registers[source]
                                              : copies                ? &results->read
                                                                      : NULL;
        const struct named_access named =
            naming_find(function, step, state, operand, half * size, size, stored);

        set_result(results, operand->loaded[half], named.content);
        if (!half && !index)
            results->read = named.content;
        if (operand->writes)
            add_store(function, &named, stored, size, results);
        if (record)
            spill_types_access(&record->spill_types, function, step, operand, half, &named);
        if (!half) {
            site.access = named.access;
            site.web = named.web;
            if (named.address.kind == ABSTRACT_STACK && !named.address.frame &&
                !named.address.stride)
                site.frame_offset = named.address.offset;
        } else if (site.access.type == named.access.type &&
                   site.access.offset + size == named.access.offset) {
            site.access.size += size;
        }
    }
    if (record)
        array_push(record->sites, &site);
}

/* If all inputs are integers or constants, returns the integer type of the result. Otherwise
 * NULL. */
static const struct type *integer_result(const struct insn *insn, const struct state *state,
                                         const struct results *results)
{
    const struct type *type = insn->operand_count ? results->read.type : NULL;

    if (insn->operand_count && !(type && type_is_integer(type)))
        return NULL;
    for (uint64_t read = insn->reads; read && !insn->operand_count; read &= read - 1) {
        const struct abstract_value *value = &state->registers[__builtin_ctzll(read)];

        if (value->type && type_is_integer(value->type))
            type = type && type->size >= value->type->size ? type : value->type;
        else if (!abstract_is_constant(value))
            return NULL;
    }
    return type;
}

static void run_lanes(const struct function *function, int step, struct state *state,
                      struct results *results)
{
    const struct insn *insn = &function->steps[step].insn;
    const struct lane_move *move = &insn->lanes;
    const bool has_source = state->known_vectors & 1U << move->from;

    state->known_vectors &= ~move->overwritten;
    if (move->kind == LANES_EXTRACT && has_source) {
        set_result(results, move->to, state->lanes[move->from][move->lane]);
    } else if (move->kind == LANES_SHUFFLE && has_source) {
        state->lanes[move->to][0] = state->lanes[move->from][move->lane];
        state->lanes[move->to][1] = abstract_unknown(REASON_COMPUTED);
        state->known_vectors |= move->overwritten;
    } else if (move->kind == LANES_LOAD) {
        for (int lane = 0; lane < 2; lane++)
            state->lanes[move->to][lane] =
                naming_find(function, step, state, insn->operands, 8 * lane, 8, NULL).content;
        state->known_vectors |= move->overwritten;
    }
}

static struct abstract_value multiply(struct abstract_value a, struct abstract_value b)
{
    if (abstract_is_constant(&a))
        return abstract_scale(b, a.offset);
    return abstract_is_constant(&b) ? abstract_scale(a, b.offset)
                                    : abstract_unknown(REASON_COMPUTED);
}

static struct abstract_value insert(struct abstract_value value, uint64_t bits, unsigned position)
{
    if (!abstract_is_constant(&value))
        return abstract_unknown(REASON_COMPUTED);
    return abstract_constant((value.offset & ~((uint64_t)UINT16_MAX << position)) |
                             bits << position);
}

static struct abstract_value run_operation(const struct function *function, const struct insn *insn,
                                           const struct state *state, const struct results *results)
{
    const struct register_operation *operation = &insn->operation;
    struct abstract_value inputs[] = {abstract_constant(0),
                                      insn->operand_count ? results->read
                                                          : abstract_constant(operation->constant),
                                      abstract_constant(0)};

    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        if (operation->inputs[i] != REGISTER_NONE)
            inputs[i] = state->registers[operation->inputs[i]];
    switch (operation->kind) {
    case OPERATION_ADD:
        return abstract_add(inputs[0], inputs[1]);
    case OPERATION_SUBTRACT:
        return abstract_subtract(inputs[0], inputs[1]);
    case OPERATION_INSERT:
        return insert(inputs[0], operation->constant & UINT16_MAX, operation->constant >> 16);
    case OPERATION_MULTIPLY:
        return abstract_add(inputs[2], multiply(inputs[0], inputs[1]));
    default:
        return state_either(function, state, insn->address, inputs[0], inputs[1]);
    }
}

static const struct type *call_result(const struct step *step, const struct state *state,
                                      const struct results *results)
{
    const struct insn *insn = &step->insn;
    const struct abstract_value *callee = insn->target_register != REGISTER_NONE
                                              ? &state->registers[insn->target_register]
                                              : &results->read;

    if (step->result)
        return step->result;
    if (insn->direct || callee->kind != ABSTRACT_POINTER || callee->target->kind != TYPE_FUNCTION)
        return NULL;
    return type_target(callee->target);
}

static void run_call(const struct function *function, const struct step *step, struct state *state,
                     const struct results *results)
{
    const struct arch *arch = function->arch;
    const struct type *type = call_result(step, state, results);
    struct abstract_value result = abstract_unknown(REASON_CALL);

    /* The function of a TLS descriptor preserves every other register. */
    if (statics_thread_call(function->statics, &state->registers[arch->result], true, &result)) {
        state->registers[arch->result] = result;
        return;
    }
    const bool is_thread_local =
        arch->arguments[0] != REGISTER_NONE &&
        statics_thread_call(function->statics, &state->registers[arch->arguments[0]], false,
                            &result);
    if (!is_thread_local && type && type->size && type->size <= arch->word_size &&
        type->kind != TYPE_STRUCT && type->kind != TYPE_FLOAT)
        state_declare(function, state, step->insn.address, &result, type);

    for (const int8_t *argument = arch->arguments; *argument != REGISTER_NONE; argument++)
        if (state_slot(state, &state->registers[*argument]) &&
            state_slot(state, &state->registers[*argument])->value.kind != ABSTRACT_ENTRY)
            state_store(state, &state->registers[*argument], 1, NULL, NO_WEB);
    for (int i = 0; i < arch->register_count; i++)
        if (!arch->registers[i].preserved && !(function->fixed & REGISTER_BIT(i)))
            state->registers[i] = (struct abstract_value){.kind = ABSTRACT_UNSET};
    state->registers[arch->result] = result;
}

void transfer_run(const struct function *function, int step, struct state *state,
                  struct record *record)
{
    const struct arch *arch = function->arch;
    const struct insn *insn = &function->steps[step].insn;
    struct results results;

    if (record)
        spill_types_step(&record->spill_types, function, step, state);
    results.known = results.store_count = 0;
    results.read = abstract_unknown(REASON_LOADED);
    for (int i = 0; i < insn->operand_count; i++)
        run_operand(function, step, i, state, &results, record);
    if (insn->flow == FLOW_CALL) {
        run_call(function, &function->steps[step], state, &results);
        return;
    }
    run_lanes(function, step, state, &results);
    for (size_t i = 0; i < insn->sum_count; i++)
        set_result(&results, insn->sums[i].destination,
                   naming_sum(function, insn, state->registers, &insn->sums[i]));
    if (insn->operation.kind != OPERATION_NONE)
        set_result(&results, insn->operation.destination,
                   run_operation(function, insn, state, &results));

    const struct type *integer = integer_result(insn, state, &results);
    for (const struct store *store = results.stores; store < results.stores + results.store_count;
         store++)
        state_store(state, &store->address, store->size, store->is_kept ? &store->value : NULL,
                    store->web);
    for (uint64_t written = insn->writes & ~function->fixed; written; written &= written - 1) {
        const int index = __builtin_ctzll(written);

        state->registers[index] = results.known & REGISTER_BIT(index)
                                      ? results.values[index]
                                      : abstract_unknown(REASON_COMPUTED);
        if (state->registers[index].kind == ABSTRACT_NUMBER && state->registers[index].stride &&
            !state->registers[index].type)
            state->registers[index].type = integer;
    }
    struct abstract_value *sp = &state->registers[arch->sp];
    if (sp->kind != ABSTRACT_STACK || sp->stride)
        *sp = (struct abstract_value){ABSTRACT_STACK, .frame = step % UINT16_MAX + 1};
}
