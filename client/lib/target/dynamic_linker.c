/* Follows the dynamic linker as it loads and unloads libraries. It calls _dl_debug_state before and
 * after each change, and struct r_debug says which of the two it is. The call after a load comes
 * before any constructor of the new libraries. */
#include "client/lib/target/dynamic_linker.h"

#include "debuginfo/address_space/link_map.h"
#include "debuginfo/address_space/symbols.h"

static enum link_map_state read_state(const struct process *process)
{
    return process->interpreter ? link_map_state(process->space, &process->memory)
                                : LINK_MAP_UNKNOWN;
}

bool linker_is_starting(struct process *process)
{
    uint64_t breakpoint;

    if (process->is_starting) {
        const enum link_map_state state = read_state(process);

        /* If the state is unknown, assume start-up only for a process whose exec we have seen. */
        process->is_starting =
            (state == LINK_MAP_CHANGING || (state == LINK_MAP_UNKNOWN && process->saw_exec)) &&
            linker_find_breakpoint(process, &breakpoint);
    }
    return process->is_starting;
}

static bool find_function(struct process *process, const char *name, uint64_t *address)
{
    struct symbol symbol;

    if (!symbols_find_exact(process->space, name, &symbol))
        return false;
    *address = symbol.address;
    return true;
}

bool linker_find_breakpoint(struct process *process, uint64_t *address)
{
    /* A static program has no linker. Its own start-up, which sets up thread-local storage, is over
     * at main. */
    return find_function(process,
                         process->is_starting && !process->interpreter ? "main" : "_dl_debug_state",
                         address);
}

/* Before 2.41, glibc reports the state as consistent before it relocates the new libraries. In
 * every version, its next call of _dl_catch_exception is the one that runs their constructors. */
bool linker_find_relocation_breakpoint(struct process *process, uint64_t *address)
{
    return find_function(process, "_dl_catch_exception", address);
}

bool linker_take_arrival(struct process *process, uint64_t address)
{
    uint64_t breakpoint;

    if (!linker_find_breakpoint(process, &breakpoint) || breakpoint != address) {
        process->is_starting &= !!process->interpreter;
        return false;
    }
    if (read_state(process) == LINK_MAP_CHANGING)
        return false;
    process->is_starting = false;
    return true;
}
