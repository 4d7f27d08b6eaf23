/* Takes a stopped thread out of the trampolines and the runtime. Single steps would be simpler, but
 * they kill the target if the worker dies. */
#include "daemon/engine/inline/evacuate.h"

#include "arch/x86/inline/condition.h"
#include "arch/x86/x86.h"

/* The runtime's frames and a condition's stack take less than this. */
enum { SEARCH_WORDS = 256, ZERO_FLAG = 1 << 6 };

struct situation {
    struct mark mark; /* of the trampoline that the thread is in, or that has called the runtime */
    uint64_t frame_address;
    struct inline_frame frame;
};

/* A frame starts with its own address, and follows the return address into its trampoline. */
static bool find_frame(const UT_array *areas, struct thread *thread, struct situation *situation)
{
    const struct memory memory = breakpoints_memory(thread->tracee->breakpoints);
    const uint64_t sp = thread_registers(thread)->value[X86_RSP];
    uint64_t words[SEARCH_WORDS];
    const size_t count = memory.read(&memory, sp, words, sizeof words) / sizeof *words;

    for (size_t i = 1; i < count; i++)
        if (words[i] == sp + i * sizeof *words &&
            areas_find_mark(areas, words[i - 1], &situation->mark) &&
            situation->mark.state == STATE_SAVED) {
            situation->frame_address = words[i];
            return true;
        }
    return false;
}

/* False if the thread is in the program's own code. */
static bool find_situation(const struct region *region, const UT_array *areas,
                           struct thread *thread, struct situation *situation)
{
    const uint64_t *value = thread_registers(thread)->value;

    situation->frame_address = value[X86_RSP];
    situation->mark.state = STATE_CALLED;
    if (!areas_find_mark(areas, value[X86_RIP], &situation->mark) &&
        value[X86_RIP] - region->address >= offsetof(struct inline_region, config))
        return false;

    const enum trampoline_state state = situation->mark.state;
    if (state >= STATE_CALLED && !find_frame(areas, thread, situation))
        return false;
    if (state >= STATE_PARTLY_SAVED)
        tracee_peek(thread->tracee, situation->frame_address, &situation->frame,
                    sizeof situation->frame);
    situation->frame.is_stored =
        state >= STATE_SAVED &&
        (situation->frame.is_stored || state == STATE_STORED ||
         (state == STATE_STORED_IF_ZERO && (value[X86_EFLAGS] & ZERO_FLAG)));
    return true;
}

static void restore_registers(struct thread *thread, const struct situation *situation)
{
    const struct inline_frame *frame = &situation->frame;
    const struct inline_site *site = &situation->mark.site;
    const enum trampoline_state state = situation->mark.state;
    const int saved = state == STATE_SAVED ? INLINE_GENERAL : state == STATE_PARTLY_SAVED ? 2 : 0;
    struct registers registers = *thread_registers(thread);
    uint64_t *value = registers.value;

    for (int number = 0; number < saved; number++)
        value[inline_register_indexes[number]] = frame->is_stored
                                                     ? inline_register_after(frame, site, number)
                                                     : frame->registers[number];
    if (state == STATE_SAVED)
        value[X86_EFLAGS] = inline_merge_flags(
            value[X86_EFLAGS],
            frame->is_stored && site->uses_flags ? frame->new_flags : frame->flags);
    value[X86_RSP] = situation->frame_address + (state == STATE_PLAIN ? 0 : INLINE_FRAME_SIZE);
    value[X86_RIP] = frame->is_stored ? site->next_pc : situation->mark.original;
    /* A system call of the runtime's must not be repeated. */
    value[X86_ORIG_RAX] = UINT64_MAX;
    thread->restart.phase = RESTART_NONE;
    thread->call.number = -1;
    thread_put_registers(thread, &registers);
}

