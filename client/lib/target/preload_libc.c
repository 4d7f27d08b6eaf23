/* Loads the C library's debug info ahead of the first hit. Decompressing it takes about as long as
 * a private daemon needs to load its BPF program, so the two are done at the same time. */
#include "client/lib/target/preload_libc.h"

#include "client/lib/target/context.h"
#include "client/lib/target/process.h"
#include "debuginfo/address_space/symbols.h"

static bool name_frame_in_libc(struct address_space *space)
{
    const struct source_frame *frames;
    struct symbol start;

    return symbols_find_exact(space, "__libc_start_main", &start) &&
           lines_at(space, start.address, &frames);
}

void preload_libc(void *context)
{
    const struct process *process = context;
    AUTO_CLOSE int self = -1;

    if (name_frame_in_libc(process->space) || !process->interpreter || process->arch != arch_host())
        return;

    /* A program that has just started has no C library yet. It will most likely load the same one
     * as we have, and the module cache is shared. */
    AUTO(error_free) struct error *error = proc_open(getpid(), &self);
    AUTO(address_space_free)
    struct address_space *own = address_space_new(process->session->modules, arch_host(), self);
    address_space_reload(own);
    name_frame_in_libc(own);
}
