/* Unwinds a stopped thread, and caches the memory that is read meanwhile. */
#include "client/lib/why/slice/snapshot.h"

#include "debuginfo/unwind/tail_calls.h"

enum { PAGE_BYTES = 1024, PAGE_COUNT = 32, STEPS_MAX = 400000, STACK_FRAMES_MAX = 256 };

struct cached_page {
    bool is_filled;
    uint64_t address, size;
    uint8_t bytes[PAGE_BYTES];
};

static const struct cached_page *find_page(const struct snapshot *snapshot, uint64_t address)
{
    const struct memory *live = &snapshot->subject->process->memory;
    const struct byte_range *old = &snapshot->overwritten;
    struct cached_page *page = &snapshot->pages[address / PAGE_BYTES % PAGE_COUNT];

    address -= address % PAGE_BYTES;
    if (!page->is_filled || page->address != address) {
        page->is_filled = true;
        page->address = address;
        page->size = live->read(live, address, page->bytes, PAGE_BYTES);
    }
    for (uint64_t i = 0; i < old->size; i++)
        if (old->address + i - address < PAGE_BYTES)
            page->bytes[old->address + i - address] = old->bytes[i];
    return page;
}

static size_t read_cached(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    size_t done = 0;

    for (size_t got = 1; got && done < size; done += got) {
        const struct cached_page *page = find_page(memory->context, address + done);

        got = byte_range_read(&(struct byte_range){page->address, page->size, page->bytes},
                              address + done, (uint8_t *)buffer + done, size - done);
    }
    return done;
}

bool snapshot_load(const struct snapshot *snapshot, uint64_t address, size_t size, uint64_t *value)
{
    uint8_t bytes[sizeof *value];

    if (size > sizeof bytes || !memory_read(&snapshot->memory, address, bytes, size))
        return false;
    *value = bytes_load(bytes, size, snapshot->arch->big_endian);
    return true;
}

bool snapshot_is_mapped(const struct snapshot *snapshot, uint64_t address)
{
    uint64_t byte;

    return snapshot_load(snapshot, address, 1, &byte);
}

/* If the frame is a hook's, replaces it by that of the hooked function's caller. */
static void leave_hooks(const struct snapshot *snapshot, struct live_frame *frame)
{
    const struct subject *subject = snapshot->subject;
    const struct arch *arch = snapshot->arch;
    uint64_t *value = frame->registers.value;

    for (size_t i = 0; i < subject->hook_area_count;) {
        const uint64_t record = value[arch->fp];

        if (!range_holds(subject->hook_areas[i++], value[arch->pc]) ||
            !snapshot_load(snapshot, record + arch->frame_chain.return_address, arch->word_size,
                           &value[arch->pc]) ||
            !snapshot_load(snapshot, record + arch->frame_chain.caller_fp, arch->word_size,
                           &value[arch->fp]))
            continue;
        value[arch->sp] = record + arch->frame_chain.cfa;
        frame->is_return_address = true;
        i = 0; /* one hooked function may have jumped to another */
    }
}

static void unwind(struct snapshot *snapshot, const struct registers *registers)
{
    struct live_frame next = {.registers = *registers};
    enum unwind_result result = UNWIND_CALLER;

    while (result == UNWIND_CALLER && snapshot->frame_count < SNAPSHOT_FRAMES_MAX) {
        struct live_frame *frame = &snapshot->frames[snapshot->frame_count++];
        const struct unwind_input input = {.registers = &frame->registers,
                                           .memory = &snapshot->memory};

        leave_hooks(snapshot, &next);
        *frame = next;
        result = unwind_step(snapshot->space, &input, &next.is_return_address, &next.registers,
                             &frame->cfa);
    }
    snapshot->is_complete = result == UNWIND_OUTERMOST;
}

struct snapshot *snapshot_new(const struct subject *subject, const struct registers *registers)
{
    struct snapshot *snapshot = NEW(struct snapshot);

    *snapshot = (struct snapshot){
        .subject = subject,
        .arch = subject->process->arch,
        .space = subject->process->space,
        .pool = pool_new(),
        .memory = {read_cached, snapshot},
        .frames = xreallocarray(NULL, SNAPSHOT_FRAMES_MAX, sizeof(struct live_frame)),
        .has_other_threads = proc_stat(subject->process->dir, 0, STAT_THREADS) > 1,
        .steps_left = STEPS_MAX,
        .pages = xcalloc(PAGE_COUNT, sizeof(struct cached_page))};
    unwind(snapshot, registers);
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    array_free(snapshot->pool);
    free(snapshot->frames);
    free(snapshot->pages);
    free(snapshot);
}

struct stack *snapshot_stack(const struct snapshot *snapshot, const struct stack_frame *inner,
                             size_t count, size_t next)
{
    const struct subject *subject = snapshot->subject;
    struct stack_frame frames[STACK_FRAMES_MAX + MAX_TAIL_CALLS];
    const size_t total = count + snapshot->frame_count - MIN(next, snapshot->frame_count);
    size_t length = 0, i = 0;

    for (; i < total && length < STACK_FRAMES_MAX; i++) {
        const size_t live = next + i - count;
        const struct stack_frame frame =
            i < count ? inner[i]
                      : (struct stack_frame){snapshot_pc(snapshot, live),
                                             snapshot->frames[live].is_return_address};
        struct tail_calls calls = {0};

        if (length && frame.is_return_address)
            tail_calls_between(snapshot->space, frame.pc,
                               frames[length - 1].pc - frames[length - 1].is_return_address,
                               &calls);
        while (calls.count)
            frames[length++] = calls.frames[--calls.count];
        frames[length++] = frame;
    }
    return evidence_keep_stack(subject->evidence,
                               stack_cache_name(subject->process->stacks, frames, length,
                                                snapshot->is_complete && i == total));
}
