/* Gives a blocking system call copies of its buffers, and copies its results back. */
#include "daemon/engine/pages/bounce_buffer.h"

#include "base/clock.h"
#include "daemon/engine/pages/scratch.h"
#include "daemon/engine/pages/syscall_outputs.h"

/* O_DIRECT needs its buffers aligned to sectors. */
enum { BOUNCE_MAX = 64 << 20, SECTOR = 4096, SECTOR_MIN = 512, ALIGNMENT = 16 };

#define NOT_COPIED UINT64_MAX

bool syscall_buffer_would_fault(const struct protection_table *table,
                                const struct syscall_buffer *buffer)
{
    PAGES_FOREACH (page, table, buffer->address, buffer->size)
        if (buffer->writes || page->read_watches)
            return true;
    return false;
}

static const struct syscall_buffer *buffers_of(const struct pages_thread *task)
{
    return ARRAY_DATA(const struct syscall_buffer, task->memory.buffers);
}

static size_t count_of(const struct pages_thread *task)
{
    return utarray_len(task->memory.buffers);
}

/* A buffer is not copied if that would hide a bad pointer from the kernel, or the access from a
 * hardware slot. */
static bool may_move(struct pages_space *space, const struct syscall_buffer *buffer)
{
    return buffer->size <= BOUNCE_MAX &&
           protection_allows(&space->table, buffer->address, buffer->size,
                             buffer->writes ? PROT_READ | PROT_WRITE : PROT_READ) &&
           !pages_space_has_slot_on(space, buffer->address, buffer->size);
}

/* Chooses the buffers to copy and their offsets. Returns the total size, or 0 if they cannot be
 * copied. A buffer that points to a copied one is copied too, since its pointer must change. */
static uint64_t lay_out(struct pages_space *space, const struct pages_thread *task,
                        uint64_t *offsets)
{
    const struct syscall_buffer *buffers = buffers_of(task);
    uint64_t end = 0;

    for (size_t i = 0; i < count_of(task); i++)
        offsets[i] = syscall_buffer_would_fault(&space->table, &buffers[i]) ? 0 : NOT_COPIED;
    for (size_t i = count_of(task); i-- > 0;) {
        if (offsets[i] == NOT_COPIED)
            continue;
        if (!may_move(space, &buffers[i]))
            return 0;
        if (buffers[i].parent != BUFFER_OF_ARGUMENT)
            offsets[buffers[i].parent] = 0;
        offsets[i] =
            end + (buffers[i].address - end) % (buffers[i].size >= SECTOR_MIN ? SECTOR : ALIGNMENT);
        end = offsets[i] + buffers[i].size;
    }
    return end <= BOUNCE_MAX ? end : 0;
}

static bool fill(const struct pages_space *space, const struct pages_thread *task, uint64_t size,
                 struct system_call *call)
{
    const struct arch *arch = space->arch;
    const struct memory memory = pages_space_memory(space);
    const struct bounce_buffer *bounce = &task->bounce;

    for (size_t i = 0; i < count_of(task); i++) {
        const struct syscall_buffer *buffer = &buffers_of(task)[i];
        const uint64_t copy = bounce->address + bounce->offsets[i];

        if (bounce->offsets[i] == NOT_COPIED)
            continue;
        if (!memory_read(&memory, buffer->address, bounce->sent + bounce->offsets[i], buffer->size))
            return false;
        if (buffer->parent == BUFFER_OF_ARGUMENT)
            call->arguments[buffer->place] = copy;
        else
            bytes_store(bounce->sent + bounce->offsets[buffer->parent] + buffer->place,
                        arch->word_size, arch->big_endian, copy);
    }
    return breakpoints_write(space->table.memory, bounce->address, bounce->sent, size);
}

static void put_arguments(struct thread *thread, const struct system_call *call)
{
    const struct arch *arch = thread->tracee->arch;
    struct registers registers = *thread_registers(thread);

    for (size_t i = calls_hide_first_argument(arch); i < CALL_ARGUMENTS; i++)
        if (arch->calls->arguments[i] != arch->calls->failure.index || thread->in_call ||
            !arch->calls->failure.mask)
            registers.value[arch->calls->arguments[i]] = call->arguments[i];
    thread_put_registers(thread, &registers);
}

void call_replace(struct pages_space *space, struct pages_thread *task,
                  const struct system_call *call)
{
    AUTO(injection_end) struct injection injection;

    pages_space_inject(space, task, &injection);
    injection.call = *call;
}

void call_redirect(struct pages_space *space, struct pages_thread *task,
                   const struct system_call *call)
{
    struct system_call entered;

    thread_read_call(task->thread, &entered);
    if (!calls_hide_first_argument(space->arch) || entered.arguments[0] == call->arguments[0])
        put_arguments(task->thread, call);
    else
        call_replace(space, task, call);
}

