/* Unwinds and symbolises stacks. Whole stacks are cached by their list of pcs, and frames by pc. */
#include "client/lib/analysis/stack_cache.h"

#include "base/hash.h"
#include "client/lib/analysis/kallsyms.h"
#include "debuginfo/elf/module.h"
#include "proto/event.h"

enum {
    /* The cache is emptied once it holds this many frames, since a recursive program can have any
     * number of distinct stacks. */
    CACHED_FRAMES_MAX = 1 << 18,
    CACHED_PLACES_MAX = 1 << 16,
    IGNORE_DEPTH = 1024,
    FIRST_FRAMES_BYTES = 16 << 10,
    FRAME_BYTES = 2 << 10,
};

/* The frames at one pc: a function, and those inlined into it there. */
struct place {
    uint64_t key;
    size_t references, count;
    bool is_ignored;
    UT_hash_handle hh;
    struct frame frames[];
};

struct stack_cache {
    struct address_space *space;
    struct kallsyms *kernel;
    const struct stack_rules *rules;
    uint64_t generation;
    struct stack *table, *latest;
    struct place *places;
    size_t cached_frames, capacity;
    struct stack_frame *unwound;
    uint64_t *key;
};

/* Marks a pc in a key as a return address. No architecture has this bit in a user address. Every
 * kernel address has it, so it can be put back there. */
#define RETURN_MARK (UINT64_C(1) << 63)

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static size_t unwind_depth(const struct stack_rules *rules)
{
    return MAX(rules->depth, rules->ignored_count ? IGNORE_DEPTH : 1);
}

size_t stack_bytes_needed(const struct stack_rules *rules, bool with_arguments)
{
    if (!rules->depth && !rules->ignored_count && !with_arguments)
        return 0;
    return MIN(FIRST_FRAMES_BYTES + unwind_depth(rules) * FRAME_BYTES, HIT_STACK_MAX);
}

struct stack_cache *stack_cache_new(struct address_space *space, const struct stack_rules *rules)
{
    struct stack_cache *stacks = NEW(struct stack_cache);

    stacks->space = space;
    stacks->rules = rules;
    stacks->capacity = unwind_depth(rules);
    stacks->unwound = xcalloc(stacks->capacity + 1, sizeof *stacks->unwound);
    stacks->key = xcalloc(stacks->capacity + 2, sizeof *stacks->key);
    return stacks;
}

void stack_cache_set_kernel(struct stack_cache *stacks, struct kallsyms *symbols)
{
    stacks->kernel = symbols;
}

static void place_drop(struct place *place)
{
    if (--place->references)
        return;
    for (size_t i = 0; i < place->count; i++)
        free(place->frames[i].rendered);
    free(place);
}

struct stack *stack_keep(struct stack *stack)
{
    stack->references++;
    return stack;
}

void stack_drop(struct stack *stack)
{
    if (!stack || --stack->references)
        return;
    for (size_t i = 0; i < stack->place_count; i++)
        place_drop(stack->places[i]);
    free(stack->places);
    free(stack->frames);
    free(stack->key);
    free(stack);
}

static void forget_stacks(struct stack_cache *stacks)
{
    HASH_FREE(stacks->table, stack_drop);
    stacks->cached_frames = 0;
    stacks->latest = NULL;
}

static void forget_all(struct stack_cache *stacks)
{
    forget_stacks(stacks);
    HASH_FREE(stacks->places, place_drop);
}

void stack_cache_free(struct stack_cache *stacks)
{
    if (!stacks)
        return;
    forget_all(stacks);
    free(stacks->unwound);
    free(stacks->key);
    free(stacks);
}

/* The C library resolves memset to a variant such as __memset_avx2, which has no symbol `memset`.
 * So the variants are recognised by their names. */
static bool is_variant(const char *function, const char *wanted)
{
    AUTO_FREE char *prefix = xasprintf("__%s_", wanted);

    return function && (!strncmp(function, prefix, strlen(prefix)) ||
                        (!strcmp(wanted, "memcpy") && strstr(function, "__memmove_") == function));
}

