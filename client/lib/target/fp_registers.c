/* Reads floating-point and vector registers out of the register sets that the daemon supplies. */
#include "client/lib/target/fp_registers.h"

#include "client/lib/target/context.h"

struct error *fp_thread_find(struct fp_thread *thread, unsigned column)
{
    const struct process *process = thread->process;
    const struct fp_bank *bank = process->arch->fp_banks;

    while (bank->count && column - bank->first_column >= bank->count)
        bank++;
    if (!bank->count)
        return error_new(ERROR_UNSUPPORTED, "DWARF register %u is unknown", column);
    if (!thread->set || thread->place.set != bank->set) {
        fp_thread_done(thread);
        TRY(rpc_get_register_set(process->session->rpc, process->handle, thread->tid,
                                 (int)bank->set, &thread->set, &thread->size));
    }
    thread->place = *bank;
    thread->place.offset += (column - bank->first_column) * bank->size;
    return thread->place.offset + thread->place.size <= thread->size
               ? NULL
               : error_new(ERROR_UNSUPPORTED, "this CPU has no such register");
}

static size_t read_register(const struct fp_registers *registers, unsigned column,
                            uint8_t bytes[FP_REGISTER_MAX])
{
    struct fp_thread *thread = registers->context;
    AUTO(error_free) struct error *error = fp_thread_find(thread, column);

    if (error || !thread->set)
        return 0;
    memcpy(bytes, thread->set + thread->place.offset, thread->place.size);
    return thread->place.size;
}

struct fp_registers fp_thread_registers(struct fp_thread *thread)
{
    return (struct fp_registers){read_register, thread};
}

void fp_thread_done(struct fp_thread *thread)
{
    free(TAKE(thread->set));
}
