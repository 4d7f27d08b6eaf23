/* Giving a system call copies of its buffers. */
#include "daemon/engine/pages/bounce_buffer.h"

#include "daemon/engine/pages/outputs.h"

/* O_DIRECT needs its buffers aligned to sectors. */
enum { BOUNCE_MAX = 64 << 20, SECTOR = 4096, SECTOR_MIN = 512, ALIGNMENT = 16 };

#define STAYS UINT64_MAX

bool piece_is_guarded(const struct page_table *table, const struct piece *piece)
{
    PAGES_FOREACH (page, table, piece->address, piece->size)
        if (piece->writes || page->read_watches)
            return true;
    return false;
}

static const struct piece *pieces_of(const struct ward *ward)
{
    return ARRAY_DATA(const struct piece, ward->footprint.pieces);
}

static size_t count_of(const struct ward *ward)
{
    return utarray_len(ward->footprint.pieces);
}

/* A copy would hide a bad pointer from the kernel, and the access from a slot. */
static bool may_move(struct guard *guard, const struct piece *piece)
{
    return piece->size <= BOUNCE_MAX &&
           table_allows(&guard->table, piece->address, piece->size,
                        piece->writes ? PROT_READ | PROT_WRITE : PROT_READ) &&
           !guard_has_slot_on(guard, piece->address, piece->size);
}

/* Returns the size that all the copies need, or 0. A piece that points to a copy is one too. */
static uint64_t lay_out(struct guard *guard, const struct ward *ward, uint64_t *offsets)
{
    const struct piece *pieces = pieces_of(ward);
    uint64_t end = 0;

    for (size_t i = 0; i < count_of(ward); i++)
        offsets[i] = piece_is_guarded(&guard->table, &pieces[i]) ? 0 : STAYS;
    for (size_t i = count_of(ward); i-- > 0;) {
        if (offsets[i] == STAYS)
            continue;
        if (!may_move(guard, &pieces[i]))
            return 0;
        if (pieces[i].parent != PIECE_OF_ARGUMENT)
            offsets[pieces[i].parent] = 0;
        offsets[i] =
            end + (pieces[i].address - end) % (pieces[i].size >= SECTOR_MIN ? SECTOR : ALIGNMENT);
        end = offsets[i] + pieces[i].size;
    }
    return end <= BOUNCE_MAX ? end : 0;
}

static bool fill(const struct guard *guard, const struct ward *ward, uint64_t size,
                 struct system_call *call)
{
    const struct arch *arch = guard->arch;
    const struct memory memory = guard_memory(guard);
    const struct bounce *bounce = &ward->bounce;

    for (size_t i = 0; i < count_of(ward); i++) {
        const struct piece *piece = &pieces_of(ward)[i];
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
    return breakpoints_write(guard->table.memory, bounce->address, bounce->sent, size);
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

void call_replace(struct guard *guard, struct ward *ward, const struct system_call *call)
{
    AUTO(injection_end) struct injection injection;

    guard_inject(guard, ward, &injection);
    injection.call = *call;
}

void call_redirect(struct guard *guard, struct ward *ward, const struct system_call *call)
{
    struct system_call entered;

    thread_read_call(ward->thread, &entered);
    if (!calls_hide_first_argument(guard->arch) || entered.arguments[0] == call->arguments[0])
        put_arguments(ward->thread, call);
    else
        call_replace(guard, ward, call);
}

bool bounce_begin(struct guard *guard, struct ward *ward)
{
    struct bounce *bounce = &ward->bounce;
    struct system_call call = ward->call;

    bounce->offsets = xcalloc(count_of(ward), sizeof *bounce->offsets);
    const uint64_t size = lay_out(guard, ward, bounce->offsets);
    bounce->address = size ? scratch_take(guard, ward, size) : 0;
    bounce->sent = bounce->address ? xcalloc(1, size) : NULL;
    if (!bounce->address || !fill(guard, ward, size, &call)) {
        bounce_drop(guard, ward);
        return false;
    }
    call_redirect(guard, ward, &call);
    return true;
}

/* The kernel lets a tracer write to a closed page, unless that is shared. */
static void write_home(struct guard *guard, struct ward *ward, uint64_t address,
                       const uint8_t *bytes, size_t size)
{
    const struct breakpoints *memory = guard->table.memory;
    struct page_hold looking = TAKE_AS(ward->hold, ((struct page_hold){.opens = true}));

    if (!breakpoints_write(memory, address, bytes, size)) {
        table_hold_range(&guard->table, &ward->hold, address, size);
        if (guard_open(guard, ward))
            breakpoints_write(memory, address, bytes, size);
        table_release(&guard->table, &ward->hold);
    }
    ward->hold = looking;
}

/* Another thread may have written the program's buffer during the call. Its bytes must stay where
 * the kernel has written nothing, and go where the kernel has, even if that was the same value as
 * before the call. So a byte goes back if the copy has changed, or the call is known to write it.
 */
static void copy_piece_back(struct guard *guard, struct ward *ward, size_t index, int64_t result,
                            const struct touch *touch)
{
    const struct memory memory = guard_memory(guard);
    const uint64_t offset = ward->bounce.offsets[index], size = touch->size;
    uint8_t *sent = ward->bounce.sent + offset;
    AUTO_FREE uint8_t *now = xreallocarray(NULL, 2, size);
    AUTO_FREE bool *is_due = xcalloc(size, sizeof *is_due);

    if (!memory_read(&memory, ward->bounce.address + offset, now, size))
        return;
    table_hold_range(&guard->table, &ward->hold, touch->address, size);
    if (touch->may_write && memory_read(&memory, touch->address, now + size, size)) {
        const struct call_outcome outcome = {guard->arch, &memory, result,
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
            write_home(guard, ward, touch->address + first, now + first, end - first);
    }
    memcpy(sent, now, size);
}

void bounce_copy_back(struct guard *guard, struct ward *ward, int64_t result,
                      const struct touch *touched)
{
    ward->hold.opens = false;
    for (size_t i = 0; i < count_of(ward); i++)
        if (ward->bounce.offsets[i] != STAYS && pieces_of(ward)[i].writes && touched[i].size)
            copy_piece_back(guard, ward, i, result, &touched[i]);
}

void bounce_restore_arguments(const struct ward *ward)
{
    put_arguments(ward->thread, &ward->call);
}

void bounce_drop(const struct guard *guard, struct ward *ward)
{
    if (ward->bounce.address)
        scratch_return(guard, ward->bounce.address);
    free(ward->bounce.offsets);
    free(ward->bounce.sent);
    ward->bounce = (struct bounce){0};
}

bool bounce_unwrap_restart(const struct ward *ward, struct system_call *call)
{
    for (size_t i = 0; ward->bounce.address && i < count_of(ward); i++)
        if (ward->bounce.offsets[i] != STAYS && call->number == ward->call.number &&
            call->arguments[0] == ward->bounce.address + ward->bounce.offsets[i]) {
            call->arguments[0] = ward->call.arguments[0];
            return true;
        }
    return false;
}
