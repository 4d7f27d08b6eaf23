/* Works out the value that a register had at an earlier point, where undoing the instructions has
 * lost it: it finds the register's definitions, and computes them again. */
#include "client/lib/why/slice/walk.h"

enum { EVALUATION_DEPTH_MAX = 40, EVALUATION_STEPS_MAX = 8000 };

static const struct estimate unknown;

static struct estimate known_value(uint64_t value)
{
    return (struct estimate){.is_known = true, .value = value};
}

struct location location_of_storage(struct storage storage)
{
    return (struct location){storage.kind == STORAGE_VECTOR ? LOCATION_VECTOR : LOCATION_REGISTER,
                             storage.number, storage.offset, .size = storage.size};
}

/* A sum that is only a move or a constant. */
static struct storage source_of_sum(const struct register_sum *sum, size_t word_size)
{
    const bool has_base = sum->base != REGISTER_NONE, has_index = sum->index != REGISTER_NONE;
    const uint8_t size = sum->narrow ? 4 : word_size;

    if (!has_base && !has_index)
        return (struct storage){STORAGE_CONSTANT, .size = word_size,
                                .constant = low_bytes(sum->displacement, size)};
    if (sum->displacement || (has_base && has_index) || (has_index && sum->scale > 1))
        return (struct storage){STORAGE_NONE};
    return (struct storage){STORAGE_REGISTER, has_base ? sum->base : sum->index,
                            .size = has_base || sum->index_form == INDEX_WHOLE ? size : 4};
}

static struct storage source_of_register(const struct arch *arch, const struct insn *insn,
                                         struct location location)
{
    const struct memory_operand *load = insn_load(insn);
    const struct register_sum *sum = insn_sum_for(insn, location.number);
    struct storage source = {STORAGE_NONE};

    if (load && (load->loaded[0] == location.number || load->loaded[1] == location.number)) {
        const unsigned each = load->size / (load->loaded[1] == REGISTER_NONE ? 1 : 2);

        source = (struct storage){STORAGE_OPERAND, load - insn->operands,
                                  load->loaded[0] == location.number ? 0 : each, .size = each};
    } else if (sum) {
        source = source_of_sum(sum, arch->word_size);
    }
    if (location.offset >= source.size)
        return (struct storage){STORAGE_NONE};
    source.offset += location.offset;
    source.size -= location.offset;
    source.constant >>= 8 * location.offset;
    return source;
}

static struct storage source_of_store(const struct memory_operand *store, unsigned offset)
{
    const unsigned count = MAX(store->stored_count, 1 + (store->stored[1] != REGISTER_NONE));
    const unsigned each = store->size / count;
    const int8_t stored = store->stored[offset >= each];

    if (stored == REGISTER_NONE)
        return (struct storage){store->stored_count ? STORAGE_CONSTANT : STORAGE_NONE,
                                .size = each - offset % each};
    return (struct storage){STORAGE_REGISTER, stored, offset % each, .size = each - offset % each};
}

struct storage cursor_source(struct snapshot *snapshot, const struct cursor *cursor,
                             struct location location)
{
    const struct arch *arch = snapshot->arch;
    const struct insn *insn = &cursor->node->insn;
    const struct memory_operand *store = insn_store(insn);
    struct storage source = {STORAGE_NONE};
    struct storage to = {location.kind == LOCATION_VECTOR ? STORAGE_VECTOR : STORAGE_REGISTER,
                         location.number, .offset = location.offset};

    if (insn->flow != FLOW_NEXT || location.kind > LOCATION_MEMORY)
        return source;
    if (location.kind == LOCATION_MEMORY) {
        const struct estimate address = store ? evaluate_address(snapshot, cursor, store) : unknown;

        if (!store || !address.is_known || location.address - address.value >= store->size)
            return source;
        to = (struct storage){STORAGE_OPERAND, store - insn->operands,
                              .offset = location.address - address.value};
        source = source_of_store(store, to.offset);
    } else if (location.kind == LOCATION_REGISTER) {
        source = source_of_register(arch, insn, location);
    }
    if (source.kind == STORAGE_NONE && arch->data_flow && arch->data_flow->source)
        source = arch->data_flow->source(arch, cursor->node->code, insn, to);
    source.size = MIN(source.size, location.size);
    return source;
}

static struct estimate evaluate_register(struct snapshot *snapshot, const struct cursor *cursor,
                                         int index)
{
    return index == REGISTER_NONE
               ? known_value(0)
               : evaluate_location(snapshot, cursor,
                                   location_of_register(index, snapshot->arch->word_size));
}

struct estimate evaluate_address(struct snapshot *snapshot, const struct cursor *cursor,
                                 const struct memory_operand *operand)
{
    const int8_t parts[] = {operand->base, operand->index};
    struct registers registers = cursor->registers;
    struct estimate address = {0};

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const struct estimate part = evaluate_register(snapshot, cursor, parts[i]);

        if (!part.is_known)
            return unknown;
        if (parts[i] >= 0)
            register_set(&registers, parts[i], part.value);
        address.used_memory |= part.used_memory;
    }
    address.is_known = insn_operand_address(snapshot->arch, &cursor->node->insn, operand,
                                            &registers, REGISTERS_BEFORE, &address.value);
    return address;
}

