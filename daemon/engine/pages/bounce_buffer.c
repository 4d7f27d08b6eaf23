/* Giving a system call copies of its buffers. */
#include "daemon/engine/pages/bounce_buffer.h"

#include "daemon/engine/pages/outputs.h"

/* O_DIRECT needs its buffers aligned to sectors. */
enum { BOUNCE_MAX = 64 << 20, SECTOR = 4096, SECTOR_MIN = 512, ALIGNMENT = 16 };

#define STAYS UINT64_MAX

bool syscall_buffer_is_guarded(const struct protection_table *table,
                               const struct syscall_buffer *piece)
{
    PAGES_FOREACH (page, table, piece->address, piece->size)
        if (piece->writes || page->read_watches)
            return true;
    return false;
}

static const struct syscall_buffer *pieces_of(const struct pages_thread *ward)
{
    return ARRAY_DATA(const struct syscall_buffer, ward->footprint.pieces);
}

static size_t count_of(const struct pages_thread *ward)
{
    return utarray_len(ward->footprint.pieces);
}

/* A copy would hide a bad pointer from the kernel, and the access from a slot. */
static bool may_move(struct pages_process *process, const struct syscall_buffer *piece)
{
    return piece->size <= BOUNCE_MAX &&
           protection_allows(&process->table, piece->address, piece->size,
                             piece->writes ? PROT_READ | PROT_WRITE : PROT_READ) &&
           !pages_process_has_slot_on(process, piece->address, piece->size);
}

/* Returns the size that all the copies need, or 0. A piece that points to a copy is one too. */
static uint64_t lay_out(struct pages_process *process, const struct pages_thread *ward,
                        uint64_t *offsets)
{
    const struct syscall_buffer *pieces = pieces_of(ward);
    uint64_t end = 0;

    for (size_t i = 0; i < count_of(ward); i++)
        offsets[i] = syscall_buffer_is_guarded(&process->table, &pieces[i]) ? 0 : STAYS;
    for (size_t i = count_of(ward); i-- > 0;) {
        if (offsets[i] == STAYS)
            continue;
        if (!may_move(process, &pieces[i]))
            return 0;
        if (pieces[i].parent != PIECE_OF_ARGUMENT)
            offsets[pieces[i].parent] = 0;
        offsets[i] =
            end + (pieces[i].address - end) % (pieces[i].size >= SECTOR_MIN ? SECTOR : ALIGNMENT);
        end = offsets[i] + pieces[i].size;
    }
    return end <= BOUNCE_MAX ? end : 0;
}

