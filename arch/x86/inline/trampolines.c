/* Writes the code for a plan. Nothing here may change the flags before they are saved. */
#include "arch/x86/inline/trampolines.h"

#define IN_FRAME(member) ((int32_t)offsetof(struct inline_frame, member))
#define SAVED(number) (IN_FRAME(registers) + 8 * (number))

enum {
    ALL_GENERAL = 0xffff & ~(1 << INLINE_RSP),
    FIRST_SAVED = 1 << INLINE_RAX | 1 << INLINE_RCX,
    PRESERVED = 1 << INLINE_RBX | 1 << INLINE_RBP | 0xf000, /* by a function, for its caller */
    WIDEST_STORE = 64,
    JUMP_IF_RCX_ZERO = 0xe3,
};

#define REGISTERS_FOREACH(number, set)                                                             \
    for (int(number) = 0; (number) < INLINE_GENERAL; (number)++)                                   \
        if ((set) >> (number) & 1)

/* A jump to an instruction of the program, which goes to its copy if it has one. */
struct link {
    struct distance distance;
    uint64_t original;
};

struct writer {
    struct trampolines *result;
    struct assembler *code;
    const struct plan *plan;
    uint64_t region;
    const struct inline_config *config;
    uint64_t *labels; /* the address of each copy */
    UT_array *links;
};

static struct mark *mark(const struct writer *writer, enum trampoline_state state,
                         uint64_t original)
{
    return array_push(writer->result->marks, &(struct mark){.address = assembler_here(writer->code),
                                                            .original = original,
                                                            .state = state,
                                                            .site.written = {-1, -1}});
}

static void link_to(const struct writer *writer, struct distance distance, uint64_t original)
{
    array_push(writer->links, &(struct link){distance, original});
}

static void jump_on(const struct writer *writer, uint64_t original)
{
    mark(writer, STATE_PLAIN, original);
    link_to(writer, ASSEMBLE_JUMP(writer->code, 4, JUMP_NEAR), original);
}

static void write_copy(const struct writer *writer, const struct code_insn *insn)
{
    struct assembler *code = writer->code;
    const size_t start = utstring_len(&code->code), rest = insn->length - insn->distance_at - 4;

    if (insn->flow == CODE_JUMPS) {
        link_to(writer, ASSEMBLE_JUMP(code, 4, JUMP_NEAR), insn->target);
    } else if (insn->flow == CODE_BRANCHES) {
        link_to(writer, ASSEMBLE_JUMP(code, 4, 0x0f, 0x80 | insn->condition), insn->target);
    } else {
        assemble_bytes(code, insn->bytes, insn->length);
        /* The distance counts from the end of the instruction, which may lie further on. */
        if (insn->distance_at)
            assembler_resolve(code, (struct distance){start + insn->distance_at + 4, 4},
                              insn->target - rest);
    }
}

static void save(struct assembler *code, uint16_t set)
{
    REGISTERS_FOREACH(number, set)
    assemble_memory(code, MOVE_TO_MEMORY, number, INLINE_RSP, SAVED(number));
}

static void load(struct assembler *code, uint16_t set, int base)
{
    REGISTERS_FOREACH(number, set)
    assemble_memory(code, MOVE_FROM_MEMORY, number, base, SAVED(number));
}

static void save_flags(struct assembler *code, int base, int32_t offset)
{
    ASSEMBLE(code, 0x9f, 0x0f, 0x90, 0xc0, 0x66, 0x89); /* lahf; seto %al; mov %ax */
    assemble_operand(code, INLINE_RAX, base, offset);
}

static void load_flags(struct assembler *code, int base, int32_t offset)
{
    ASSEMBLE(code, 0x0f, 0xb7); /* movzwl to %eax */
    assemble_operand(code, INLINE_RAX, base, offset);
    assemble_set_flags(code);
}

static void set_byte(struct assembler *code, int base, int32_t offset, uint8_t value)
{
    ASSEMBLE(code, 0xc6);
    assemble_operand(code, 0, base, offset);
    ASSEMBLE(code, value);
}

static void open_frame(const struct writer *writer, uint64_t original)
{
    assemble_memory(writer->code, LOAD_ADDRESS, INLINE_RSP, INLINE_RSP, -INLINE_FRAME_SIZE);
    mark(writer, STATE_LOWERED, original);
    save(writer->code, FIRST_SAVED);
    mark(writer, STATE_PARTLY_SAVED, original);
}

static void close_frame(struct assembler *code)
{
    assemble_memory(code, LOAD_ADDRESS, INLINE_RSP, INLINE_RSP, INLINE_FRAME_SIZE);
}

