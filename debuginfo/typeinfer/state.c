/* Creates the abstract state at an instruction, applies DWARF's declarations to it, and joins two
 * states. */
#include "debuginfo/typeinfer/state.h"

#include "debuginfo/unwind/cfi.h"

static size_t state_size(const struct state *state)
{
    return offsetof(struct state, slots) + state->slot_count * sizeof(struct slot);
}

struct state *state_copy(const struct state *state)
{
    return xmemdup(state, state_size(state));
}

void state_assign(struct state *state, const struct state *source)
{
    memcpy(state, source, state_size(source));
}

static struct abstract_value stack_fact(int64_t offset)
{
    return (struct abstract_value){ABSTRACT_STACK, .offset = offset};
}

/* Uses the CFI to set the register that the CFA is computed from. If that is not the stack pointer,
 * the stack pointer gets a new, unknown origin. */
static bool read_frame(const struct function *function, int step, struct state *state,
                       struct row *row)
{
    const struct arch *arch = function->arch;
    uint64_t start;

    state->registers[arch->sp] =
        (struct abstract_value){ABSTRACT_STACK, .frame = step % UINT16_MAX + 1};
    if (!cfi_row(arch, function->module, function->steps[step].insn.address, row, &start) ||
        row->cfa.base < 0 || row->cfa.base >= BASE_CFA)
        return false;
    state->registers[row->cfa.base] = stack_fact(-row->cfa.offset);
    return true;
}

static void note_save(struct state *state, const struct arch *arch, const struct rule *rule)
{
    const struct abstract_value address = stack_fact(rule->offset);

    if (rule->kind == RULE_SAVED && rule->base == BASE_CFA)
        state_store(state, &address, arch->word_size,
                    &(struct abstract_value){.kind = ABSTRACT_ENTRY}, NO_WEB);
}

void state_begin(const struct function *function, int step, struct state *state)
{
    const struct arch *arch = function->arch;
    const bool is_entry = step == function->entry;
    struct row row;

    state->slot_count = 0;
    for (int i = 0; i < ARCH_MAX_REGISTERS; i++)
        state->registers[i] = is_entry && i < arch->register_count
                                  ? (struct abstract_value){.kind = ABSTRACT_ENTRY}
                                  : abstract_unknown(REASON_UNDESCRIBED);
    if (is_entry) {
        for (const int8_t *argument = arch->arguments; *argument != REGISTER_NONE; argument++)
            state->registers[*argument] = abstract_unknown(REASON_SAVE);
        /* Without a link register, the call has pushed its return address. */
        state->registers[arch->sp] = stack_fact(arch->link == REGISTER_NONE ? -arch->word_size : 0);
    } else if (read_frame(function, step, state, &row)) {
        note_save(state, arch, &row.return_address);
        for (int i = 0; i < arch->register_count; i++)
            note_save(state, arch, &row.registers[i]);
    }
    statics_fixed_registers(function->statics, state->registers);
}