static bool is_ignored(const struct stack_cache *stacks, const struct place *place, uint64_t pc)
{
    const struct source_frame *outer = &place->frames[place->count - 1].source;
    const bool is_libc = outer->module && strstr(outer->module, "/libc.so");

    for (size_t i = 0; i < stacks->rules->ignored_count; i++)
        if (lines_frame_is(stacks->space, pc, stacks->rules->ignored[i]) ||
            (stacks->kernel && !strcmp(outer->function ?: "", stacks->rules->ignored[i])) ||
            (is_libc && is_variant(outer->function, stacks->rules->ignored[i])))
            return true;
    return false;
}

static struct place *find_place(struct stack_cache *stacks, uint64_t key)
{
    const uint64_t pc = stacks->kernel ? key | RETURN_MARK : key & ~RETURN_MARK;
    const uint64_t within = pc - !!(key & RETURN_MARK);
    struct source_frame in_kernel;
    const struct source_frame *sources = &in_kernel;
    struct place *place;

    HASH_FIND_BYHASHVALUE(hh, stacks->places, &key, sizeof key, (unsigned)mix(0, key), place);
    if (place)
        return place;

    struct loaded_module loaded;
    const uint64_t bias = address_space_module_at(stacks->space, pc, &loaded) ? loaded.bias : 0;
    const size_t count = stacks->kernel ? 1 : lines_at(stacks->space, within, &sources);
    if (stacks->kernel)
        in_kernel = kallsyms_frame_at(stacks->kernel, within);
    place = xcalloc(1, sizeof *place + count * sizeof *place->frames);
    place->key = key;
    place->references = 1;
    place->count = count;
    for (size_t i = 0; i < count; i++)
        place->frames[i] =
            (struct frame){.pc = pc, .file_address = pc - bias, .source = sources[i]};
    place->is_ignored = is_ignored(stacks, place, within);
    HASH_ADD_BYHASHVALUE(hh, stacks->places, key, sizeof key, (unsigned)mix(0, key), place);
    return place;
}

/* The module counts too, since after dlclose another library may have the same pc. */
static uint64_t add_to_identity(uint64_t identity, const struct frame *frame)
{
    return mix(mix(identity, frame->pc), (uintptr_t)frame->source.module);
}

static void add_frames(struct stack *stack, size_t depth, size_t left_out)
{
    size_t total = 0;

    for (size_t i = 0; i < stack->place_count; i++)
        total += stack->places[i]->count;
    left_out = MIN(left_out, stack->places[0]->count - 1);
    total -= left_out;
    stack->is_complete &= total <= depth;
    stack->is_too_deep = !stack->is_complete && total >= depth;
    stack->frames = xcalloc(MIN(total, depth), sizeof(struct frame *));
    stack->origin = stack->places[0]->frames + left_out;
    stack->identity = add_to_identity(0, stack->origin);
    for (size_t i = 0; i < stack->place_count; i++)
        for (size_t j = i ? 0 : left_out; j < stack->places[i]->count && stack->count < depth;
             j++) {
            struct frame *frame = stack->frames[stack->count++] = &stack->places[i]->frames[j];

            stack->identity = add_to_identity(stack->identity, frame);
        }
}

/* Builds the stack for `stacks->key`. The key's first word is the inline depth, shifted left by one
 * bit that says "complete". Then come `count` pcs, with RETURN_MARK on return addresses. */
static struct stack *name_stack(struct stack_cache *stacks, size_t count)
{
    struct stack *stack = NEW(struct stack);

    stack->references = 1;
    stack->key_size = (count + 1) * sizeof *stack->key;
    stack->key = xmemdup(stacks->key, stack->key_size);
    stack->is_complete = stack->key[0] & 1;
    stack->place_count = count;
    stack->places = xcalloc(count, sizeof(struct place *));
    for (size_t i = 0; i < count; i++) {
        struct place *place = stack->places[i] = find_place(stacks, stack->key[i + 1]);

        place->references++;
        stack->is_ignored |= place->is_ignored;
    }
    add_frames(stack, stacks->rules->depth, stack->key[0] >> 1);
    return stack;
}

static struct stack *find_stack(struct stack_cache *stacks, size_t count)
{
    const size_t size = (count + 1) * sizeof *stacks->key;
    struct stack *stack = stacks->latest;
    uint64_t hash = 0;

    if (stack && stack->key_size == size && !memcmp(stack->key, stacks->key, size))
        return stack;
    for (size_t i = 0; i <= count; i++)
        hash = mix(hash, stacks->key[i]);
    HASH_FIND_BYHASHVALUE(hh, stacks->table, stacks->key, size, (unsigned)hash, stack);
    if (stack)
        return stack;