/* Saves the rest of the state, and calls the runtime. Returns the mark of that call. */
static struct mark *call_runtime(const struct writer *writer, uint64_t original,
                                 enum inline_entry entry, uint64_t site)
{
    struct assembler *code = writer->code;

    save_flags(code, INLINE_RSP, IN_FRAME(flags));
    set_byte(code, INLINE_RSP, IN_FRAME(is_stored), false);
    save(code, ALL_GENERAL & ~FIRST_SAVED);

    struct mark *saved = mark(writer, STATE_SAVED, original);
    assemble_memory(code, MOVE_TO_MEMORY, INLINE_RSP, INLINE_RSP, IN_FRAME(mark));
    ASSEMBLE(code, 0x48, 0x89, 0xe7); /* mov %rsp,%rdi */
    assemble_constant(code, INLINE_RSI, writer->region);
    assemble_constant(code, INLINE_RDX, site);
    assemble_call(code, writer->region + entry);
    ASSEMBLE(code, 0x48, 0xf7, 0x14, 0x24); /* notq (%rsp), which spoils the mark */
    return saved;
}

static void restore_all(struct assembler *code, int32_t flags)
{
    load_flags(code, INLINE_RSP, flags);
    load(code, ALL_GENERAL & ~PRESERVED, INLINE_RSP);
}

/* The function `execute` of struct inline_site. */
static void write_execute(struct assembler *code, const struct store_insn *store)
{
    const int frame = store->base == INLINE_RDI ? INLINE_RSI : INLINE_RDI;

    REGISTERS_FOREACH(number, store->uses & PRESERVED)
    assemble_push(code, number);
    assemble_push(code, INLINE_RSI);
    if (store->uses_flags)
        load_flags(code, INLINE_RSI, IN_FRAME(flags));
    if (frame == INLINE_RDI)
        ASSEMBLE(code, 0x48, 0x87, 0xf7); /* xchg %rsi,%rdi */
    load(code, store->uses & ~(1 << frame), frame);
    load(code, store->uses & 1 << frame, frame);
    assemble_bytes(code, store->redirected.bytes, store->redirected.length);
    assemble_pop(code, store->base);
    for (int i = 0; i < 2 && store->written[i] >= 0; i++)
        assemble_memory(code, MOVE_TO_MEMORY, store->written[i], store->base,
                        IN_FRAME(results) + 8 * i);
    if (store->uses_flags)
        save_flags(code, store->base, IN_FRAME(new_flags));
    for (int number = INLINE_GENERAL; number-- > 0;)
        if ((store->uses & PRESERVED) >> number & 1)
            assemble_pop(code, number);
    ASSEMBLE(code, 0xc3);
}

/* Loads the old bytes into rax and the new ones into rcx, and then does `lock cmpxchg`. */
static void write_exchange(struct assembler *code, uint8_t size)
{
    if (size == 1)
        ASSEMBLE(code, 0x0f, 0xb6, 0x02, 0x0f, 0xb6, 0x09, 0xf0, 0x0f, 0xb0, 0x0f);
    else if (size == 2)
        ASSEMBLE(code, 0x0f, 0xb7, 0x02, 0x0f, 0xb7, 0x09, 0x66, 0xf0, 0x0f, 0xb1, 0x0f);
    else if (size == 4)
        ASSEMBLE(code, 0x8b, 0x02, 0x8b, 0x09, 0xf0, 0x0f, 0xb1, 0x0f);
    else
        ASSEMBLE(code, 0x48, 0x8b, 0x02, 0x48, 0x8b, 0x09, 0xf0, 0x48, 0x0f, 0xb1, 0x0f);
}

/* The function `commit` of struct inline_site. No exchange is as wide as a vector, so a vector
 * store is simply made again. */
static void write_commit(const struct writer *writer, const struct store_insn *store)
{
    struct assembler *code = writer->code;
    const bool is_pair = store->size > 8 && !store->is_plain;

    if (store->size > 8 && store->is_plain) {
        assemble_bytes(code, store->redirected.bytes, store->redirected.length);
        mark(writer, STATE_STORED, 0);
        set_byte(code, INLINE_RSI, IN_FRAME(is_stored), true);
        ASSEMBLE(code, 0xc3);
        return;
    }
    if (is_pair) {
        assemble_push(code, INLINE_RBX);
        assemble_memory(code, MOVE_FROM_MEMORY, INLINE_RAX, INLINE_RDX, 0);
        assemble_memory(code, MOVE_FROM_MEMORY, INLINE_RDX, INLINE_RDX, 8);
        assemble_memory(code, MOVE_FROM_MEMORY, INLINE_RBX, INLINE_RCX, 0);
        assemble_memory(code, MOVE_FROM_MEMORY, INLINE_RCX, INLINE_RCX, 8);
        ASSEMBLE(code, 0xf0, 0x48, 0x0f, 0xc7, 0x0f); /* lock cmpxchg16b (%rdi) */
    } else {
        write_exchange(code, store->size);
    }
    mark(writer, STATE_STORED_IF_ZERO, 0);
    ASSEMBLE(code, 0x0f, 0x94); /* setz */
    assemble_operand(code, 0, INLINE_RSI, IN_FRAME(is_stored));
    if (is_pair)
        assemble_pop(code, INLINE_RBX);
    ASSEMBLE(code, 0xc3);
}

