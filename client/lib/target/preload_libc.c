/* Inflating the C library's debug info takes as long as a private daemon needs to load BPF. */
#include "client/lib/target/preload_libc.h"

#include "client/lib/session.h"
#include "debuginfo/address_space/symbols.h"

static bool name_frame_in_libc(struct space *space)
{
    const struct source_frame *frames;
    struct symbol start;

    return symbols_find_exact(space, "__libc_start_main", &start) &&
           lines_at(space, start.address, &frames);
}

void warm_up(void *context)
{
    const struct process *process = context;
    AUTO_CLOSE int self = -1;

    if (name_frame_in_libc(process->space) || !process->interpreter || process->arch != arch_host())
        return;

    /* A program that has just started has none yet, and will most likely load ours. */
    AUTO(error_free) struct error *error = proc_open(getpid(), &self);
    AUTO(space_free) struct space *own = space_new(process->session->modules, arch_host(), self);
    space_reload(own);
    name_frame_in_libc(own);
}
