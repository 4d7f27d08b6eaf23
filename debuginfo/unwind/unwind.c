/* Walks a stack by applying the cached rules of each frame to the registers. */
#include "debuginfo/unwind/unwind.h"

#include <endian.h>

#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/unwind/expression.h"
#include "debuginfo/unwind/rule_cache.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { MAX_INFERRED_FRAME = 8 << 20 };

struct walk {
    struct address_space *space;
    const struct arch *arch;
    const struct unwind_input *input;
    struct cached_rules *cached;
    struct registers *registers;
    uint64_t cfa;
    bool has_inferred_frame; /* some frame so far was unwound without a table */
};

static size_t read_input(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct unwind_input *input = memory->context;
    const uint64_t offset = address - input->stack_address;

    if (offset < input->stack_size && size <= input->stack_size - offset) {
        memcpy(buffer, input->stack + offset, size);
        return size;
    }
    return input->memory ? input->memory->read(input->memory, address, buffer, size) : 0;
}

static bool load_slowly(const struct walk *walk, uint64_t address, uint64_t *value)
{
    const struct memory memory = {read_input, walk->input};
    uint8_t bytes[8];

    if (!memory_read(&memory, address, bytes, walk->arch->word_size))
        return false;
    *value = bytes_load(bytes, walk->arch->word_size, walk->arch->big_endian);
    return true;
}

ALWAYS_INLINE bool load(const struct walk *walk, uint64_t address, uint64_t *value)
{
    const struct unwind_input *input = walk->input;
    const uint64_t offset = address - input->stack_address;
    uint64_t word;

    if (offset >= input->stack_size || input->stack_size - offset < sizeof(word))
        return load_slowly(walk, address, value);
    memcpy(&word, input->stack + offset, sizeof(word));
    word = walk->arch->big_endian ? be64toh(word) : le64toh(word);
    *value = walk->arch->word_size == sizeof(word) ? word
             : walk->arch->big_endian              ? word >> 32
                                                   : (uint32_t)word;
    return true;
}

static bool evaluate(const struct walk *walk, const struct rule *rule, uint64_t *value)
{
    return cfi_evaluate(walk->arch, (struct span){rule->expression, rule->offset}, walk->registers,
                        &(struct memory){read_input, walk->input},
                        rule == &walk->cached->cfa ? NULL : &walk->cfa, value);
}

ALWAYS_INLINE bool apply(const struct walk *walk, const struct rule *rule, uint64_t *value)
{
    uint64_t result;

    if (rule->base == BASE_CFA)
        result = walk->cfa + rule->offset;
    else if (rule->base != BASE_EXPRESSION && register_known(walk->registers, rule->base))
        result = walk->registers->value[rule->base] + rule->offset;
    else if (rule->base != BASE_EXPRESSION || !evaluate(walk, rule, &result))
        return false;
    if (rule->kind == RULE_SAVED)
        return load(walk, result, value);
    *value = result;
    return true;
}

/* A rule may read a register that another rule restores, so all are evaluated before any register
 * changes. */
ALWAYS_INLINE void restore_registers(const struct walk *walk)
{
    const struct cached_rules *cached = walk->cached;
    struct registers *registers = walk->registers;
    uint64_t values[ARCH_MAX_REGISTERS], restored = 0;

    for (size_t i = 0; i < cached->rule_count; i++)
        if (apply(walk, &cached->rules[i], &values[cached->rules[i].target]))
            restored |= REGISTER_BIT(cached->rules[i].target);
    registers->known = (registers->known & cached->kept) | restored;
    register_set(registers, walk->arch->sp, walk->cfa);
    for (; restored; restored &= restored - 1)
        registers->value[__builtin_ctzll(restored)] = values[__builtin_ctzll(restored)];
}

ALWAYS_INLINE struct cached_rules *caller_rules(const struct walk *walk, uint64_t pc)
{
    struct cached_rules *cached = walk->cached;
    const enum unwind_method method = walk->input->method;

    if (!cached->last_caller || cached->last_caller->key.pc != pc ||
        cached->last_caller->key.method != method)
        cached->last_caller =
            rule_cache_find(walk->space, &(struct rule_key){pc, method, !cached->is_signal_frame});
    return cached->last_caller;
}

/* Checks a step's result. Each caller's frame lies higher on the stack, and only the innermost
 * function can have a frame of size 0. */
ALWAYS_INLINE bool is_plausible(const struct walk *walk, struct cached_rules *caller)
{
    const struct cached_rules *cached = walk->cached;
    const uint64_t size = walk->cfa - walk->registers->value[walk->arch->sp];

    if (cached->is_signal_frame)
        return true;
    if (!caller->is_in_code || (!size && caller == cached))
        return false;
    if (cached->is_inferred &&
        (size > MAX_INFERRED_FRAME || (!size && cached->key.is_return_address)))
        return false;
    return !walk->has_inferred_frame || rule_cache_is_after_call(walk->space, caller);
}

