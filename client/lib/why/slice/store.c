/* Explains a write. A library call is judged as a whole, by its arguments; any other write by its
 * instruction. */
#include "client/lib/why/slice/store.h"

#include "client/lib/analysis/access_insn.h"
#include "client/lib/analysis/standard_library.h"
#include "client/lib/hit/hit_source.h"
#include "client/lib/target/context.h"
#include "client/lib/why/slice/call_site.h"
#include "client/lib/why/slice/slice.h"
#include "client/lib/why/slice/store_line.h"
#include "debuginfo/types/type.h"

bool store_is_update(const struct store *store)
{
    for (size_t i = 0; i < store->sources.count; i++)
        if (store->sources.items[i]->kind == LEAD_WORD &&
            store->sources.items[i]->word.address == store->word.address)
            return true;
    return false;
}

static struct trace trace_of(const struct lead *word, uint64_t value)
{
    const enum goal goal = word->trace.goal;

    /* Unoptimised code keeps a test's result in a local flag. */
    const bool is_flag =
        goal == GOAL_FAILED_TEST && word->is_local && word->word.size == 1 && !word->name;

    return (struct trace){goal == GOAL_FAILED_TEST && !is_flag ? GOAL_BAD_NUMBER : goal, true,
                          value, .is_chosen = is_flag};
}

static struct bounds judge_range(const struct snapshot *snapshot, const struct lead *word,
                                 uint64_t start, uint64_t size)
{
    const struct known_object object = object_at(snapshot, start);
    const struct bounds bounds = object_bounds(snapshot, &object, start, size, word->word.address);
    const struct bounds as_read =
        object_bounds(snapshot, &word->use.meant, start, size, word->word.address);

    /* An array of bytes may be a pool that holds structs. */
    return as_read.kind && (!bounds.kind || type_is_byte_array(object.type)) ? as_read : bounds;
}

/* The word that a copy of a range has taken the value from. A copy of whole structs passes on what
 * is known of their type. */
static struct lead *source_of_copy(struct snapshot *snapshot, const struct store *store,
                                   const struct lead *word, uint64_t address)
{
    struct lead *source = lead_for_word(snapshot, address, word->word.size, word->trace.goal);

    source->stack = store->stack;
    if (store->use.bounds.kind == BOUNDS_WHOLE_STRUCT && !source->use.meant.size &&
        word->use.meant.size) {
        source->use.meant =
            (struct known_object){word->use.meant.start + address - word->word.address,
                                  word->use.meant.size, .type = word->use.meant.type};
    }
    return source;
}

static const struct lead *find_base(struct snapshot *snapshot, const struct call_site *call,
                                    size_t position, struct estimate value)
{
    struct leads bases = {0};

    slice_location(snapshot, &call->cursor, location_of_argument(snapshot->arch, position),
                   (struct trace){GOAL_BASE, value.is_known, .value = value.value}, &bases);
    return bases.count ? bases.items[0] : NULL;
}

/* How many bytes the call was asked to write, if it is one that may write whole structs. */
static struct estimate find_size(struct snapshot *snapshot, const struct call_site *call)
{
    if (call->callee.kind == CALL_TEXT)
        return (struct estimate){.is_known = true};

    struct estimate size = call_site_argument(snapshot, call, 2);
    if (!strcmp(call->callee.name, "fread")) {
        const struct estimate each = call_site_argument(snapshot, call, 1);

        size.is_known &= each.is_known;
        size.value *= each.value;
    }
    return size;
}

