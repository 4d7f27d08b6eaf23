/* Infers the types of spilled values from how the code uses them. */
#include "debuginfo/typeinfer/spill_types.h"

void spill_types_begin_block(struct spill_types *spill_types)
{
    for (int i = 0; i < ARCH_MAX_REGISTERS; i++)
        spill_types->next[i] = NO_WEB;
}

static void note_register_type(const struct spill_types *spill_types,
                               const struct function *function, int index, const struct type *type)
{
    if (index != REGISTER_NONE)
        webs_note_access(function->webs, spill_types->webs[index], false, type);
}

static void note_argument_types(const struct spill_types *spill_types,
                                const struct function *function, Dwarf_Die callee,
                                const struct state *state)
{
    const struct arch *arch = function->arch;
    const struct type *types[ARCH_MAX_REGISTERS];
    const size_t count = variables_word_parameters(arch, name_index_of(function->module), &callee,
                                                   types, COUNT_OF(types));
    const int8_t *argument = arch->arguments;
    struct abstract_value place = state->registers[arch->sp];

    for (size_t i = 0; i < count; i++) {
        const struct slot *slot = state_slot(state, &place);

        if (*argument != REGISTER_NONE) {
            note_register_type(spill_types, function, *argument++, types[i]);
        } else if (arch->frame_chain.kind != CHAIN_BACK) {
            webs_note_access(function->webs, slot ? slot->web : NO_WEB, true, types[i]);
            place.offset += arch->word_size;
        }
    }
}

/* Notes which registers must hold integers: those that index a pointer, and those that are compared
 * or combined with an integer other than by adding. */
static void note_integer_uses(const struct spill_types *spill_types,
                              const struct function *function, const struct insn *insn,
                              const struct state *state)
{
    const struct type *word = type_integer(function->arch->word_size, true), *type = NULL;

    for (const struct memory_operand *operand = insn->operands;
         operand < insn->operands + insn->operand_count; operand++)
        if (operand->scale > 1 || operand->index_form != INDEX_WHOLE)
            note_register_type(spill_types, function, operand->index, word);
    for (const struct register_sum *sum = insn->sums; sum < insn->sums + insn->sum_count; sum++) {
        if (sum->scale > 1 || sum->index_form != INDEX_WHOLE ||
            (sum->base != REGISTER_NONE && abstract_is_address(&state->registers[sum->base])))
            note_register_type(spill_types, function, sum->index, word);
        if (sum->index != REGISTER_NONE && abstract_is_address(&state->registers[sum->index]))
            note_register_type(spill_types, function, sum->base, word);
    }
    if (insn->operand_count || insn->sum_count || insn->operation.kind == OPERATION_SUBTRACT)
        return;
    for (uint64_t read = insn->reads; read; read &= read - 1) {
        const struct abstract_value *value = &state->registers[__builtin_ctzll(read)];

        type = value->kind == ABSTRACT_NUMBER && value->type && type_is_integer(value->type)
                   ? value->type
                   : type;
    }
    for (uint64_t read = insn->reads; read; read &= read - 1)
        if (state->registers[__builtin_ctzll(read)].kind == ABSTRACT_NUMBER)
            note_register_type(spill_types, function, __builtin_ctzll(read), type);
}

void spill_types_step(struct spill_types *spill_types, const struct function *function, int step,
                      const struct state *state)
{
    const struct arch *arch = function->arch;
    const struct step *at = &function->steps[step];
    const struct insn *insn = &at->insn;

    memcpy(spill_types->webs, spill_types->next, sizeof(spill_types->webs));
    for (int i = 0; i < arch->register_count; i++) {
        if (spill_types->webs[i] != NO_WEB && !abstract_is_constant(&state->registers[i]))
            note_register_type(spill_types, function, i, state_variable_in(function, step, i));
        if ((insn->writes & REGISTER_BIT(i)) ||
            (insn->flow == FLOW_CALL && !arch->registers[i].preserved))
            spill_types->next[i] = NO_WEB;
    }
    if (at->callee.addr)
        note_argument_types(spill_types, function, at->callee, state);
    note_integer_uses(spill_types, function, insn, state);
    for (const struct register_sum *sum = insn->sums; sum < insn->sums + insn->sum_count; sum++)
        if (sum->base != REGISTER_NONE && sum->index == REGISTER_NONE && !sum->displacement)
            spill_types->next[sum->destination] = spill_types->webs[sum->base];
}

void spill_types_access(struct spill_types *spill_types, const struct function *function, int step,
                        const struct memory_operand *operand, int half,
                        const struct named_access *named)
{
    const struct typed_access *access = &named->access;
    const int loaded = operand->loaded[half], stored = operand->stored[half];
    const bool is_whole = access->type && access->type->size == access->size;

    webs_note_access(function->webs, named->web, operand->reads, is_whole ? access->type : NULL);
    if (loaded != REGISTER_NONE) {
        spill_types->next[loaded] = named->web;
        if (function->steps[step].falls_through && !is_whole)
            webs_note_access(function->webs, named->web, true,
                             state_variable_in(function, step + 1, loaded));
    } else if (stored != REGISTER_NONE && access->reason == REASON_TEMPORARY &&
               spill_types->webs[stored] != NO_WEB) {
        webs_unite(function->webs, spill_types->webs[stored], named->web);
    } else if (stored != REGISTER_NONE && access->reason == REASON_TEMPORARY) {
        spill_types->next[stored] = named->web;
    } else if (access->type) {
        note_register_type(spill_types, function, stored,
                           is_whole ? access->type : named->content.type);
    }
}