/* Writes a store's struct inline_site and its two functions. Returns the struct's address. */
static uint64_t write_site(const struct writer *writer, const struct code_insn *insn,
                           const struct store_insn *store, struct inline_site *site)
{
    struct assembler *code = writer->code;

    *site = (struct inline_site){.execute = mark(writer, STATE_CALLED, 0)->address,
                                 .next_pc = code_insn_end(insn),
                                 .size = store->size,
                                 .uses_flags = store->uses_flags,
                                 .written = {store->written[0], store->written[1]}};
    write_execute(code, store);
    site->commit = assembler_here(code);
    write_commit(writer, store);
    while (assembler_here(code) % 8)
        ASSEMBLE(code, 0xcc);
    assemble_bytes(code, site, sizeof *site);
    return assembler_here(code) - sizeof *site;
}

/* Most runs of a store through a pointer go elsewhere, so those have to be cheap. This jumps if the
 * address in rax is among the 256 that start just before a watch. */
static void write_filter(const struct writer *writer, struct distance *nears)
{
    struct assembler *code = writer->code;

    for (uint64_t i = 0; i < writer->config->watch_count; i++) {
        assemble_constant(code, INLINE_RCX, WIDEST_STORE - writer->config->watches[i].address);
        ASSEMBLE(code, 0x48, 0x8d, 0x0c, 0x08, 0xb1, 0); /* lea (%rax,%rcx),%rcx; mov $0,%cl */
        nears[i] = ASSEMBLE_JUMP(code, 1, JUMP_IF_RCX_ZERO);
    }
}

/* Jumps if the runtime has retired. */
static struct distance write_open_check(const struct writer *writer)
{
    assemble_constant(writer->code, INLINE_RCX,
                      writer->region + offsetof(struct inline_region, own.is_open));
    ASSEMBLE(writer->code, 0x8b, 0x09); /* mov (%rcx),%ecx */
    return ASSEMBLE_JUMP(writer->code, 1, JUMP_IF_RCX_ZERO);
}

/* Returns the address at which a thread enters the code. */
static uint64_t write_store(const struct writer *writer, const struct code_insn *insn)
{
    struct assembler *code = writer->code;
    struct distance nears[INLINE_WATCHES_MAX];
    struct store_insn store;
    struct inline_site site;

    store_insn_read(insn, &store);

    const uint64_t site_address = write_site(writer, insn, &store, &site);
    const uint64_t label = mark(writer, STATE_PLAIN, insn->address)->address;
    open_frame(writer, insn->address);
    if (store.address) {
        assemble_constant(code, INLINE_RAX, store.address);
        nears[0] = ASSEMBLE_JUMP(code, 1, JUMP_SHORT);
    } else {
        assemble_bytes(code, store.find.bytes, store.find.length);
        write_filter(writer, nears);
    }

    const uint64_t far = assembler_here(code);
    load(code, FIRST_SAVED, INLINE_RSP);
    close_frame(code);

    const uint64_t plain = mark(writer, STATE_PLAIN, insn->address)->address;
    write_copy(writer, insn);
    jump_on(writer, site.next_pc);

    mark(writer, STATE_PARTLY_SAVED, insn->address);
    for (uint64_t i = 0; i < (store.address ? 1 : writer->config->watch_count); i++)
        assembler_resolve(code, nears[i], assembler_here(code));
    assembler_resolve(code, write_open_check(writer), far);
    assemble_memory(code, MOVE_TO_MEMORY, INLINE_RAX, INLINE_RSP, IN_FRAME(address));
    call_runtime(writer, insn->address, ENTRY_STORE, site_address)->site = site;
    ASSEMBLE(code, 0x80); /* cmpb $0 */
    assemble_operand(code, 7, INLINE_RSP, IN_FRAME(is_stored));
    ASSEMBLE(code, 0);

    const struct distance not_stored = ASSEMBLE_JUMP(code, 4, 0x0f, 0x84);
    restore_all(code, store.uses_flags ? IN_FRAME(new_flags) : IN_FRAME(flags));
    for (int i = 0; i < 2 && store.written[i] >= 0; i++)
        assemble_memory(code, MOVE_FROM_MEMORY, store.written[i], INLINE_RSP,
                        IN_FRAME(results) + 8 * i);
    close_frame(code);
    jump_on(writer, site.next_pc);

    assembler_resolve(code, not_stored, mark(writer, STATE_SAVED, insn->address)->address);
    restore_all(code, IN_FRAME(flags));
    close_frame(code);
    mark(writer, STATE_PLAIN, insn->address);
    assembler_resolve(code, ASSEMBLE_JUMP(code, 4, JUMP_NEAR), plain);
    return label;
}