/* Returns false if the arguments are unknown, or do not fit the write. */
static bool explain_call(struct snapshot *snapshot, const struct call_site *call,
                         const struct lead *word, struct store *store)
{
    const enum call_kind kind = call->callee.kind;
    const bool is_sized = kind == CALL_COPY || kind == CALL_FILL;
    const struct estimate start = call_site_argument(snapshot, call, call->callee.destination);
    const struct estimate size = find_size(snapshot, call);
    const uint64_t address = word->word.address, end = address + word->word.size;

    store->use.pointer = find_base(snapshot, call, call->callee.destination, start);
    if (!start.is_known || !size.is_known || start.value >= end ||
        (size.value && start.value < address && size.value <= address - start.value))
        return false;
    store->use.base = start.value;
    store->use.bounds = judge_range(snapshot, word, start.value, size.value);
    if (is_sized)
        store->size =
            MIN(end - start.value, size.value) - (MAX(address, start.value) - start.value);
    if (kind != CALL_COPY || store->size < word->word.size)
        return true;

    const struct estimate from = call_site_argument(snapshot, call, 1);
    if (!from.is_known)
        return false;
    struct lead *source = source_of_copy(snapshot, store, word, from.value + address - start.value);
    /* memmove may have overwritten its source by now. */
    if (source->word.value != store->word.value &&
        (from.used_memory || !ranges_overlap(from.value, size.value, start.value, size.value)))
        return false;
    source->word.value = store->word.value;
    source->use.base = from.value;
    source->use.pointer = find_base(snapshot, call, 1, from);
    leads_add(&store->sources, source);
    return true;
}

const struct store *store_complete(struct snapshot *snapshot, const struct store *store,
                                   const struct lead *word)
{
    struct call_site call = {.callee = store->callee};
    struct store whole = *store;

    whole.call = NULL;
    if (!cursor_at_frame(snapshot, 0, &call.cursor) || !explain_call(snapshot, &call, word, &whole))
        return NULL;
    return pool_keep(snapshot->subject->evidence->pool, xmemdup(&whole, sizeof whole));
}

/* A string instruction keeps its source at a fixed distance from its destination. */
static void explain_repeated(struct snapshot *snapshot, const struct insn *insn,
                             const struct lead *word, struct store *store)
{
    const uint64_t *value = snapshot->frames[0].registers.value;
    const struct memory_operand *load = insn_load(insn);

    if (load)
        leads_add(&store->sources, source_of_copy(snapshot, store, word,
                                                  word->word.address + value[load->base] -
                                                      value[insn_store(insn)->base]));
}

/* How many of the word's bytes the instruction wrote. It counts as all if that is unknown. */
static uint8_t bytes_written(const struct access_insn *access, const struct word *word)
{
    if (!access->size)
        return word->size;
    return MIN(access->address + access->size, word->address + word->size) -
           MAX(access->address, word->address);
}

static void explain_instruction(struct snapshot *snapshot, const struct access_insn *access,
                                const struct lead *word, struct store *store)
{
    const struct word *bytes = &store->word;
    struct cursor cursor;

    if (!access->has_pc || access->frame != FRAME_SAME)
        return;
    if (!cursor_at_instruction(snapshot, access->pc, &cursor) || !insn_store(&cursor.node->insn)) {
        leads_add(&store->sources,
                  POOL_NEW(snapshot->subject->evidence->pool, struct lead, .kind = LEAD_LOST));
        return;
    }

    const struct insn *insn = &cursor.node->insn;
    if (insn->repeats) {
        explain_repeated(snapshot, insn, word, store);
        return;
    }
    store->size = bytes_written(access, bytes);
    if (store->callee.kind == CALL_OTHER)
        store->use =
            slice_memory_use(snapshot, &cursor, insn_store(insn), bytes->address, bytes->size);
    if (store->use.base && store->use.is_number && !store->use.bounds.kind)
        store->use.bounds = judge_range(snapshot, word, store->use.base, 0);
    if (store->size == bytes->size)
        slice_definition(
            snapshot, &cursor,
            (struct location){LOCATION_MEMORY, .size = bytes->size, .address = bytes->address},
            trace_of(word, bytes->value), &store->sources);
}