/* With a back chain, a thread's first function has either no frame above it, or an empty one whose
 * link is null. */
ALWAYS_INLINE bool ends_back_chain(const struct walk *walk)
{
    uint64_t link;

    return walk->cached->is_inferred && walk->arch->frame_chain.kind == CHAIN_BACK &&
           (!walk->cfa ||
            (load(walk, walk->cfa, &link) && !link && walk->cached->key.is_return_address));
}

/* Steps to the caller. Sets `*is_refuted` if the rules could be applied, but their result is
 * implausible. */
ALWAYS_INLINE enum unwind_result apply_row(struct walk *walk, bool *is_refuted)
{
    const struct cached_rules *cached = walk->cached;
    uint64_t pc;

    if (!cached->has_row)
        return UNWIND_UNKNOWN;
    const bool has_cfa = apply(walk, &cached->cfa, &walk->cfa);
    if (cached->return_address.kind == RULE_UNDEFINED || (has_cfa && ends_back_chain(walk)))
        return UNWIND_OUTERMOST;
    if (!has_cfa || !apply(walk, &cached->return_address, &pc))
        return UNWIND_UNKNOWN;
    pc &= cached->address_mask;
    walk->has_inferred_frame |= cached->is_inferred;
    if (!pc && cached->key.is_return_address && !cached->is_signal_frame && !cached->is_inferred)
        return UNWIND_OUTERMOST;
    struct cached_rules *caller = caller_rules(walk, pc);
    *is_refuted = !is_plausible(walk, caller);
    if (*is_refuted)
        return UNWIND_UNKNOWN;
    restore_registers(walk);
    register_set(walk->registers, walk->arch->pc, pc);
    walk->cached = caller;
    return UNWIND_CALLER;
}

/* Hand-written assembly can have wrong CFI, as memcpy does on i386. If the result is implausible,
 * the step is tried again by reading the code. */
ALWAYS_INLINE enum unwind_result step(struct walk *walk)
{
    for (;;) {
        bool is_refuted = false;
        const enum unwind_result result = apply_row(walk, &is_refuted);
        const struct rule_key *key = &walk->cached->key;

        if (!is_refuted || key->method != UNWIND_AUTO || walk->cached->is_inferred)
            return result;
        walk->cached = rule_cache_find(
            walk->space, &(struct rule_key){key->pc, UNWIND_FP, key->is_return_address});
    }
}

static bool walk_start(struct walk *walk, struct address_space *space,
                       const struct unwind_input *input, bool is_return_address,
                       struct registers *registers)
{
    const struct arch *arch = space->arch;

    if (!register_known(input->registers, arch->pc))
        return false;
    *registers = *input->registers;
    *walk = (struct walk){
        .space = space,
        .arch = arch,
        .input = input,
        .cached = rule_cache_find(space, &(struct rule_key){registers->value[arch->pc],
                                                            input->method, is_return_address}),
        .registers = registers,
    };
    return true;
}

size_t unwind_stack(struct address_space *space, const struct unwind_input *input,
                    struct stack_frame *frames, size_t capacity, bool *complete)
{
    enum unwind_result result = UNWIND_CALLER;
    struct registers registers;
    struct walk walk;
    size_t count = 0;

    *complete = false;
    if (!walk_start(&walk, space, input, false, &registers))
        return 0;
    while (count < capacity && result == UNWIND_CALLER) {
        /* A signal handler returns to the start of a trampoline, so no call precedes that pc. */
        frames[count++] =
            (struct stack_frame){walk.cached->key.pc, walk.cached->key.is_return_address &&
                                                          !walk.cached->is_signal_frame};

        struct cached_rules *callee = walk.cached;
        result = step(&walk);
        if (result != UNWIND_CALLER || input->omits_tail_calls || count == capacity)
            continue;
        if (callee->tail_caller != walk.cached)
            rule_cache_find_tail_calls(space, callee, walk.cached);
        for (size_t i = callee->tail_calls->count; i-- > 0 && count < capacity;)
            frames[count++] = callee->tail_calls->frames[i];
    }
    *complete = result == UNWIND_OUTERMOST;
    return count;
}

enum unwind_result unwind_step(struct address_space *space, const struct unwind_input *input,
                               bool *is_return_address, struct registers *caller, uint64_t *cfa)
{
    struct walk walk;

    if (!walk_start(&walk, space, input, *is_return_address, caller))
        return UNWIND_UNKNOWN;
    const enum unwind_result result = step(&walk);
    *is_return_address = walk.cached->key.is_return_address;
    *cfa = walk.cfa;
    return result;
}
