/* Writes the allocator hooks for x86-64. A hook changes no register but the flags, since gcc lets
 * the callers of a local function rely on what it leaves alone. Its frame holds, from rbp down:
 * r11, the first argument, the size, and a mark that tells a return from an entry. */
#include "arch/allocator_hook.h"

#include <string.h>

#include "arch/x86/x86.h"

enum { SLOT_FIRST_ARGUMENT = 16, SLOT_SIZE = 24, SLOT_IS_RETURN = 32 };
enum { ALARM_OFFSET = 0, BLOCK_OFFSET = 2, JUMP_SIZE = 5 };

struct writer {
    uint8_t *code;
    size_t size;
    uint64_t address;
    bool is_too_far;
};

/* The numbers of rdi, rsi and rdx in an instruction. */
static const uint8_t argument_numbers[] = {7, 6, 2};

static void emit_bytes(struct writer *writer, const uint8_t *bytes, size_t size)
{
    memcpy(writer->code + writer->size, bytes, size);
    writer->size += size;
}

#define EMIT(writer, ...)                                                                          \
    emit_bytes(writer, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* Sets the four bytes at `offset` to the distance from the end of the code so far to `target`. */
static void set_distance(struct writer *writer, size_t offset, uint64_t target)
{
    const int64_t distance = (int64_t)(target - writer->address - writer->size);

    writer->is_too_far |= distance != (int32_t)distance;
    bytes_store(writer->code + offset, 4, false, distance);
}

/* An instruction that ends in the distance to `target`. */
#define EMIT_TO(writer, target, ...)                                                               \
    (EMIT(writer, __VA_ARGS__, 0, 0, 0, 0), set_distance(writer, (writer)->size - 4, target))

#define FIELD(data, name) ((data) + offsetof(struct hook_data, name))

static size_t write_common(uint64_t address, uint64_t data, uint8_t *code)
{
    struct writer writer = {.code = code, .address = address};

    EMIT(&writer, 0x90, 0xc3); /* the alarm: nop; ret */
    EMIT(&writer, 0x90);
    for (size_t i = HOOK_RECENT_COUNT; i-- > 0;) {
        const uint64_t entry = FIELD(data, recent) + 8 * i;

        EMIT_TO(&writer, i ? entry - 8 : FIELD(data, countdown), 0xff, 0x35); /* push */
        EMIT_TO(&writer, entry, 0x8f, 0x05);                                  /* pop */
    }
    EMIT(&writer, 0xc3);
    return writer.size;
}

static size_t write_jump(uint64_t address, uint64_t target, uint8_t *code)
{
    struct writer writer = {.code = code, .address = address};

    EMIT_TO(&writer, target, 0xe9);
    return writer.size;
}

static void emit_entry(struct writer *writer)
{
    EMIT(writer, 0x55, 0x48, 0x89, 0xe5, 0x41, 0x53); /* push %rbp; mov %rsp,%rbp; push %r11 */
}

static void emit_exit(struct writer *writer)
{
    EMIT(writer, 0x4c, 0x8b, 0x5d, 0xf8, 0xc9); /* mov -8(%rbp),%r11; leave */
}

static void emit_free_check(struct writer *writer, const struct hook_request *request)
{
    emit_entry(writer);
    EMIT_TO(writer, FIELD(request->data, address), 0x4c, 0x8b, 0x1d);            /* mov to %r11 */
    EMIT(writer, 0x49, 0x29, 0xc3 | argument_numbers[request->role.freed] << 3); /* sub */
    EMIT_TO(writer, FIELD(request->data, reach), 0x4c, 0x3b, 0x1d);              /* cmp */
    EMIT(writer, 0x73, 10, 0x57, 0x6a, 0, 0x6a, 0); /* jae; push %rdi; push $0; push $0 */
    EMIT_TO(writer, request->common_code + BLOCK_OFFSET, 0xe8);
    emit_exit(writer);
}

static void emit_size(struct writer *writer, const struct hook_request *request)
{
    const struct hook_role *role = &request->role;

    if (role->size == HOOK_NO_ARGUMENT) {
        EMIT_TO(writer, FIELD(request->data, reach), 0xff, 0x35); /* push */
    } else if (role->count == HOOK_NO_ARGUMENT) {
        EMIT(writer, 0x50 | argument_numbers[role->size]);
    } else {
        EMIT(writer, 0x49, 0x89, 0xc3 | argument_numbers[role->size] << 3);   /* mov to %r11 */
        EMIT(writer, 0x4c, 0x0f, 0xaf, 0xd8 | argument_numbers[role->count]); /* imul */
        EMIT(writer, 0x41, 0x53, 0x4c, 0x8b, 0x5d, 0xf8); /* push %r11; mov -8(%rbp),%r11 */
    }
}

/* Calls the function, whose moved instructions must come next, and looks at its result. */
static void emit_allocation_check(struct writer *writer, const struct hook_request *request)
{
    emit_entry(writer);
    EMIT(writer, 0x57); /* push %rdi */
    emit_size(writer, request);
    EMIT(writer, 0x6a, 1, 0xe8, 0, 0, 0, 0); /* push $1; call */

    const size_t after_call = writer->size;
    EMIT(writer, 0x4c, 0x89, 0x5d, 0xf8);                               /* mov %r11,-8(%rbp) */
    EMIT_TO(writer, FIELD(request->data, countdown), 0x48, 0xff, 0x0d); /* decq */
    EMIT(writer, 0x79, 5);                                              /* jns */
    EMIT_TO(writer, request->common_code + ALARM_OFFSET, 0xe8);
    if (request->role.stores_result) {
        /* mov -16(%rbp),%r11; mov (%r11),%r11; neg %r11; add */
        EMIT(writer, 0x4c, 0x8b, 0x5d, 0xf0, 0x4d, 0x8b, 0x1b, 0x49, 0xf7, 0xdb);
        EMIT_TO(writer, FIELD(request->data, address), 0x4c, 0x03, 0x1d);
    } else {
        EMIT_TO(writer, FIELD(request->data, address), 0x4c, 0x8b, 0x1d); /* mov to %r11 */
        EMIT(writer, 0x49, 0x29, 0xc3);                                   /* sub %rax,%r11 */
    }
    EMIT(writer, 0x4c, 0x3b, 0x5d, 0xe8, 0x73, 19);                 /* cmp -24(%rbp),%r11; jae */
    EMIT_TO(writer, FIELD(request->data, reach), 0x4c, 0x89, 0x1d); /* mov from %r11 */
    EMIT_TO(writer, FIELD(request->data, reach), 0x48, 0xff, 0x05); /* incq */
    EMIT_TO(writer, request->common_code + BLOCK_OFFSET, 0xe8);
    emit_exit(writer);
    EMIT(writer, 0xc3);
    bytes_store(writer->code + after_call - 4, 4, false, writer->size - after_call);
}

static bool emit_moved(struct writer *writer, const struct insn *insn, const uint8_t *code)
{
    const bool is_short_branch = insn->length == 2 && (code[0] & 0xf0) == 0x70;
    const bool is_near_branch = insn->length == 6 && code[0] == 0x0f;

    if (insn->flow == FLOW_BRANCH && (is_short_branch || is_near_branch)) {
        EMIT_TO(writer, insn->target, 0x0f, 0x80 | (code[is_near_branch] & 0x0f));
        return true;
    }
    if (insn->flow == FLOW_JUMP && insn->direct) {
        EMIT_TO(writer, insn->target, 0xe9);
        return true;
    }
    emit_bytes(writer, code, insn->length);
    if (insn->flow != FLOW_NEXT || !insn->is_relative)
        return insn->flow == FLOW_NEXT;

    const uint64_t target =
        insn->operand_count ? insn->operands[0].displacement : insn->sums[0].displacement;
    for (size_t at = 2; at + 4 <= insn->length; at++)
        if (bytes_load(code + at, 4, false) == (uint32_t)(target - insn->address - insn->length)) {
            set_distance(writer, writer->size - insn->length + at, target);
            return true;
        }
    return false;
}

static size_t write_hook(const struct hook_request *request, uint8_t *code)
{
    const struct insn *first = request->insns, *last = first + request->insn_count - 1;
    struct writer writer = {.code = code, .address = request->address};

    if (request->role.freed != HOOK_NO_ARGUMENT)
        emit_free_check(&writer, request);
    if (request->role.allocates)
        emit_allocation_check(&writer, request);
    for (const struct insn *insn = first; insn <= last; insn++)
        if (!emit_moved(&writer, insn, request->code + (insn->address - first->address)))
            return 0;
    EMIT_TO(&writer, last->address + last->length, 0xe9);
    return writer.is_too_far ? 0 : writer.size;
}

static bool read_call(const struct registers *registers, const struct memory *memory,
                      struct hooked_call *call)
{
    /* From the return address of the hook's call up to its saved rbp. */
    uint8_t frame[8 + SLOT_IS_RETURN];
    const uint8_t *top = frame + sizeof frame;

    if (!memory_read(memory, registers->value[X86_RSP], frame, sizeof frame))
        return false;
    *call = (struct hooked_call){.hook = bytes_load(frame, 8, false),
                                 .is_return = *(top - SLOT_IS_RETURN),
                                 .offset = registers->value[X86_R11],
                                 .size = bytes_load(top - SLOT_SIZE, 8, false),
                                 .first_argument = bytes_load(top - SLOT_FIRST_ARGUMENT, 8, false)};
    return true;
}

const struct allocator_hooks x86_64_allocator_hooks = {
    JUMP_SIZE, ALARM_OFFSET, BLOCK_OFFSET, write_common, write_hook, write_jump, read_call};
