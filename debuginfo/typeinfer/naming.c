/* Finds the type and the member that one memory access refers to. */
#include "debuginfo/typeinfer/naming.h"

#include "arch/insn_builder.h"

enum { LOOK_AHEAD = 32 };

struct query {
    const struct function *function;
    const struct step *step;
    const struct state *state;
    const struct memory_operand *operand;
    uint32_t skip, size;
    const struct abstract_value *stored;
};

static struct abstract_value abstract_of(const struct abstract_value *registers, int index)
{
    return index == REGISTER_NONE ? abstract_constant(0) : registers[index];
}

static struct abstract_value sum_of(const struct function *function, const struct insn *insn,
                                    struct abstract_value base, struct abstract_value index,
                                    const struct register_sum *sum)
{
    struct abstract_value result = abstract_constant(sum->displacement);

    if (sum->index_form != INDEX_WHOLE)
        index = sum->index_form == INDEX_U8 ? abstract_unknown(REASON_COMPUTED)
                                            : abstract_narrow(index);
    if (sum->index == REGISTER_NONE)
        index = base;
    else if (sum->index == sum->base)
        index = abstract_scale(index, sum->scale + 1);
    else if (sum->base == REGISTER_NONE)
        index = abstract_scale(index, sum->scale);
    else
        index = abstract_add(base, abstract_scale(index, sum->scale));

    if ((insn->is_relative && sum->base == REGISTER_NONE) ||
        (index.kind == ABSTRACT_NUMBER && statics_is_address(function->statics, sum->displacement)))
        result.kind = ABSTRACT_STATIC;
    result = abstract_add(index, result);
    return sum->narrow ? abstract_narrow(result) : result;
}

struct abstract_value naming_sum(const struct function *function, const struct insn *insn,
                                 const struct abstract_value *registers,
                                 const struct register_sum *sum)
{
    return sum_of(function, insn, abstract_of(registers, sum->base),
                  abstract_of(registers, sum->index), sum);
}

static struct abstract_value address_of(const struct query *query, struct abstract_value base,
                                        struct abstract_value index)
{
    const struct memory_operand *operand = query->operand;
    const struct register_sum sum = {REGISTER_NONE,
                                     operand->base,
                                     operand->index,
                                     operand->scale,
                                     operand->displacement + (uint64_t)query->skip,
                                     operand->index_form,
                                     false};
    struct abstract_value address = sum_of(query->function, &query->step->insn, base, index, &sum);

    if (operand->segment != REGISTER_NONE)
        address = abstract_add(query->state->registers[operand->segment], address);
    if (operand->scattered || operand->displacement_per_length)
        address = abstract_add(address, abstract_unknown(REASON_COMPUTED));
    return address;
}

static bool leave_unnamed(struct named_access *named, enum access_reason reason)
{
    named->access = (struct typed_access){.reason = reason, .size = named->access.size};
    return false;
}

/* Looks for a register that points to a fixed place in the same object. At a hit, its value tells
 * which element of the array was accessed. */
static void find_root(const struct query *query, const struct enclosing_variable *holder,
                      struct named_access *named)
{
    const struct abstract_value *address = &named->address;
    struct typed_access *access = &named->access;
    const int64_t start = address->offset - (uint64_t)holder->offset;

    /* A register is no use if the variable was found one element further on, or if the stride may
     * step from one whole object to another. */
    const bool is_neighbour =
        holder->is_next || (address->kind == ABSTRACT_POINTER && holder->type->size &&
                            address->stride % holder->type->size == 0);

    access->stride = address->stride;
    for (int i = 0; i < query->function->arch->register_count && !access->is_root_sure; i++) {
        const struct abstract_value value = query->state->registers[i];
        const bool is_used = i == query->operand->base || i == query->operand->index;

        if (value.kind == address->kind && value.target == address->target && !value.stride &&
            value.frame == address->frame && !holder->is_per_cpu && !is_neighbour &&
            (is_used || !access->has_root)) {
            access->has_root = true;
            access->is_root_sure = is_used;
            access->root = (int8_t)i;
            access->root_offset = value.offset - (uint64_t)start;
        }
    }
}

static bool name_inside(const struct query *query, const struct enclosing_variable *holder,
                        bool may_repeat, struct named_access *named)
{
    /* An unknown amount that is added to the address of a per-CPU variable is some CPU's offset,
     * and not an index. */
    const uint32_t stride =
        holder->is_per_cpu && named->address.stride == 1 && holder->type->kind != TYPE_ARRAY
            ? 0
            : named->address.stride;
    /* A vector whose length is set at run time may be as short as one element. */
    const uint32_t size = query->operand->inexact && query->size > 64 ? 1 : query->size;
    struct place place;

    if (!type_layout_find(holder->type, (struct extent){holder->offset, stride, size}, may_repeat,
                          &place, NULL))
        return leave_unnamed(named, stride && (uint64_t)holder->offset < holder->type->size
                                        ? REASON_INDEX
                                        : REASON_CAST);
    named->access = (struct typed_access){holder->type, holder->name, place.offset, size,
                                          .is_indexed = place.array_end};
    named->has_fixed_place = holder->has_fixed_place;
    if (place.array_end)
        find_root(query, holder, named);
    if (place.scalar)
        state_declare(query->function, query->state, query->step->insn.address, &named->content,
                      place.scalar);
    return true;
}