static const struct slot *find_slot(const struct state *state, uint16_t frame, int64_t offset)
{
    for (const struct slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
        if (slot->offset == offset && slot->frame == frame)
            return slot;
    return NULL;
}

const struct slot *state_slot(const struct state *state, const struct abstract_value *address)
{
    return address->kind == ABSTRACT_STACK && !address->stride
               ? find_slot(state, address->frame, address->offset)
               : NULL;
}

void state_store(struct state *state, const struct abstract_value *address, uint32_t size,
                 const struct abstract_value *fact, int web)
{
    size_t kept = 0;

    if (address->kind != ABSTRACT_STACK || address->stride)
        return;
    for (const struct slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
        if (slot->frame != address->frame ||
            !ranges_overlap(slot->offset, slot->size, address->offset, size))
            state->slots[kept++] = *slot;
    if (fact && kept < STATE_MAX_SLOTS && address->offset == (int32_t)address->offset)
        state->slots[kept++] = (struct slot){address->frame, size, address->offset, web, *fact};
    state->slot_count = kept;
}

static bool is_pointer(const struct type *type)
{
    return type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE;
}

/* Records that the value is a pointer of this type, plus `offset` bytes. */
static void declare_pointer(const struct function *function, const struct state *state, uint64_t pc,
                            struct abstract_value *fact, const struct type *type, int64_t offset)
{
    const struct type *target = statics_complete(function->statics, type_target(type));
    const struct abstract_value start = abstract_moved(*fact, -(uint64_t)offset);
    struct holder holder;

    if (target->kind == TYPE_VOID || (target->is_incomplete && target->kind != TYPE_ARRAY)) {
        if (!abstract_is_address(fact))
            *fact = abstract_unknown(target->kind == TYPE_VOID ? REASON_VOID : REASON_INCOMPLETE);
    } else if (fact->kind == ABSTRACT_THREAD && !fact->offset) {
        return;
    } else if (!function_find_variable(function, state->registers, pc, &start, &holder) ||
               !(type_layout_holds(holder.type, holder.offset, target) ||
                 (!fact->stride && target->size <= 1))) {
        /* Code may compute other stack addresses from this one, so it stays a stack address
         * whatever it points to. */
        if (fact->kind != ABSTRACT_STACK || fact->frame || fact->stride || holder.type ||
            !state_slot(state, fact))
            abstract_point(fact, target, offset);
    }
}

void state_declare(const struct function *function, const struct state *state, uint64_t pc,
                   struct abstract_value *fact, const struct type *type)
{
    /* A constant keeps no type, since one register with 0 can serve as a null pointer and as an
     * index at once. */
    if (abstract_is_constant(fact) ||
        (fact->type == type && (abstract_is_address(fact) || !is_pointer(type))))
        return;
    if (is_pointer(type)) {
        declare_pointer(function, state, pc, fact, type, 0);
    } else if (abstract_is_address(fact)) {
        if (fact->type)
            return;
    } else if (fact->kind == ABSTRACT_NUMBER) {
        fact->offset %= fact->stride;
    } else if (fact->kind != ABSTRACT_THREAD_OFFSET && fact->kind != ABSTRACT_CPU) {
        *fact = abstract_unknown(REASON_COMPUTED);
    }
    fact->type = type;
}

/* The type of what a register holds of a variable: a whole scalar, or one member of a struct. */
static const struct type *piece_type(const struct function *function, const struct binding *binding)
{
    const uint32_t size = MIN(binding->piece_size, function->arch->word_size);
    struct place place;

    if (!binding->piece_offset && (is_pointer(binding->type) || type_is_integer(binding->type)))
        return binding->type;
    return type_layout_find(binding->type, (struct extent){binding->piece_offset, 0, size}, false,
                            &place, NULL)
               ? place.scalar
               : NULL;
}

const struct type *state_type_of(const struct function *function, const struct state *state,
                                 uint64_t pc, const struct abstract_value *fact)
{
    struct holder holder = {fact->target, .offset = fact->offset};

    if (fact->kind == ABSTRACT_THREAD_OFFSET || fact->kind == ABSTRACT_DISTANCE)
        return fact->type ?: type_integer(function->arch->word_size, true);
    if (fact->type || !abstract_is_address(fact) ||
        (fact->kind != ABSTRACT_POINTER &&
         !function_find_variable(function, state->registers, pc, fact, &holder)))
        return fact->type;
    const struct type *target =
        type_layout_common(holder.type, holder.offset, holder.type, holder.offset);
    return target ? statics_pointer_to(function->statics,
                                       target->kind == TYPE_ARRAY ? target->target : target)
                  : NULL;
}

const struct type *state_variable_in(const struct function *function, int step, int index)
{
    const struct step *at = &function->steps[step];

    for (uint32_t live = at[1].bindings; live-- > at->bindings;) {
        const struct binding *binding = function_binding(function, live);

        if (binding->base == index && binding->kind == BINDING_VALUE && !binding->offset)
            return piece_type(function, binding);
    }
    return NULL;
}

void state_bind(const struct function *function, const struct state *state, uint64_t pc,
                const struct binding *binding, struct abstract_value *fact)
{
    if ((function->fixed & REGISTER_BIT(binding->base)) || abstract_is_constant(fact) ||
        (binding->base == function->arch->fp && fact->kind == ABSTRACT_STACK))
        return;
    if (binding->kind == BINDING_MEMORY) {
        /* The register points to the variable, as for a struct that is passed by reference. A
         * scalar is ignored, since it may only be a copy of some struct's member. */
        if (!abstract_is_address(fact) && binding->type->kind == TYPE_STRUCT &&
            !binding->type->is_incomplete)
            *fact = abstract_pointer(binding->type, binding->piece_offset - binding->offset);
        return;
    }
    const struct type *type = piece_type(function, binding);
    if (type && !binding->offset)
        state_declare(function, state, pc, fact, type);
    else if (type && is_pointer(type) && !abstract_is_address(fact))
        declare_pointer(function, state, pc, fact, type, -(uint64_t)binding->offset);
}

/* Turns a stack or static address into a pointer into the variable that it is in, or next to. */
static struct abstract_value as_pointer(const struct function *function, const struct state *state,
                                        uint64_t pc, struct abstract_value fact,
                                        const struct abstract_value *other)
{
    struct holder holder;
    struct abstract_value pointer = abstract_unknown(REASON_DISAGREE);

    if (!abstract_is_address(&fact) || fact.kind == ABSTRACT_POINTER)
        return fact;
    const int64_t distance = fact.offset - (uint64_t)other->offset;
    /* A pointer that walks an array may start or end just outside it. */
    if (other->kind == fact.kind && other->frame == fact.frame &&
        function_find_variable(function, state->registers, pc, other, &holder) &&
        holder.type->kind == TYPE_ARRAY &&
        (uint64_t)(holder.offset + distance) + holder.type->target->size <=
            holder.type->size + holder.type->target->size)
        pointer = abstract_pointer(holder.type, holder.offset + distance);
    else if (function_find_variable(function, state->registers, pc, &fact, &holder))
        pointer = abstract_pointer(holder.type, holder.offset);
    else if (fact.type && is_pointer(fact.type))
        declare_pointer(function, state, pc, &pointer, fact.type, 0);
    if (pointer.kind == ABSTRACT_POINTER)
        pointer.stride = fact.stride;
    pointer.type = fact.type;
    return pointer;
}

/* Whether the value says nothing about its type: it came from an untyped load or call, or it points
 * beyond its struct after a cast. */
static bool shows_no_type(const struct abstract_value *fact)
{
    struct place place;

    if (fact->kind == ABSTRACT_POINTER)
        return fact->target->kind == TYPE_STRUCT && fact->offset > (int64_t)fact->target->size &&
               fact->stride % MAX(fact->target->size, 1) &&
               !type_layout_find(fact->target, (struct extent){fact->offset, 0, 1}, false, &place,
                                 NULL);
    return fact->kind == ABSTRACT_NUMBER && fact->stride == 1 && !fact->type &&
           (fact->reason == REASON_LOADED || fact->reason == REASON_CALL);
}

struct abstract_value state_either(const struct function *function, const struct state *state,
                                   uint64_t pc, struct abstract_value old,
                                   struct abstract_value new)
{
    const bool is_one_place =
        old.kind == new.kind &&old.offset == new.offset &&old.frame == new.frame;

    /* If gcc has not tracked the variables, nothing else could decide this. So a path without a
     * type is assumed to agree with the other. */
    if (function->is_untracked && shows_no_type(&old) != shows_no_type(&new) &&
        (shows_no_type(&old) ? new : old).kind == ABSTRACT_POINTER)
        return shows_no_type(&old) ? new : old;
    if (is_one_place || !abstract_is_address(&old) || !abstract_is_address(&new))
        return abstract_join(old, new);
    return abstract_join(as_pointer(function, state, pc, old, &new),
                         as_pointer(function, state, pc, new, &old));
}

static bool join_fact(const struct function *function, const struct state *state, uint64_t pc,
                      struct abstract_value *fact, const struct abstract_value *other,
                      bool gives_up)
{
    if (abstract_equal(fact, other))
        return false;
    const struct abstract_value both = state_either(function, state, pc, *fact, *other);
    if (abstract_equal(fact, &both))
        return false;
    *fact = gives_up ? abstract_unknown(REASON_DISAGREE) : both;
    return true;
}

/* The stack pointers differ after alloca, or after a call that never returns but is not marked so.
 * The CFI then decides. */
static bool join_stack_pointers(const struct function *function, int step, struct state *state,
                                const struct abstract_value *other)
{
    struct abstract_value *sp = &state->registers[function->arch->sp];
    const struct abstract_value before = *sp;
    struct row row;

    if (abstract_equal(sp, other) || sp->frame == step % UINT16_MAX + 1)
        return false;
    read_frame(function, step, state, &row);
    return !abstract_equal(sp, &before);
}

/* If only one path has set a slot, its value is kept, since correct code does not read the slot
 * after the other path. */
static bool join_slots(const struct function *function, uint64_t pc, struct state **copy,
                       const struct state *other, bool gives_up)
{
    bool changed = false;

    for (size_t i = 0; i < other->slot_count; i++) {
        const struct slot *new = &other->slots[i];
        struct state *state = *copy;
        const bool is_in_step = i < state->slot_count && state->slots[i].offset == new->offset &&
                                state->slots[i].frame == new->frame;
        struct slot *old = is_in_step ? &state->slots[i]
                                      : (struct slot *)find_slot(state, new->frame, new->offset);

        if (old) {
            changed |= join_fact(function, state, pc, &old->fact, &new->fact, gives_up);
            changed |= webs_meet(function->webs, copy, &old->web, new->web);
        } else if (state->slot_count < STATE_MAX_SLOTS) {
            *copy = state = xreallocarray(state, 1, state_size(state) + sizeof(*new));
            state->slots[state->slot_count++] = *new;
            changed = true;
        }
    }
    return changed;
}

bool state_join(const struct function *function, int step, struct state **copy,
                const struct state *other, bool gives_up)
{
    const struct arch *arch = function->arch;
    const uint64_t pc = function->steps[step].insn.address;
    struct state *state = *copy;
    bool changed = false;

    for (int i = 0; i < arch->register_count; i++)
        if (i != arch->sp)
            changed |= join_fact(function, state, pc, &state->registers[i], &other->registers[i],
                                 gives_up);
    changed |= join_stack_pointers(function, step, state, &other->registers[arch->sp]);
    return join_slots(function, pc, copy, other, gives_up) || changed;
}
