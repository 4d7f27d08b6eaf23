/* Tells whether two records have the same call stack, without unwinding them. */
#include "daemon/engine/inline/stack_keys.h"

#include <sys/mman.h>

#include "daemon/engine/mappings.h"

enum {
    KNOWN_WORDS = 1 << 12,
    CHUNK = 1024,
    CALL_MAX = 7,
    /* A weight's low bits count signal frames. */
    SIGNAL_FRAME_BITS = 16,
    /* In a signal frame, in words from the handler's return address. */
    SAVED_RBP = 16,
    SAVED_RSP = 21,
    SAVED_RIP = 22,
};

/* mov $SYS_rt_sigreturn,%rax; syscall */
static const uint8_t signal_return[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};

enum word_kind { WORD_DATA, WORD_RETURN, WORD_SIGNAL_RETURN };

struct stack_keys {
    const struct target *target;
    uint64_t generation, changes;
    UT_array *code; /* of struct mapping, ascending */
    struct inline_window all_code;
    struct {
        uint64_t value;
        enum word_kind kind;
    } known[KNOWN_WORDS];
    /* A counter can run through the addresses of code, so the code is read a chunk at a time. */
    uint64_t chunk_address;
    uint8_t chunk[CALL_MAX + CHUNK + sizeof signal_return];
};

struct stack_keys *stack_keys_new(const struct target *target)
{
    struct stack_keys *keys = NEW(struct stack_keys);

    keys->target = target;
    keys->changes = UINT64_MAX;
    keys->code = ARRAY_NEW(struct mapping);
    stack_keys_refresh(keys);
    return keys;
}

void stack_keys_free(struct stack_keys *keys)
{
    if (keys)
        array_free(keys->code);
    free(keys);
}

static void add_if_code(const struct mapping *mapping, void *code)
{
    if ((mapping->protection & PROT_EXEC) && (int64_t)mapping->start > 0)
        array_push(code, mapping);
}

bool stack_keys_refresh(struct stack_keys *keys)
{
    const uint64_t changes = mappings_count_changes(keys->target->mappings);

    if (TAKE_AS(keys->changes, changes) == changes)
        return false;

    AUTO(array_free) UT_array *code = ARRAY_NEW(struct mapping);
    proc_mappings(keys->target->dir, add_if_code, code);
    if (!utarray_len(code))
        return false;

    const struct mapping *mappings = ARRAY_DATA(const struct mapping, code);
    keys->all_code = (struct inline_window){mappings->start, mappings[utarray_len(code) - 1].end};
    array_free(keys->code);
    keys->code = TAKE(code);
    memset(keys->known, 0, sizeof keys->known);
    keys->chunk_address = 0;
    keys->generation++;
    return true;
}

static int compare_with_mapping(const void *value, const void *element)
{
    const struct mapping *mapping = element;

    return *(const uint64_t *)value < mapping->start ? -1
                                                     : *(const uint64_t *)value >= mapping->end;
}

static bool follows_call(const uint8_t *code)
{
    for (int length = 2; length <= CALL_MAX; length++)
        if (code[-length] == 0xff && (code[1 - length] & 0x38) == 0x10)
            return true;
    return code[-5] == 0xe8;
}

/* Whatever cannot be read, or may have been rewritten, could be a return address. */
static enum word_kind classify(struct stack_keys *keys, uint64_t value)
{
    const struct mapping *mapping = bsearch(&value, keys->code->d, utarray_len(keys->code),
                                            sizeof *mapping, compare_with_mapping);
    const struct memory memory = target_memory(keys->target);
    const uint64_t start = value & -CHUNK;

    if (!mapping || !mapping->inode)
        return mapping ? WORD_RETURN : WORD_DATA;
    if (keys->chunk_address != start)
        keys->chunk_address =
            memory_read(&memory, start - CALL_MAX, keys->chunk, sizeof keys->chunk) ? start : 0;
    if (keys->chunk_address != start)
        return WORD_RETURN;

    const uint8_t *code = keys->chunk + CALL_MAX + value % CHUNK;
    return !memcmp(code, signal_return, sizeof signal_return) ? WORD_SIGNAL_RETURN
           : follows_call(code)                               ? WORD_RETURN
                                                              : WORD_DATA;
}