static bool name_variable(const struct query *query, uint64_t pc, struct named_access *named)
{
    const struct abstract_value *address = &named->address;
    const int64_t step = MAX(address->stride, query->size);
    struct enclosing_variable holder;

    leave_unnamed(named, address->kind == ABSTRACT_STACK    ? REASON_TEMPORARY
                         : address->kind == ABSTRACT_THREAD ? REASON_THREAD_BLOCK
                                                            : REASON_LITERAL);
    if (function_find_variable(query->function, query->state->registers, pc, address, &holder) &&
        name_inside(query, &holder, false, named))
        return true;
    /* The compiler folds the constant of a[i - 1] into the address, which then lies before the
     * array. So try one element further on. */
    const struct abstract_value next = abstract_moved(*address, step);
    return address->stride &&
           function_find_variable(query->function, query->state->registers, pc, &next, &holder) &&
           (holder.is_next = holder.offset < step) && name_inside(query, &holder, false, named);
}

bool naming_spill(const struct type *type, struct typed_access *access)
{
    const uint32_t size = access->size;

    if (type && type_is_integer(type) && type->size != size && size <= 8 &&
        __builtin_popcount(size) == 1)
        type = type_integer(size, type->is_signed);
    if (!type || type->size != size)
        return false;
    *access = (struct typed_access){type, .size = size};
    return true;
}

static bool is_save(const struct query *query, const struct abstract_value *value)
{
    const struct arch *arch = query->function->arch;
    const struct memory_operand *operand = query->operand;
    const int8_t data = operand->writes ? operand->stored[0] : operand->loaded[0];
    const bool is_at_top = (query->step->insn.writes & REGISTER_BIT(arch->sp)) ||
                           (operand->index == REGISTER_NONE && !operand->displacement);

    if (arch->frame_chain.kind == CHAIN_BACK && operand->base == arch->sp && is_at_top)
        return true;
    /* The global pointer is saved around calls. */
    return (data != REGISTER_NONE && data == arch->linkage->global_pointer) ||
           (value && value->kind == ABSTRACT_ENTRY);
}

/* Whether the store only saves a register that holds no variable. A variadic function starts by
 * saving all argument registers, and x86 code pushes an unused register to align the stack. */
static bool saves_argument(const struct query *query, const struct abstract_value *value)
{
    const struct function *function = query->function;

    if (!value)
        return function->is_variadic && !query->operand->reads && query->size >= 8 &&
               query->step->insn.address < function->first_call;
    return value->kind == ABSTRACT_UNSET ||
           (value->kind == ABSTRACT_NUMBER && value->reason == REASON_SAVE && value->stride == 1 &&
            !value->offset && !value->type);
}

static void note_web(const struct query *query, const struct slot *slot, struct named_access *named)
{
    const struct function *function = query->function;
    const int own = 2 * (int)(query->step - function->steps) + !!query->skip;

    named->web = !query->operand->reads ? own : slot ? slot->web : NO_WEB;
}

static bool name_stack(const struct query *query, struct named_access *named)
{
    const struct insn *insn = &query->step->insn;
    const struct slot *slot = state_slot(query->state, &named->address);
    const struct abstract_value *value =
        query->operand->reads ? (slot ? &slot->value : NULL) : query->stored;

    if (slot && query->size <= slot->size)
        named->content =
            query->size < query->function->arch->word_size && slot->value.kind != ABSTRACT_ENTRY
                ? abstract_narrow(slot->value)
                : slot->value;
    if (query->step->result && insn->flow == FLOW_NEXT && !query->skip &&
        !abstract_is_address(&named->content))
        state_declare(query->function, query->state, insn->address, &named->content,
                      query->step->result);
    if (value && value->kind == ABSTRACT_CANARY)
        return leave_unnamed(named, REASON_CANARY);
    if (is_save(query, value))
        return leave_unnamed(named, REASON_SAVE);
    note_web(query, slot, named);
    /* DWARF places a variable in a slot only after the store, so look past the instruction. */
    if (name_variable(query, insn->address + (query->operand->reads ? 0 : insn->length), named))
        return true;
    if (saves_argument(query, value))
        return leave_unnamed(named, REASON_SAVE);
    return value && naming_spill(state_type_of(query->function, query->state, insn->address, value),
                                 &named->access);
}