    if (stacks->cached_frames > CACHED_FRAMES_MAX)
        forget_stacks(stacks);
    stack = name_stack(stacks, count);
    stacks->cached_frames += count + sizeof *stack / sizeof *stack->key;
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, stacks->table, stack->key, size, (unsigned)hash, stack);
    return stack;
}

static void drop_stale_entries(struct stack_cache *stacks)
{
    const uint64_t generation = address_space_generation(stacks->space);

    if (generation != stacks->generation || HASH_COUNT(stacks->places) > CACHED_PLACES_MAX)
        forget_all(stacks);
    stacks->generation = generation;
}

const struct frame *stack_cache_frame_at(struct stack_cache *stacks, uint64_t pc)
{
    drop_stale_entries(stacks);
    return find_place(stacks, pc & ~RETURN_MARK)->frames;
}

/* The kernel follows frame pointers, and so skips the caller of a function that has no frame yet.
 * That caller is in the link register, unless a call has left this function's own address there.
 * Returns 0 if nothing is missing. */
static uint64_t find_unsaved_caller(const struct stack_cache *stacks,
                                    const struct registers *registers, const uint64_t *pcs)
{
    /* The higher bits may hold a signature. All the kernel's code has the same ones. */
    const uint64_t low_bits = (UINT64_C(1) << 39) - 1;
    const int link = address_space_arch(stacks->space)->link;

    if (link == REGISTER_NONE)
        return 0;

    const uint64_t caller = (registers->value[link] & low_bits) | (pcs[0] & ~low_bits);
    const char *function = kallsyms_frame_at(stacks->kernel, caller - 1).function;
    return function && caller != pcs[1] &&
                   function != kallsyms_frame_at(stacks->kernel, pcs[0]).function
               ? caller
               : 0;
}

static size_t take_kernel_frames(const struct stack_cache *stacks, const struct unwind_input *input,
                                 size_t most, bool *complete)
{
    const uint64_t *pcs = (const void *)input->stack;
    const size_t recorded = input->stack_size / sizeof *pcs;
    const uint64_t caller = recorded > 1 ? find_unsaved_caller(stacks, input->registers, pcs) : 0;
    const size_t count = recorded + (caller != 0);

    for (size_t i = 0; i < MIN(count, most); i++)
        stacks->unwound[i] = (struct stack_frame){
            .pc = caller && i == 1 ? caller : pcs[i - (caller && i)], .is_return_address = true};
    *complete = count && count <= most && recorded < KERNEL_FRAMES_MAX;
    return MIN(count, most);
}

struct stack *stack_cache_find(struct stack_cache *stacks, const struct unwind_input *input,
                               const struct stack_top *top)
{
    const size_t skipped = top && top->frame == FRAME_CALLER,
                 added = top && top->frame == FRAME_CALLEE;
    bool complete = false;
    const size_t found =
        stacks->kernel ? take_kernel_frames(stacks, input, stacks->capacity + skipped, &complete)
                       : unwind_stack(stacks->space, input, stacks->unwound,
                                      stacks->capacity + skipped, &complete);
    const size_t count = MAX(found + added, skipped + 1) - skipped;

    drop_stale_entries(stacks);
    stacks->key[0] = (top ? top->inline_depth : 0) << 1 | complete;
    stacks->key[1] = top ? top->pc : input->registers->value[address_space_arch(stacks->space)->pc];
    stacks->key[1] &= ~RETURN_MARK;
    for (size_t i = 1; i < count; i++) {
        const struct stack_frame *frame = &stacks->unwound[i + skipped - added];

        stacks->key[i + 1] = frame->pc | (frame->is_return_address || i == added ? RETURN_MARK : 0);
    }
    return stacks->latest = find_stack(stacks, count);
}

struct stack *stack_cache_name(struct stack_cache *stacks, const struct stack_frame *frames,
                               size_t count, bool is_complete)
{
    drop_stale_entries(stacks);
    stacks->key[0] = is_complete && count <= stacks->capacity;
    count = MIN(count, stacks->capacity);
    for (size_t i = 0; i < count; i++)
        stacks->key[i + 1] =
            (frames[i].pc & ~RETURN_MARK) | (frames[i].is_return_address ? RETURN_MARK : 0);
    return stacks->latest = find_stack(stacks, count);
}