static uint64_t weigh(struct stack_keys *keys, uint64_t address, uint64_t value)
{
    if (!window_holds(keys->all_code, value))
        return 0;

    __typeof__(*keys->known) *known = &keys->known[key_mix(0, value) % KNOWN_WORDS];
    if (known->value != value) {
        known->value = value;
        known->kind = classify(keys, value);
    }
    return known->kind == WORD_DATA ? 0
                                    : key_mix(key_mix(0, address), value) << SIGNAL_FRAME_BITS |
                                          (known->kind == WORD_SIGNAL_RETURN);
}

static uint64_t sum_weights(const struct lane *lane, uint64_t low, uint64_t high)
{
    uint64_t sum = 0;

    for (; low < high; low += 8)
        sum += lane->weights[lane_index(low)];
    return sum;
}

/* The red zone holds no frame. */
static struct inline_window frames_of(const struct lane *lane)
{
    return (struct inline_window){MIN(lane->window.low + INLINE_STACK_BELOW, lane->window.high),
                                  lane->window.high};
}

void stack_keys_begin(struct stack_keys *keys, struct lane *lane)
{
    const struct inline_window now = frames_of(lane), before = lane->summed;

    if (TAKE_AS(lane->generation, keys->generation) != keys->generation) {
        for (uint64_t at = lane->window.low; at < lane->window.high; at += 8)
            lane->weights[lane_index(at)] = weigh(keys, at, lane->state.words[lane_index(at)]);
    } else if (now.low == before.low && now.high == before.high) {
        return;
    } else if (MAX(now.low, before.low) < MIN(now.high, before.high)) {
        lane->summed = (struct inline_window){MAX(now.low, before.low), MIN(now.high, before.high)};
        lane->sum -= sum_weights(lane, before.low, lane->summed.low) +
                     sum_weights(lane, lane->summed.high, before.high);
        lane->has_links = false;
        return;
    }
    lane->summed = (struct inline_window){now.low, now.low};
    lane->sum = 0;
    lane->has_links = false;
}

void stack_keys_set_word(struct stack_keys *keys, struct lane *lane, uint64_t address,
                         uint64_t value)
{
    const uint64_t index = lane_index(address), weight = weigh(keys, address, value);

    if (window_holds(lane->summed, address))
        lane->sum += weight - lane->weights[index];
    lane->has_links &= !window_holds(lane->window, value) &&
                       !window_holds(lane->window, lane->state.words[index]) &&
                       !weight == !lane->weights[index];
    lane->weights[index] = weight;
}

/* Where a function has used alloca, only the frame pointer says which return address is its own. */
static uint64_t hash_links(const struct lane *lane, uint64_t link)
{
    uint64_t hash = 0;

    for (uint64_t floor = 0; link > floor && window_holds(lane->summed, link + 8) &&
                             lane->weights[lane_index(link + 8)];
         link = lane->state.words[lane_index(floor = link)])
        hash = key_mix(hash, link);
    return hash;
}

static uint64_t hash_signal_frames(const struct lane *lane)
{
    const uint64_t *words = lane->state.words;
    uint64_t hash = 0;

    for (uint64_t at = lane->summed.low; at + 8 * SAVED_RIP < lane->summed.high; at += 8)
        if (lane->weights[lane_index(at)] & 1)
            hash = key_mix(key_mix(key_mix(hash, words[lane_index(at + 8 * SAVED_RIP)]),
                                   words[lane_index(at + 8 * SAVED_RSP)]),
                           hash_links(lane, words[lane_index(at + 8 * SAVED_RBP)]));
    return hash;
}

uint64_t stack_keys_finish(struct lane *lane)
{
    const struct inline_window now = frames_of(lane);
    const uint64_t *registers = lane->state.registers;

    lane->sum += sum_weights(lane, now.low, lane->summed.low) +
                 sum_weights(lane, lane->summed.high, now.high);
    lane->summed = now;
    if (!TAKE_AS(lane->has_links, true))
        lane->links = hash_links(lane, registers[INLINE_RBP]);

    const uint64_t key =
        key_mix(key_mix(lane->sum + lane->links, registers[INLINE_PC]), registers[INLINE_RSP]);
    return lane->sum % (1 << SIGNAL_FRAME_BITS) ? key_mix(key, hash_signal_frames(lane)) : key;
}