static const struct hit *read_hit(const struct subject *subject, const struct hit_event *record,
                                  const struct lead *word, struct stack *stack)
{
    const struct process *process = subject->process;
    const struct object object = {word->word.address, word->word.size, .type = word->type};
    const char *what =
        word->name
            ?: evidence_format(subject->evidence, "0x%llx", (unsigned long long)object.address);
    const struct hit_source source = {.what = what,
                                      .id = record->event.watch,
                                      .access = ACCESS_WRITE,
                                      .engine = subject->engine,
                                      .process = process,
                                      .object = &object,
                                      .name = word->name};
    const struct hit *read =
        hit_read(process->session->hit_reader, &source, process, HIT_OWNER_OWN, record, NULL);

    if (!read)
        return NULL;

    struct hit hit = *read;
    hit.stack = stack;
    return evidence_copy_hit(subject->evidence, &hit);
}

static void set_stack(const struct snapshot *snapshot, const struct access_insn *access,
                      struct store *store)
{
    /* The thread has stopped after the write, and may be on the next line already. */
    if (!access->has_pc) {
        store->stack = snapshot_stack(snapshot, NULL, 0, 0);
        if (!store->is_by_kernel && !frame_is_standard_library(&store->stack->origin->source))
            evidence_doubt_line(snapshot->subject->evidence, store->stack);
        return;
    }

    const struct store_line line = store_line_find(snapshot, access->pc);
    store->stack = snapshot_stack(snapshot, &(struct stack_frame){line.pc, false}, 1,
                                  access->frame == FRAME_CALLER ? 2 : 1);
    if (line.is_doubtful)
        evidence_doubt_line(snapshot->subject->evidence, store->stack);
}

const struct store *store_explain(const struct subject *subject, const struct hit_event *record,
                                  const struct lead *word)
{
    const struct arch *arch = subject->process->arch;
    AUTO(snapshot_free) struct snapshot *snapshot = snapshot_new(subject, &record->registers);
    struct store *store =
        POOL_NEW(subject->evidence->pool, struct store, .word = word->word,
                 .is_by_kernel = record->flags & HIT_KERNEL, .size = word->word.size);
    struct access_insn access;
    struct call_site call = {0};
    size_t frame;

    access_insn_find(subject->process->insn_cache, record, &snapshot->memory, &access);
    set_stack(snapshot, &access, store);
    store->word.value = bytes_load(record->new.bytes, word->word.size, arch->big_endian);
    store->owner = frame_holding(snapshot, word->word.address, &frame);
    /* A library function's own frame is not what it was asked to write. */
    if (call_site_find(snapshot, &call) &&
        (call_is_allocator(call.callee.kind) || !store->owner.cfa || frame > call.frame))
        store->callee = call.callee;
    /* The slice is about the moment before the write. */
    if (!(record->flags & HIT_NO_OLD))
        snapshot->overwritten =
            (struct byte_range){record->address, record->size, record->old.bytes};

    const bool is_judged_by_call =
        store->callee.kind != CALL_OTHER && store->callee.destination >= 0;
    if (is_judged_by_call && !explain_call(snapshot, &call, word, store))
        store->call = lead_for_site(snapshot, &call.cursor, SITE_COPY_CALL, (struct location){0},
                                    (struct trace){0});
    /* Where the allocator takes its own links from matters only if they are damaged. */
    const bool is_allocators_own =
        (store->callee.kind == CALL_ALLOCATE || store->callee.kind == CALL_FREE) &&
        word->role != ROLE_HEAP_METADATA;
    if (!is_judged_by_call && !is_allocators_own && !store->is_by_kernel &&
        store->callee.kind != CALL_INPUT)
        explain_instruction(snapshot, &access, word, store);
    /* scanf has no single destination. Only the size of its store tells text from a number. */
    if (!is_judged_by_call && !store->is_by_kernel && store->callee.kind == CALL_INPUT)
        store->size = bytes_written(&access, &store->word);
    store->hit = read_hit(subject, record, word, store->stack);
    return store->hit ? store : NULL;
}
