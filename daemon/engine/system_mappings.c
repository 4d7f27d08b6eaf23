/* Keeps a list of executable mappings for each process, and sends it to the client on demand. */
#include "daemon/engine/system_mappings.h"

#include <sys/mman.h>
#include <uthash.h>

/* The list of a process that maps more than this, such as a JIT, is dropped and read from /proc
 * again. */
enum { MAPPINGS_MAX = 4096 };

struct seen_process {
    pid_t pid;
    UT_array *mappings; /* each owns its path */
    size_t sent;
    UT_hash_handle hh;
};

struct system_mappings {
    const struct target *machine;
    struct seen_process *processes; /* the processes whose mappings are all known */
};

struct system_mappings *system_mappings_new(const struct target *machine)
{
    struct system_mappings *system_mappings = NEW(struct system_mappings);

    system_mappings->machine = machine;
    return system_mappings;
}

static struct seen_process *find(const struct system_mappings *system_mappings, pid_t pid)
{
    struct seen_process *process;

    HASH_FIND_INT(system_mappings->processes, &pid, process);
    return process;
}

static void add_code(const struct mapping *mapping, void *context)
{
    const struct seen_process *process = context;

    if (mapping->protection & PROT_EXEC)
        ((struct mapping *)array_push(process->mappings, mapping))->path = xstrdup(mapping->path);
}

static struct seen_process *add_process(struct system_mappings *system_mappings, pid_t pid)
{
    struct seen_process *process = NEW(struct seen_process);

    system_mappings_exit(system_mappings, pid);
    *process = (struct seen_process){.pid = pid, .mappings = ARRAY_NEW(struct mapping)};
    HASH_ADD_INT(system_mappings->processes, pid, process);
    return process;
}

static struct seen_process *find_or_read(struct system_mappings *system_mappings, pid_t pid)
{
    struct seen_process *process = find(system_mappings, pid);
    AUTO_CLOSE int dir = -1;

    if (process)
        return process;
    process = add_process(system_mappings, pid);
    error_free(proc_open(pid, &dir));
    proc_mappings(dir, add_code, process);
    return process;
}

void system_mappings_map(struct system_mappings *system_mappings, pid_t pid,
                         const struct mapping *mapping)
{
    struct seen_process *process = find_or_read(system_mappings, pid);

    add_code(mapping, process);
    if (utarray_len(process->mappings) > MAPPINGS_MAX)
        system_mappings_exit(system_mappings, pid);
}

void system_mappings_fork(struct system_mappings *system_mappings, pid_t parent, pid_t child)
{
    const struct seen_process *from = find_or_read(system_mappings, parent);
    struct seen_process *to = add_process(system_mappings, child);

    ARRAY_FOREACH (const struct mapping, mapping, from->mappings)
        add_code(mapping, to);
}

void system_mappings_exec(struct system_mappings *system_mappings, pid_t pid)
{
    add_process(system_mappings, pid);
}

void system_mappings_exit(struct system_mappings *system_mappings, pid_t pid)
{
    struct seen_process *process = find(system_mappings, pid);
    struct stop_event end = {.event = {.size = sizeof end, .type = EVENT_STOP, .pid = pid},
                             .reason = STOPPED_BY_EXIT,
                             .detail = -1};

    if (!process)
        return;
    if (process->sent)
        target_emit(system_mappings->machine, &end.event);
    HASH_DEL(system_mappings->processes, process);
    ARRAY_FOREACH (const struct mapping, mapping, process->mappings)
        free((char *)mapping->path);
    array_free(process->mappings);
    free(process);
}

void system_mappings_forget(struct system_mappings *system_mappings)
{
    while (system_mappings->processes)
        system_mappings_exit(system_mappings, system_mappings->processes->pid);
}

void system_mappings_announce(struct system_mappings *system_mappings, pid_t pid)
{
    struct seen_process *process = find_or_read(system_mappings, pid);
    const struct mapping *mappings = ARRAY_DATA(const struct mapping, process->mappings);

    for (; process->sent < utarray_len(process->mappings); process->sent++)
        target_emit_mapping(system_mappings->machine, pid, &mappings[process->sent]);
}

void system_mappings_free(struct system_mappings *system_mappings)
{
    if (!system_mappings)
        return;
    system_mappings_forget(system_mappings);
    free(system_mappings);
}