/* The call itself is made in its own place, so that a thread never blocks in our code. */
static void write_hook(const struct writer *writer, const struct copy *copy)
{
    open_frame(writer, copy->restart);
    call_runtime(writer, copy->restart, ENTRY_CALL, 0);
    restore_all(writer->code, IN_FRAME(flags));
    close_frame(writer->code);
    mark(writer, STATE_PLAIN, copy->restart);
    assembler_resolve(writer->code, ASSEMBLE_JUMP(writer->code, 4, JUMP_NEAR), copy->insn.address);
}

static void write_copies(const struct writer *writer)
{
    const struct copy *copies = ARRAY_DATA(const struct copy, writer->plan->copies);
    const size_t count = utarray_len(writer->plan->copies);

    for (size_t i = 0; i < count; i++) {
        const struct copy *copy = &copies[i], *next = i + 1 < count ? copy + 1 : NULL;

        if (copy->role == ROLE_STORE) {
            writer->labels[i] = write_store(writer, &copy->insn);
            continue;
        }
        writer->labels[i] = mark(writer, STATE_PLAIN, copy->restart ?: copy->insn.address)->address;
        if (copy->role == ROLE_CALL) {
            write_hook(writer, copy);
            continue;
        }
        write_copy(writer, &copy->insn);
        if (copy->insn.flow != CODE_JUMPS &&
            (!next || next->insn.address != code_insn_end(&copy->insn) || next->role == ROLE_STORE))
            jump_on(writer, code_insn_end(&copy->insn));
    }
}

static int compare_with_copy(const void *address, const void *element)
{
    const uint64_t own = ((const struct copy *)element)->insn.address;

    return (*(const uint64_t *)address > own) - (*(const uint64_t *)address < own);
}

static uint64_t find_label(const struct writer *writer, uint64_t original)
{
    const struct copy *copies = ARRAY_DATA(const struct copy, writer->plan->copies);
    const struct copy *copy = bsearch(&original, copies, utarray_len(writer->plan->copies),
                                      sizeof *copies, compare_with_copy);

    return copy ? writer->labels[copy - copies] : original;
}

static void add_patch(const struct writer *writer, const struct assembler *bytes)
{
    struct patch patch = {.address = bytes->address, .size = utstring_len(&bytes->code)};

    memcpy(patch.bytes, utstring_body(&bytes->code), patch.size);
    writer->code->is_too_far |= bytes->is_too_far;
    array_push(writer->result->patches, &patch);
}

/* Notes that a thread at `address` is on its way from this instruction to its copy. */
static void note_relay(const struct writer *writer, uint64_t address, uint64_t original)
{
    array_push(writer->result->relays, &(struct mark){.address = address, .original = original});
}

static void write_jump(const struct writer *writer, uint64_t address, size_t size, uint64_t target)
{
    AUTO(assembler_done) struct assembler jump;

    assembler_init(&jump, address);
    assembler_resolve(&jump, ASSEMBLE_JUMP(&jump, size, size == 1 ? JUMP_SHORT : JUMP_NEAR),
                      target);
    add_patch(writer, &jump);
}

/* Writes a jump to the instruction's copy among the relays, at `from` plus some distance. That has
 * these low 16 bits, or up to `spread` more. Returns the distance. */