/* Does what is left of the runtime's publish(). `after` holds the pages' words after the store. */
static void publish(const struct region *region, bool is_stored, const struct memory *after,
                    uint64_t after_address, uint64_t page_stride)
{
    struct inline_shared *shared = &region->file->shared;

    if (is_stored)
        shared->head = shared->next_head;
    else
        shared->next_head = shared->head;
    for (uint64_t i = 0; i < region->config.watch_count; i++) {
        const struct inline_watch *watch = &region->config.watches[i];
        struct inline_progress *progress = &shared->progress[i];

        if (!(progress->counts.version & 1))
            continue;
        if (is_stored)
            memory_read(after, after_address + watch->page * page_stride + 8 * watch->first,
                        progress->last, 8 * watch->words);
        __atomic_fetch_add(&progress->counts.version, is_stored ? 1 : -1, __ATOMIC_SEQ_CST);
    }
}

static bool holds_lock(const struct region *region, const struct tracee *tracee,
                       const struct situation *situation)
{
    return situation->mark.state == STATE_SAVED &&
           tracee_read_word(tracee, REGION_FIELD(region, own.lock), 0) == situation->frame_address;
}

static void release_lock(const struct region *region, const struct tracee *tracee,
                         const struct situation *situation)
{
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    const uint8_t none[offsetof(struct inline_private, remap_count) -
                       offsetof(struct inline_private, windows)] = {0};
    const uint64_t holder = situation->frame_address;

    publish(region, situation->frame.is_stored, &memory, REGION_FIELD(region, own.after), 0);
    /* The thread may have written a record, or listed a page that it had yet to try. */
    if (!situation->frame.is_stored)
        tracee_poke(tracee, REGION_FIELD(region, own.windows), none, sizeof none);
    /* Another thread may take the lock at once, so each byte must be written only once. */
    for (size_t i = 0; i < sizeof holder; i++)
        if ((uint8_t)(holder >> 8 * i))
            tracee_poke(tracee, REGION_FIELD(region, own.lock) + i, none, 1);
}

/* A fault in a copy of the program's instruction is the program's own. */
static void move_fault_address(struct thread *thread, uint64_t from, uint64_t to)
{
    if ((uintptr_t)thread->info.si_addr != from)
        return;
    thread->info.si_addr = (void *)(uintptr_t)to;
    thread_ptrace(thread, PTRACE_SETSIGINFO, 0, (uintptr_t)&thread->info);
}

bool evacuate(const struct region *region, const UT_array *areas, struct thread *thread)
{
    struct situation situation = {0};

    if (thread->state != THREAD_STOPPED || !thread_registers(thread)->known ||
        !find_situation(region, areas, thread, &situation))
        return true;
    thread_leave_call(thread);
    if (thread->state != THREAD_STOPPED)
        return true;

    const uint64_t pc = thread_pc(thread);
    const bool has_faulted =
        thread->signal && thread->info.si_code > 0 && (SIGNAL_BIT(thread->signal) & FAULT_SIGNALS);
    const bool is_holder = holds_lock(region, thread->tracee, &situation);
    /* This comes first: if we are killed, only this thread could finish with a moving page. */
    if (is_holder)
        region_settle_pages(region, thread->tracee);
    restore_registers(thread, &situation);
    if (is_holder)
        release_lock(region, thread->tracee, &situation);
    if (situation.mark.state == STATE_SAVED)
        tracee_poke(thread->tracee, situation.frame_address, &(uint64_t){0}, sizeof(uint64_t));
    if (!has_faulted || situation.mark.state == STATE_PLAIN) {
        if (has_faulted)
            move_fault_address(thread, pc, situation.mark.original);
        return true;
    }
    thread->signal = 0;
    thread->stop.kind = STOP_PAUSED;
    return false;
}

void finish_last_store(const struct region *region)
{
    const struct inline_file *file = region->file;
    const struct byte_range aliases = {0, sizeof file->aliases, (const uint8_t *)file->aliases};
    const struct memory memory = memory_of_range(&aliases);
    uint64_t difference = 0;

    for (uint64_t i = 0; i < region->config.watch_count; i++) {
        const struct inline_watch *watch = &region->config.watches[i];
        const struct inline_progress *progress = &file->shared.progress[i];

        for (uint64_t j = 0; (progress->counts.version & 1) && j < watch->words; j++)
            difference |= (file->aliases[watch->page][watch->first + j] ^ progress->last[j]) &
                          watch->bytes[j];
    }
    publish(region, difference, &memory, 0, INLINE_PAGE);
}
