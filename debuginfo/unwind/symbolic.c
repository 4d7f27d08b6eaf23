/* Following copies, additions, loads and stores. Code is taken to keep to its ABI: no store through
 * an unknown pointer, and no callee, overwrites a saved register. */
#include "debuginfo/unwind/symbolic.h"

#include <string.h>

struct traced traced_plus(struct traced value, int64_t offset)
{
    if (value.origin == ORIGIN_UNKNOWN ||
        __builtin_add_overflow(value.offsets[value.loads], offset, &value.offsets[value.loads]))
        return traced_of(ORIGIN_UNKNOWN);
    return value;
}

bool traced_distance(struct traced a, struct traced b, int64_t *distance)
{
    *distance = (int64_t)a.offsets[a.loads] - b.offsets[b.loads];
    return a.origin != ORIGIN_UNKNOWN && a.origin == b.origin && a.loads == b.loads &&
           !memcmp(a.offsets, b.offsets, a.loads * sizeof(a.offsets[0]));
}

bool traced_equal(struct traced a, struct traced b)
{
    int64_t distance;

    return traced_distance(a, b, &distance) && !distance;
}

void trace_begin(struct trace *trace)
{
    for (int i = 0; i < ARCH_MAX_REGISTERS; i++)
        trace->registers[i] = traced_of(i);
    trace->slot_count = 0;
    trace->sp_at_call = traced_of(ORIGIN_UNKNOWN);
}

static size_t slot_at(const struct trace *trace, struct traced address)
{
    size_t i = 0;

    while (i < trace->slot_count && !traced_equal(trace->slots[i].address, address))
        i++;
    return i;
}

struct traced trace_load(const struct trace *trace, struct traced address)
{
    const size_t slot = slot_at(trace, address);

    if (slot < trace->slot_count)
        return trace->slots[slot].content;
    if (address.origin == ORIGIN_UNKNOWN || address.origin == ORIGIN_CONSTANT ||
        address.loads == TRACED_MAX_LOADS)
        return traced_of(ORIGIN_UNKNOWN);
    address.offsets[++address.loads] = 0;
    return address;
}

static void store(struct trace *trace, struct traced address, struct traced content)
{
    const size_t slot = slot_at(trace, address);
    const bool is_copy = content.origin != ORIGIN_UNKNOWN && content.origin != ORIGIN_CONSTANT;

    if (slot == TRACE_MAX_SLOTS || address.origin == ORIGIN_UNKNOWN ||
        (slot == trace->slot_count && !is_copy))
        return;
    trace->slot_count += slot == trace->slot_count;
    trace->slots[slot].address = address;
    trace->slots[slot].content = content;
}

static struct traced add(const struct trace *trace, struct register_sum sum)
{
    struct traced base = sum.base < 0 ? traced_of(ORIGIN_CONSTANT) : trace->registers[sum.base];
    struct traced index = sum.index < 0 ? traced_of(ORIGIN_CONSTANT) : trace->registers[sum.index];

    if (base.origin == ORIGIN_CONSTANT && index.origin != ORIGIN_CONSTANT && sum.scale == 1 &&
        sum.index_form == INDEX_WHOLE && !sum.narrow)
        return traced_plus(traced_plus(index, base.offsets[0]), sum.displacement);
    if (index.origin != ORIGIN_CONSTANT || (sum.narrow && base.origin != ORIGIN_CONSTANT) ||
        (sum.index >= 0 && sum.index_form != INDEX_WHOLE))
        return traced_of(ORIGIN_UNKNOWN);
    return traced_plus(traced_plus(base, (int64_t)index.offsets[0] * sum.scale), sum.displacement);
}

static void run_operand(struct trace *trace, const struct arch *arch,
                        const struct memory_operand *operand, struct traced *results)
{
    const size_t count = operand->loaded[1] >= 0 || operand->stored[1] >= 0 ? 2 : 1;
    const bool moves_words = operand->size == count * arch->word_size;
    struct traced address = add(trace, (struct register_sum){.base = operand->base,
                                                             .index = operand->index,
                                                             .scale = operand->scale,
                                                             .displacement = operand->displacement,
                                                             .index_form = operand->index_form,
                                                             .narrow = operand->narrow});

    if (operand->segment >= 0 || operand->scattered)
        return;
    for (size_t i = 0; i < count; i++, address = traced_plus(address, arch->word_size)) {
        if (moves_words && operand->loaded[i] >= 0)
            results[operand->loaded[i]] = trace_load(trace, address);
        if (operand->writes)
            store(trace, address,
                  moves_words && operand->stored[i] >= 0 ? trace->registers[operand->stored[i]]
                                                         : traced_of(ORIGIN_UNKNOWN));
    }
}

void trace_call(struct trace *trace, const struct arch *arch)
{
    for (int i = 0; i < arch->register_count; i++)
        if (!arch->registers[i].preserved)
            trace->registers[i] = traced_of(ORIGIN_UNKNOWN);
    trace->sp_at_call = trace->registers[arch->sp];
}

void trace_run(struct trace *trace, const struct arch *arch, const struct insn *insn)
{
    struct traced results[ARCH_MAX_REGISTERS];

    /* A call of the next instruction only reads the pc, and never returns. */
    if (insn->flow == FLOW_CALL && !(insn->direct && insn->target == insn->address + insn->length))
        return trace_call(trace, arch);
    for (int i = 0; i < ARCH_MAX_REGISTERS; i++)
        results[i] =
            insn->writes & REGISTER_BIT(i) ? traced_of(ORIGIN_UNKNOWN) : trace->registers[i];
    for (size_t i = 0; i < insn->sum_count; i++)
        results[insn->sums[i].destination] = add(trace, insn->sums[i]);
    for (size_t i = 0; i < insn->operand_count; i++)
        run_operand(trace, arch, &insn->operands[i], results);
    memcpy(trace->registers, results, sizeof(results));
}