bool bounce_begin(struct pages_space *space, struct pages_thread *task)
{
    struct bounce_buffer *bounce = &task->bounce;
    struct system_call call = task->call;

    bounce->offsets = xcalloc(count_of(task), sizeof *bounce->offsets);
    const uint64_t size = lay_out(space, task, bounce->offsets);
    bounce->address = size ? scratch_take(space, task, size) : 0;
    bounce->sent = bounce->address ? xcalloc(1, size) : NULL;
    if (!bounce->address || !fill(space, task, size, &call)) {
        bounce_drop(space, task);
        return false;
    }
    bounce->began_at = clock_now();
    call_redirect(space, task, &call);
    return true;
}

/* The kernel lets a tracer write to a closed private page. A shared page has to be opened first. */
static void write_original(struct pages_space *space, struct pages_thread *task, uint64_t address,
                           const uint8_t *bytes, size_t size)
{
    const struct breakpoints *memory = space->table.memory;
    struct page_set snapshots = TAKE_AS(task->acquired, ((struct page_set){.opens = true}));

    if (!breakpoints_write(memory, address, bytes, size)) {
        protection_acquire_range(&space->table, &task->acquired, address, size);
        if (pages_space_open(space, task))
            breakpoints_write(memory, address, bytes, size);
        protection_release(&space->table, &task->acquired);
    }
    task->acquired = snapshots;
}

/* Another thread may have written the program's buffer during the call. Its bytes must stay where
 * the kernel has written nothing, and go where the kernel has, even if that was the same value as
 * before the call. So a byte goes back if the copy has changed, or the call is known to write it.
 */
static void copy_buffer_back(struct pages_space *space, struct pages_thread *task, size_t index,
                             int64_t result, const struct touch *touch)
{
    const struct memory memory = pages_space_memory(space);
    const uint64_t offset = task->bounce.offsets[index], size = touch->size;
    uint8_t *sent = task->bounce.sent + offset;
    AUTO_FREE uint8_t *now = xreallocarray(NULL, 2, size);
    AUTO_FREE bool *is_due = xcalloc(size, sizeof *is_due);

    if (!memory_read(&memory, task->bounce.address + offset, now, size))
        return;
    protection_acquire_range(&space->table, &task->acquired, touch->address, size);
    if (touch->may_write && memory_read(&memory, touch->address, now + size, size)) {
        const struct call_outcome outcome = {{.arch = space->arch, .memory = &memory},
                                             result,
                                             .has_changed = memcmp(now, sent, size) != 0};

        syscall_buffer_mark_output(&buffers_of(task)[index], &outcome, is_due);
    }
    for (size_t i = 0; i < size; i++)
        is_due[i] =
            !touch->may_write || now[i] != sent[i] || (is_due[i] && now[i] != now[size + i]);
    for (size_t first = 0, end; first < size; first = end + 1) {
        for (end = first; end < size && is_due[end];)
            end++;
        if (end > first)
            write_original(space, task, touch->address + first, now + first, end - first);
    }
    memcpy(sent, now, size);
}

void bounce_copy_back(struct pages_space *space, struct pages_thread *task, int64_t result,
                      const struct touch *touched)
{
    task->bounce.returned_at = clock_now();
    task->acquired.opens = false;
    for (size_t i = 0; i < count_of(task); i++)
        if (task->bounce.offsets[i] != NOT_COPIED && buffers_of(task)[i].writes && touched[i].size)
            copy_buffer_back(space, task, i, result, &touched[i]);
}

void bounce_restore_arguments(const struct pages_thread *task)
{
    put_arguments(task->thread, &task->call);
}

uint64_t bounce_copy_of_argument(const struct pages_thread *task, size_t argument)
{
    for (size_t i = 0; i < count_of(task); i++)
        if (task->bounce.offsets[i] != NOT_COPIED &&
            buffers_of(task)[i].parent == BUFFER_OF_ARGUMENT &&
            buffers_of(task)[i].place == argument)
            return task->bounce.address + task->bounce.offsets[i];
    return 0;
}

void bounce_drop(const struct pages_space *space, struct pages_thread *task)
{
    if (task->bounce.address)
        scratch_return(space, task->bounce.address);
    free(task->bounce.offsets);
    free(task->bounce.sent);
    task->bounce = (struct bounce_buffer){0};
}

bool bounce_unwrap_restart(const struct pages_thread *task, struct system_call *call)
{
    for (size_t i = 0; task->bounce.address && i < count_of(task); i++)
        if (task->bounce.offsets[i] != NOT_COPIED && call->number == task->call.number &&
            call->arguments[0] == task->bounce.address + task->bounce.offsets[i]) {
            call->arguments[0] = task->call.arguments[0];
            return true;
        }
    return false;
}
