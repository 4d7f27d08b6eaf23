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

static struct abstract_value stack_value(int64_t offset)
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
    state->registers[row->cfa.base] = stack_value(-row->cfa.offset);
    return true;
}

static void note_save(struct state *state, const struct arch *arch, const struct rule *rule)
{
    const struct abstract_value address = stack_value(rule->offset);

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
        state->registers[arch->sp] =
            stack_value(arch->link == REGISTER_NONE ? -arch->word_size : 0);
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
                 const struct abstract_value *value, int web)
{
    size_t kept = 0;

    if (address->kind != ABSTRACT_STACK || address->stride)
        return;
    for (const struct slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
        if (slot->frame != address->frame ||
            !ranges_overlap(slot->offset, slot->size, address->offset, size))
            state->slots[kept++] = *slot;
    if (value && kept < STATE_MAX_SLOTS && address->offset == (int32_t)address->offset)
        state->slots[kept++] = (struct slot){address->frame, size, address->offset, web, *value};
    state->slot_count = kept;
}

static bool is_pointer(const struct type *type)
{
    return type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE;
}

/* Records that the value is a pointer of this type, plus `offset` bytes. */
static void declare_pointer(const struct function *function, const struct state *state, uint64_t pc,
                            struct abstract_value *value, const struct type *type, int64_t offset)
{
    const struct type *target = statics_complete(function->statics, type_target(type));
    const struct abstract_value start = abstract_moved(*value, -(uint64_t)offset);
    struct enclosing_variable holder;

    if (target->kind == TYPE_VOID || (target->is_incomplete && target->kind != TYPE_ARRAY)) {
        if (!abstract_is_address(value))
            *value = abstract_unknown(target->kind == TYPE_VOID ? REASON_VOID : REASON_INCOMPLETE);
    } else if (value->kind == ABSTRACT_THREAD && !value->offset) {
        return;
    } else if (!function_find_variable(function, state->registers, pc, &start, &holder) ||
               !(type_layout_holds(holder.type, holder.offset, target) ||
                 (!value->stride && target->size <= 1))) {
        /* Code may compute other stack addresses from this one, so it stays a stack address
         * whatever it points to. */
        if (value->kind != ABSTRACT_STACK || value->frame || value->stride || holder.type ||
            !state_slot(state, value))
            abstract_point(value, target, offset);
    }
}

void state_declare(const struct function *function, const struct state *state, uint64_t pc,
                   struct abstract_value *value, const struct type *type)
{
    /* A constant keeps no type, since one register with 0 can serve as a null pointer and as an
     * index at once. */
    if (abstract_is_constant(value) ||
        (value->type == type && (abstract_is_address(value) || !is_pointer(type))))
        return;
    if (is_pointer(type)) {
        declare_pointer(function, state, pc, value, type, 0);
    } else if (abstract_is_address(value)) {
        if (value->type)
            return;
    } else if (value->kind == ABSTRACT_NUMBER) {
        value->offset %= value->stride;
    } else if (value->kind != ABSTRACT_THREAD_OFFSET && value->kind != ABSTRACT_CPU) {
        *value = abstract_unknown(REASON_COMPUTED);
    }
    value->type = type;
}

/* The type of what a register holds of a variable: a whole scalar, or one member of a struct. */
static const struct type *piece_type(const struct function *function,
                                     const struct variable_location *location)
{
    const uint32_t size = MIN(location->piece_size, function->arch->word_size);
    struct place place;

    if (!location->piece_offset && (is_pointer(location->type) || type_is_integer(location->type)))
        return location->type;
    return type_layout_find(location->type, (struct extent){location->piece_offset, 0, size}, false,
                            &place, NULL)
               ? place.scalar
               : NULL;
}

const struct type *state_type_of(const struct function *function, const struct state *state,
                                 uint64_t pc, const struct abstract_value *value)
{
    struct enclosing_variable holder = {value->target, .offset = value->offset};

    if (value->kind == ABSTRACT_THREAD_OFFSET || value->kind == ABSTRACT_DISTANCE)
        return value->type ?: type_integer(function->arch->word_size, true);
    if (value->type || !abstract_is_address(value) ||
        (value->kind != ABSTRACT_POINTER &&
         !function_find_variable(function, state->registers, pc, value, &holder)))
        return value->type;
    const struct type *target =
        type_layout_common(holder.type, holder.offset, holder.type, holder.offset);
    return target ? statics_pointer_to(function->statics,
                                       target->kind == TYPE_ARRAY ? target->target : target)
                  : NULL;
}

const struct type *state_variable_in(const struct function *function, int step, int index)
{
    const struct step *at = &function->steps[step];

    for (uint32_t live = at[1].locations; live-- > at->locations;) {
        const struct variable_location *location = function_location(function, live);

        if (location->base == index && location->kind == LOCATION_VALUE && !location->offset)
            return piece_type(function, location);
    }
    return NULL;
}

void state_apply_location(const struct function *function, const struct state *state, uint64_t pc,
                          const struct variable_location *location, struct abstract_value *value)
{
    if ((function->fixed & REGISTER_BIT(location->base)) || abstract_is_constant(value) ||
        (location->base == function->arch->fp && value->kind == ABSTRACT_STACK))
        return;
    if (location->kind == LOCATION_MEMORY) {
        /* The register points to the variable, as for a struct that is passed by reference. A
         * scalar is ignored, since it may only be a copy of some struct's member. */
        if (!abstract_is_address(value) && location->type->kind == TYPE_STRUCT &&
            !location->type->is_incomplete)
            *value = abstract_pointer(location->type, location->piece_offset - location->offset);
        return;
    }
    const struct type *type = piece_type(function, location);
    if (type && !location->offset)
        state_declare(function, state, pc, value, type);
    else if (type && is_pointer(type) && !abstract_is_address(value))
        declare_pointer(function, state, pc, value, type, -(uint64_t)location->offset);
}

/* Turns a stack or static address into a pointer into the variable that it is in, or next to. */
static struct abstract_value as_pointer(const struct function *function, const struct state *state,
                                        uint64_t pc, struct abstract_value value,
                                        const struct abstract_value *other)
{
    struct enclosing_variable holder;
    struct abstract_value pointer = abstract_unknown(REASON_DISAGREE);

    if (!abstract_is_address(&value) || value.kind == ABSTRACT_POINTER)
        return value;
    const int64_t distance = value.offset - (uint64_t)other->offset;
    /* A pointer that walks an array may start or end just outside it. */
    if (other->kind == value.kind && other->frame == value.frame &&
        function_find_variable(function, state->registers, pc, other, &holder) &&
        holder.type->kind == TYPE_ARRAY &&
        (uint64_t)(holder.offset + distance) + holder.type->target->size <=
            holder.type->size + holder.type->target->size)
        pointer = abstract_pointer(holder.type, holder.offset + distance);
    else if (function_find_variable(function, state->registers, pc, &value, &holder))
        pointer = abstract_pointer(holder.type, holder.offset);
    else if (value.type && is_pointer(value.type))
        declare_pointer(function, state, pc, &pointer, value.type, 0);
    if (pointer.kind == ABSTRACT_POINTER)
        pointer.stride = value.stride;
    pointer.type = value.type;
    return pointer;
}

/* Whether the value says nothing about its type: it came from an untyped load or call, or it points
 * beyond its struct after a cast. */
static bool shows_no_type(const struct abstract_value *value)
{
    struct place place;

    if (value->kind == ABSTRACT_POINTER)
        return value->target->kind == TYPE_STRUCT && value->offset > (int64_t)value->target->size &&
               value->stride % MAX(value->target->size, 1) &&
               !type_layout_find(value->target, (struct extent){value->offset, 0, 1}, false, &place,
                                 NULL);
    return value->kind == ABSTRACT_NUMBER && value->stride == 1 && !value->type &&
           (value->reason == REASON_LOADED || value->reason == REASON_CALL);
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

static bool join_value(const struct function *function, const struct state *state, uint64_t pc,
                       struct abstract_value *value, const struct abstract_value *other,
                       bool gives_up)
{
    if (abstract_equal(value, other))
        return false;
    const struct abstract_value both = state_either(function, state, pc, *value, *other);
    if (abstract_equal(value, &both))
        return false;
    *value = gives_up ? abstract_unknown(REASON_DISAGREE) : both;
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
            changed |= join_value(function, state, pc, &old->value, &new->value, gives_up);
            changed |= webs_merge(function->webs, copy, &old->web, new->web);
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
            changed |= join_value(function, state, pc, &state->registers[i], &other->registers[i],
                                  gives_up);
    changed |= join_stack_pointers(function, step, state, &other->registers[arch->sp]);
    return join_slots(function, pc, copy, other, gives_up) || changed;
}