static bool fill(const struct pages_process *process, const struct pages_thread *ward,
                 uint64_t size, struct system_call *call)
{
    const struct arch *arch = process->arch;
    const struct memory memory = pages_process_memory(process);
    const struct bounce_buffer *bounce = &ward->bounce;

    for (size_t i = 0; i < count_of(ward); i++) {
        const struct syscall_buffer *piece = &pieces_of(ward)[i];
        const uint64_t copy = bounce->address + bounce->offsets[i];

        if (bounce->offsets[i] == STAYS)
            continue;
        if (!memory_read(&memory, piece->address, bounce->sent + bounce->offsets[i], piece->size))
            return false;
        if (piece->parent == PIECE_OF_ARGUMENT)
            call->arguments[piece->place] = copy;
        else
            bytes_store(bounce->sent + bounce->offsets[piece->parent] + piece->place,
                        arch->word_size, arch->big_endian, copy);
    }
    return breakpoints_write(process->table.memory, bounce->address, bounce->sent, size);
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

void call_replace(struct pages_process *process, struct pages_thread *ward,
                  const struct system_call *call)
{
    AUTO(injection_end) struct injection injection;

    pages_process_inject(process, ward, &injection);
    injection.call = *call;
}

void call_redirect(struct pages_process *process, struct pages_thread *ward,
                   const struct system_call *call)
{
    struct system_call entered;

    thread_read_call(ward->thread, &entered);
    if (!calls_hide_first_argument(process->arch) || entered.arguments[0] == call->arguments[0])
        put_arguments(ward->thread, call);
    else
        call_replace(process, ward, call);
}

bool bounce_begin(struct pages_process *process, struct pages_thread *ward)
{
    struct bounce_buffer *bounce = &ward->bounce;
    struct system_call call = ward->call;

    bounce->offsets = xcalloc(count_of(ward), sizeof *bounce->offsets);
    const uint64_t size = lay_out(process, ward, bounce->offsets);
    bounce->address = size ? scratch_take(process, ward, size) : 0;
    bounce->sent = bounce->address ? xcalloc(1, size) : NULL;
    if (!bounce->address || !fill(process, ward, size, &call)) {
        bounce_drop(process, ward);
        return false;
    }
    call_redirect(process, ward, &call);
    return true;
}

/* The kernel lets a tracer write to a closed page, unless that is shared. */
static void write_home(struct pages_process *process, struct pages_thread *ward, uint64_t address,
                       const uint8_t *bytes, size_t size)
{
    const struct breakpoints *memory = process->table.memory;
    struct page_hold looking = TAKE_AS(ward->hold, ((struct page_hold){.opens = true}));

    if (!breakpoints_write(memory, address, bytes, size)) {
        protection_hold_range(&process->table, &ward->hold, address, size);
        if (pages_process_open(process, ward))
            breakpoints_write(memory, address, bytes, size);
        protection_release(&process->table, &ward->hold);
    }
    ward->hold = looking;
}

/* Another thread may have written the program's buffer during the call. Its bytes must stay where
 * the kernel has written nothing, and go where the kernel has, even if that was the same value as
 * before the call. So a byte goes back if the copy has changed, or the call is known to write it.
 */
static void copy_piece_back(struct pages_process *process, struct pages_thread *ward, size_t index,
                            int64_t result, const struct touch *touch)
{
    const struct memory memory = pages_process_memory(process);
    const uint64_t offset = ward->bounce.offsets[index], size = touch->size;
    uint8_t *sent = ward->bounce.sent + offset;
    AUTO_FREE uint8_t *now = xreallocarray(NULL, 2, size);
    AUTO_FREE bool *is_due = xcalloc(size, sizeof *is_due);

    if (!memory_read(&memory, ward->bounce.address + offset, now, size))
        return;
    protection_hold_range(&process->table, &ward->hold, touch->address, size);
    if (touch->may_write && memory_read(&memory, touch->address, now + size, size)) {
        const struct call_outcome outcome = {process->arch, &memory, result,
                                             .has_changed = memcmp(now, sent, size) != 0};

        piece_mark_output(&pieces_of(ward)[index], &outcome, is_due);
    }
    for (size_t i = 0; i < size; i++)
        is_due[i] =
            !touch->may_write || now[i] != sent[i] || (is_due[i] && now[i] != now[size + i]);
    for (size_t first = 0, end; first < size; first = end + 1) {
        for (end = first; end < size && is_due[end];)
            end++;
        if (end > first)
            write_home(process, ward, touch->address + first, now + first, end - first);
    }
    memcpy(sent, now, size);
}

void bounce_copy_back(struct pages_process *process, struct pages_thread *ward, int64_t result,
                      const struct touch *touched)
{
    ward->hold.opens = false;
    for (size_t i = 0; i < count_of(ward); i++)
        if (ward->bounce.offsets[i] != STAYS && pieces_of(ward)[i].writes && touched[i].size)
            copy_piece_back(process, ward, i, result, &touched[i]);
}

void bounce_restore_arguments(const struct pages_thread *ward)
{
    put_arguments(ward->thread, &ward->call);
}

void bounce_drop(const struct pages_process *process, struct pages_thread *ward)
{
    if (ward->bounce.address)
        scratch_return(process, ward->bounce.address);
    free(ward->bounce.offsets);
    free(ward->bounce.sent);
    ward->bounce = (struct bounce_buffer){0};
}

bool bounce_unwrap_restart(const struct pages_thread *ward, struct system_call *call)
{
    for (size_t i = 0; ward->bounce.address && i < count_of(ward); i++)
        if (ward->bounce.offsets[i] != STAYS && call->number == ward->call.number &&
            call->arguments[0] == ward->bounce.address + ward->bounce.offsets[i]) {
            call->arguments[0] = ward->call.arguments[0];
            return true;
        }
    return false;
}