static uint32_t write_relay(const struct writer *writer, uint64_t from, uint16_t low,
                            unsigned spread, uint64_t original)
{
    const uint64_t end = writer->code->address, start = end - TRAMPOLINES_RELAYS_SIZE;

    for (uint64_t base = start + (uint16_t)(from + low - start); base < end; base += 1 << 16)
        for (uint64_t at = base; at <= base + spread && at + JUMP_NEAR_SIZE <= end; at++) {
            bool is_free = true;

            ARRAY_FOREACH (const struct mark, relay, writer->result->relays)
                is_free &= !ranges_overlap(at, JUMP_NEAR_SIZE, relay->address, JUMP_NEAR_SIZE);
            if (!is_free)
                continue;
            writer->code->is_too_far |= (int64_t)(at - from) != sign_extend(at - from, 32);
            write_jump(writer, at, 4, find_label(writer, original));
            note_relay(writer, at, original);
            return at - from;
        }
    writer->code->is_too_far = true;
    return 0;
}

/* Seven bytes hold two long jumps if the second starts inside the first: e9 x e9 a b c d. Each
 * distance then has some bytes forced on it, so each jump goes to a relay at such a distance. */
static void write_two_jumps(const struct writer *writer, const struct entry *entry)
{
    const uint32_t first =
        write_relay(writer, entry->hole + JUMP_NEAR_SIZE, JUMP_NEAR << 8, UINT8_MAX, entry->hole);
    const uint32_t second =
        write_relay(writer, entry->hole + PATCH_MAX, first >> 16, 0, entry->address);
    AUTO(assembler_done) struct assembler jumps;

    assembler_init(&jumps, entry->hole);
    ASSEMBLE(&jumps, JUMP_NEAR, first, JUMP_NEAR);
    assemble_number(&jumps, second, sizeof second);
    add_patch(writer, &jumps);
}

static void write_padding(const struct writer *writer, const struct entry *entry)
{
    AUTO(assembler_done) struct assembler jumps;

    assembler_init(&jumps, entry->hole);
    if (entry_long_jump(entry) != entry->hole)
        assembler_resolve(&jumps, ASSEMBLE_JUMP(&jumps, 1, JUMP_SHORT),
                          entry->hole + entry->hole_size);
    assembler_resolve(&jumps, ASSEMBLE_JUMP(&jumps, 4, JUMP_NEAR),
                      find_label(writer, entry->address));
    add_patch(writer, &jumps);
}

static bool is_hole(const struct plan *plan, uint64_t address)
{
    ARRAY_FOREACH (const struct entry, entry, plan->entries)
        if (entry->hole == address)
            return true;
    return false;
}

static void write_entry(const struct writer *writer, const struct entry *entry)
{
    if (!entry->hole) {
        if (!is_hole(writer->plan, entry->address))
            write_jump(writer, entry->address, 4, find_label(writer, entry->address));
        return;
    }
    (entry->hole_is_entry ? write_two_jumps : write_padding)(writer, entry);
    note_relay(writer, entry_long_jump(entry), entry->address);
    write_jump(writer, entry->address, 1, entry_long_jump(entry));
}

bool trampolines_write(struct trampolines *trampolines, const struct plan *plan, uint64_t address,
                       uint64_t region, const struct inline_config *config)
{
    AUTO_FREE uint64_t *labels = xcalloc(utarray_len(plan->copies) + 1, sizeof *labels);
    AUTO(array_free) UT_array *links = ARRAY_NEW(struct link);
    const struct writer writer = {
        trampolines, &trampolines->assembler, plan, region, config, labels, links};

    assembler_init(&trampolines->assembler, address + TRAMPOLINES_RELAYS_SIZE);
    trampolines->relays = ARRAY_NEW(struct mark);
    trampolines->marks = ARRAY_NEW(struct mark);
    trampolines->patches = ARRAY_NEW(struct patch);
    write_copies(&writer);
    ARRAY_FOREACH (const struct link, link, links)
        assembler_resolve(writer.code, link->distance, find_label(&writer, link->original));
    ARRAY_FOREACH (const struct entry, entry, plan->entries)
        write_entry(&writer, entry);
    return !writer.code->is_too_far &&
           assembler_here(writer.code) <= address + TRAMPOLINES_AREA_SIZE;
}

void trampolines_done(struct trampolines *trampolines)
{
    assembler_done(&trampolines->assembler);
    array_free(trampolines->marks);
    array_free(trampolines->relays);
    array_free(trampolines->patches);
    *trampolines = (struct trampolines){0};
}

const struct mark *trampolines_find(const struct trampolines *trampolines, uint64_t pc)
{
    const struct assembler *code = &trampolines->assembler;
    const struct mark *found = NULL;

    if (pc - code->address < utstring_len(&code->code))
        ARRAY_FOREACH (const struct mark, mark, trampolines->marks)
            found = mark->address <= pc ? mark : found;
    else if (trampolines->relays)
        ARRAY_FOREACH (const struct mark, relay, trampolines->relays)
            found = relay->address == pc ? relay : found;
    return found;
}