static bool name_address(const struct query *query, struct named_access *named)
{
    struct statics *statics = query->function->statics;
    const struct abstract_value *address = &named->address;
    const char *symbol;

    named->content = abstract_unknown(REASON_LOADED);
    if (statics_is_canary(statics, address)) {
        named->content = (struct abstract_value){.kind = ABSTRACT_CANARY};
        return leave_unnamed(named, REASON_CANARY);
    }
    if (address->kind == ABSTRACT_STATIC && !address->stride &&
        statics_table_entry(statics, address->offset, &named->content, &symbol)) {
        if (named->content.kind == ABSTRACT_CANARY)
            return leave_unnamed(named, REASON_CANARY);
        named->access = (struct typed_access){named->content.type, .size = query->size,
                                              .is_linkage = true, .variable = symbol};
        return true;
    }
    /* On architectures whose thread-locals lie below the thread pointer, the word at the thread
     * pointer is a copy of it. */
    if (address->kind == ABSTRACT_THREAD && !address->offset && query->function->arch->tls.is_below)
        named->content = *address;
    if (address->kind == ABSTRACT_STACK)
        return name_stack(query, named);
    if (address->kind == ABSTRACT_POINTER)
        return name_inside(query,
                           &(struct enclosing_variable){address->target, .offset = address->offset},
                           true, named);
    if (abstract_is_address(address))
        return name_variable(query, query->step->insn.address, named);
    return leave_unnamed(named, address->kind == ABSTRACT_NUMBER && address->reason != REASON_SAVE
                                    ? address->reason
                                : address->kind == ABSTRACT_UNSET ? REASON_CALL
                                                                  : REASON_UNDESCRIBED);
}

/* Tries to name the access by assuming that its pointer is one of the variables that DWARF has at
 * `step`. */
static bool try_variables_at(const struct query *query, const struct step *step,
                             uint64_t candidates, struct named_access *named)
{
    const struct memory_operand *operand = query->operand;
    const struct abstract_value *registers = query->state->registers;

    for (uint32_t live = step[1].locations; live-- > step->locations;) {
        const struct variable_location *location = function_location(query->function, live);
        const bool is_base = location->base == operand->base;
        struct abstract_value value = abstract_unknown(REASON_UNDESCRIBED);
        struct named_access other = *named;

        if (!(candidates & REGISTER_BIT(location->base)) ||
            (step != query->step && location->start != step->insn.address))
            continue;
        state_apply_location(query->function, query->state, step->insn.address, location, &value);
        if (location->kind == LOCATION_MEMORY && is_base && operand->index == REGISTER_NONE &&
            operand->displacement + query->skip == location->offset &&
            location->piece_size == query->size)
            value = abstract_pointer(location->type, location->piece_offset - location->offset);
        if (value.kind != ABSTRACT_POINTER)
            continue;
        /* A variable that starts later may just be the register's next use. It counts only if it is
         * consistent with what is known. */
        const struct abstract_value *known = &registers[location->base];
        if (step != query->step && known->kind == ABSTRACT_POINTER &&
            !type_layout_holds(value.target, value.offset - (uint64_t)known->offset, known->target))
            continue;
        other.address = address_of(query, is_base ? value : abstract_of(registers, operand->base),
                                   is_base ? abstract_of(registers, operand->index) : value);
        if (name_address(query, &other)) {
            other.address = named->address;
            *named = other;
            return true;
        }
    }
    return false;
}

/* Tries the other variables that may be in the pointer's register. It can hold several of different
 * types at once, of which the state keeps only one. The compiler also moves instructions ahead of
 * where their variable starts. */
static void try_other_variables(const struct query *query, struct named_access *named)
{
    const struct memory_operand *operand = query->operand;
    const bool looks_ahead = named->address.kind == ABSTRACT_POINTER ||
                             (!abstract_is_address(&named->address) &&
                              (named->access.reason != REASON_VOID || !operand->reads));
    uint64_t candidates =
        register_mask(operand->base) | (operand->scale == 1 ? register_mask(operand->index) : 0);

    for (const struct step *step = query->step; candidates && step < query->step + LOOK_AHEAD;
         step++) {
        if (try_variables_at(query, step, candidates, named) || !looks_ahead ||
            !step->falls_through || step->insn.flow == FLOW_CALL)
            return;
        candidates &= ~step->insn.writes;
    }
}

struct named_access naming_find(const struct function *function, int step,
                                const struct state *state, const struct memory_operand *operand,
                                uint32_t skip, uint32_t size, const struct abstract_value *stored)
{
    const struct query query = {function, &function->steps[step], state, operand, skip, size,
                                stored};
    const struct insn *insn = &query.step->insn;
    struct named_access named = {
        .access.size = size,
        .address = address_of(&query, abstract_of(state->registers, operand->base),
                              abstract_of(state->registers, operand->index)),
        .web = NO_WEB,
    };

    if (insn->flow == FLOW_RETURN || (insn->flow == FLOW_CALL && operand->writes))
        leave_unnamed(&named, REASON_SAVE);
    else if (!name_address(&query, &named) && named.access.reason > REASON_CANARY)
        try_other_variables(&query, &named);
    return named;
}