static struct estimate evaluate_load(struct snapshot *snapshot, const struct cursor *cursor,
                                     const struct memory_operand *load, unsigned offset,
                                     size_t size)
{
    struct estimate estimate = evaluate_address(snapshot, cursor, load);
    const struct location slot = {LOCATION_MEMORY, .size = size,
                                  .address = estimate.value + offset};

    if (!estimate.is_known)
        return unknown;
    /* The frame of a function that has returned may have been overwritten since. */
    if (cursor->caller && cursor_names_slot(snapshot, cursor, load)) {
        const struct estimate stored = evaluate_location(snapshot, cursor, slot);

        if (stored.is_known)
            return (struct estimate){true, true, stored.value};
    }
    estimate.used_memory = true;
    estimate.is_known = snapshot_load(snapshot, slot.address, size, &estimate.value);
    return estimate;
}

static struct estimate combine(struct estimate a, struct estimate b, uint64_t value)
{
    return (struct estimate){a.is_known && b.is_known, a.used_memory || b.used_memory, value};
}

static struct estimate evaluate_sum(struct snapshot *snapshot, const struct cursor *cursor,
                                    const struct register_sum *sum)
{
    /* A sum is computed like an address, but keeps its top bits. */
    const struct memory_operand terms = {REGISTER_NONE,        sum->base,
                                         sum->index,           sum->scale,
                                         sum->displacement,    .index_form = sum->index_form,
                                         .narrow = sum->narrow};

    return evaluate_address(snapshot, cursor, &terms);
}

static struct estimate evaluate_operation(struct snapshot *snapshot, const struct cursor *cursor)
{
    const struct insn *insn = &cursor->node->insn;
    const struct register_operation *operation = &insn->operation;
    const struct memory_operand *load = insn_load(insn);
    const struct estimate a = evaluate_register(snapshot, cursor, operation->inputs[0]);
    const struct estimate b = !a.is_known ? unknown
                              : operation->inputs[1] != REGISTER_NONE
                                  ? evaluate_register(snapshot, cursor, operation->inputs[1])
                              : load ? evaluate_load(snapshot, cursor, load, 0, load->size)
                                     : known_value(operation->constant);

    if (operation->kind == OPERATION_ADD)
        return combine(a, b, a.value + b.value);
    if (operation->kind == OPERATION_SUBTRACT)
        return combine(a, b, a.value - b.value);
    if (operation->kind != OPERATION_MULTIPLY)
        return unknown;

    const struct estimate c = evaluate_register(snapshot, cursor, operation->inputs[2]);
    return combine(combine(a, b, 0), c, a.value * b.value + c.value);
}

static struct estimate evaluate_copy(struct snapshot *snapshot, const struct cursor *cursor,
                                     struct storage source, size_t size)
{
    if (source.kind == STORAGE_CONSTANT)
        return source.size < size ? unknown : known_value(source.constant);

    struct estimate estimate =
        source.kind == STORAGE_OPERAND
            ? evaluate_load(snapshot, cursor, &cursor->node->insn.operands[source.number],
                            source.offset, source.size)
            : evaluate_location(snapshot, cursor, location_of_storage(source));
    /* The tables do not say how a value is widened. Most 32-bit indexes are signed. */
    if (source.size == 4 && size > 4)
        estimate.value = sign_extend(estimate.value, 32);
    return estimate;
}

struct estimate evaluate_definition(struct snapshot *snapshot, const struct cursor *cursor,
                                    struct location location)
{
    const struct insn *insn = &cursor->node->insn;
    const struct storage source = cursor_source(snapshot, cursor, location);
    const bool is_register =
        location.kind == LOCATION_REGISTER && !location.offset && insn->flow == FLOW_NEXT;
    const struct register_sum *sum = is_register ? insn_sum_for(insn, location.number) : NULL;
    struct estimate estimate = unknown;

    if (source.kind != STORAGE_NONE) {
        if (source.size == location.size || location.kind == LOCATION_REGISTER)
            estimate = evaluate_copy(snapshot, cursor, source, location.size);
    } else if (sum) {
        estimate = evaluate_sum(snapshot, cursor, sum);
    } else if (is_register && insn->operation.kind &&
               insn->operation.destination == location.number) {
        estimate = evaluate_operation(snapshot, cursor);
    }
    estimate.value = low_bytes(estimate.value, location.size);
    return estimate;
}

static struct estimate evaluate_all(struct snapshot *snapshot,
                                    const struct definitions *definitions, struct location location)
{
    struct estimate result = unknown;

    for (size_t i = 0; i < definitions->count && !definitions->is_partial; i++) {
        const struct estimate one = evaluate_definition(snapshot, &definitions->at[i], location);

        if (!one.is_known || (i && one.value != result.value))
            return unknown;
        result = (struct estimate){true, result.used_memory || one.used_memory, one.value};
    }
    return result;
}

struct estimate evaluate_location(struct snapshot *snapshot, const struct cursor *cursor,
                                  struct location location)
{
    if (location.kind == LOCATION_REGISTER && register_known(&cursor->registers, location.number))
        return known_value(low_bytes(
            cursor->registers.value[location.number] >> 8 * location.offset, location.size));
    if (location.kind > LOCATION_MEMORY || snapshot->evaluation_depth == EVALUATION_DEPTH_MAX ||
        snapshot->steps_left <= snapshot->steps_reserved)
        return unknown;

    /* One value that is hard to find must leave steps for the rest of the slice. */
    if (!snapshot->evaluation_depth++)
        snapshot->steps_reserved = MAX(snapshot->steps_left - EVALUATION_STEPS_MAX, 0);
    const struct estimate estimate =
        evaluate_all(snapshot, walk_to_definitions(snapshot, cursor, location), location);
    if (!--snapshot->evaluation_depth)
        snapshot->steps_reserved = 0;
    return estimate;
}
