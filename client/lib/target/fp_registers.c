/* Wide registers, by way of the daemon's register sets. */
#include "client/lib/target/fp_registers.h"

#include "client/lib/session.h"

struct error *wide_thread_find(struct wide_thread *thread, unsigned column)
{
    const struct process *process = thread->process;
    const struct wide_bank *bank = process->arch->wide_banks;

    while (bank->count && column - bank->first_column >= bank->count)
        bank++;
    if (!bank->count)
        return error_new(ERROR_UNSUPPORTED, "DWARF register %u is unknown", column);
    if (!thread->set || thread->place.set != bank->set) {
        wide_thread_done(thread);
        TRY(call_get_register_set(process->session->connection, process->handle, thread->tid,
                                  (int)bank->set, &thread->set, &thread->size));
    }
    thread->place = *bank;
    thread->place.offset += (column - bank->first_column) * bank->size;
    return thread->place.offset + thread->place.size <= thread->size
               ? NULL
               : error_new(ERROR_UNSUPPORTED, "this CPU has no such register");
}

static size_t read_register(const struct wide_registers *registers, unsigned column,
                            uint8_t bytes[WIDE_REGISTER_MAX])
{
    struct wide_thread *thread = registers->context;
    AUTO(error_free) struct error *error = wide_thread_find(thread, column);

    if (error || !thread->set)
        return 0;
    memcpy(bytes, thread->set + thread->place.offset, thread->place.size);
    return thread->place.size;
}

struct wide_registers wide_thread_registers(struct wide_thread *thread)
{
    return (struct wide_registers){read_register, thread};
}

void wide_thread_done(struct wide_thread *thread)
{
    free(TAKE(thread->set));
}
