/* Following copies, additions, loads and stores. Code is taken to keep to its ABI: no store through
 * an unknown pointer, and no callee, overwrites a saved register. */
#include "debuginfo/unwind/trace.h"

#include <string.h>

struct term term_plus(struct term term, int64_t offset)
{
    if (term.origin == ORIGIN_UNKNOWN ||
        __builtin_add_overflow(term.offsets[term.loads], offset, &term.offsets[term.loads]))
        return term_of(ORIGIN_UNKNOWN);
    return term;
}

bool term_distance(struct term a, struct term b, int64_t *distance)
{
    *distance = (int64_t)a.offsets[a.loads] - b.offsets[b.loads];
    return a.origin != ORIGIN_UNKNOWN && a.origin == b.origin && a.loads == b.loads &&
           !memcmp(a.offsets, b.offsets, a.loads * sizeof(a.offsets[0]));
}

bool term_equal(struct term a, struct term b)
{
    int64_t distance;

    return term_distance(a, b, &distance) && !distance;
}

void trace_begin(struct trace *trace)
{
    for (int i = 0; i < ARCH_MAX_REGISTERS; i++)
        trace->registers[i] = term_of(i);
    trace->slot_count = 0;
    trace->sp_at_call = term_of(ORIGIN_UNKNOWN);
}

static size_t slot_at(const struct trace *trace, struct term address)
{
    size_t i = 0;

    while (i < trace->slot_count && !term_equal(trace->slots[i].address, address))
        i++;
    return i;
}

struct term trace_load(const struct trace *trace, struct term address)
{
    const size_t slot = slot_at(trace, address);

    if (slot < trace->slot_count)
        return trace->slots[slot].content;
    if (address.origin == ORIGIN_UNKNOWN || address.origin == ORIGIN_CONSTANT ||
        address.loads == TERM_MAX_LOADS)
        return term_of(ORIGIN_UNKNOWN);
    address.offsets[++address.loads] = 0;
    return address;
}

static void store(struct trace *trace, struct term address, struct term content)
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

static struct term add(const struct trace *trace, struct register_sum sum)
{
    struct term base = sum.base < 0 ? term_of(ORIGIN_CONSTANT) : trace->registers[sum.base];
    struct term index = sum.index < 0 ? term_of(ORIGIN_CONSTANT) : trace->registers[sum.index];

    if (base.origin == ORIGIN_CONSTANT && index.origin != ORIGIN_CONSTANT && sum.scale == 1 &&
        sum.index_form == INDEX_WHOLE && !sum.narrow)
        return term_plus(term_plus(index, base.offsets[0]), sum.displacement);
    if (index.origin != ORIGIN_CONSTANT || (sum.narrow && base.origin != ORIGIN_CONSTANT) ||
        (sum.index >= 0 && sum.index_form != INDEX_WHOLE))
        return term_of(ORIGIN_UNKNOWN);
    return term_plus(term_plus(base, (int64_t)index.offsets[0] * sum.scale), sum.displacement);
}

static void run_operand(struct trace *trace, const struct arch *arch,
                        const struct memory_operand *operand, struct term *results)
{
    const size_t count = operand->loaded[1] >= 0 || operand->stored[1] >= 0 ? 2 : 1;
    const bool moves_words = operand->size == count * arch->word_size;
    struct term address = add(trace, (struct register_sum){.base = operand->base,
                                                           .index = operand->index,
                                                           .scale = operand->scale,
                                                           .displacement = operand->displacement,
                                                           .index_form = operand->index_form,
                                                           .narrow = operand->narrow});

    if (operand->segment >= 0 || operand->scattered)
        return;
    for (size_t i = 0; i < count; i++, address = term_plus(address, arch->word_size)) {
        if (moves_words && operand->loaded[i] >= 0)
            results[operand->loaded[i]] = trace_load(trace, address);
        if (operand->writes)
            store(trace, address,
                  moves_words && operand->stored[i] >= 0 ? trace->registers[operand->stored[i]]
                                                         : term_of(ORIGIN_UNKNOWN));
    }
}

void trace_call(struct trace *trace, const struct arch *arch)
{
    for (int i = 0; i < arch->register_count; i++)
        if (!arch->registers[i].preserved)
            trace->registers[i] = term_of(ORIGIN_UNKNOWN);
    trace->sp_at_call = trace->registers[arch->sp];
}

void trace_run(struct trace *trace, const struct arch *arch, const struct insn *insn)
{
    struct term results[ARCH_MAX_REGISTERS];

    /* A call of the next instruction only reads the pc, and never returns. */
    if (insn->flow == FLOW_CALL && !(insn->direct && insn->target == insn->address + insn->length))
        return trace_call(trace, arch);
    for (int i = 0; i < ARCH_MAX_REGISTERS; i++)
        results[i] = insn->writes & REGISTER_BIT(i) ? term_of(ORIGIN_UNKNOWN) : trace->registers[i];
    for (size_t i = 0; i < insn->sum_count; i++)
        results[insn->sums[i].destination] = add(trace, insn->sums[i]);
    for (size_t i = 0; i < insn->operand_count; i++)
        run_operand(trace, arch, &insn->operands[i], results);
    memcpy(trace->registers, results, sizeof(results));
}
