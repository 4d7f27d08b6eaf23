/* Keeps a list of executable mappings for each process, and sends it to the client on demand. */
#include "daemon/engine/system_mappings.h"

#include <sys/mman.h>
#include <uthash.h>

/* The list of a process that maps more than this, such as a JIT, is dropped and read from /proc
 * again. */
enum { MAPPINGS_MAX = 4096 };

struct resident {
    pid_t pid;
    UT_array *mappings; /* each owns its path */
    size_t sent;
    UT_hash_handle hh;
};

struct system_mappings {
    const struct target *machine;
    struct resident *residents; /* the processes whose mappings are all known */
};

struct system_mappings *system_mappings_new(const struct target *machine)
{
    struct system_mappings *system_mappings = NEW(struct system_mappings);

    system_mappings->machine = machine;
    return system_mappings;
}

static struct resident *find(const struct system_mappings *system_mappings, pid_t pid)
{
    struct resident *resident;

    HASH_FIND_INT(system_mappings->residents, &pid, resident);
    return resident;
}

static void add_code(const struct mapping *mapping, void *context)
{
    const struct resident *resident = context;

    if (mapping->protection & PROT_EXEC)
        ((struct mapping *)array_push(resident->mappings, mapping))->path = xstrdup(mapping->path);
}

static struct resident *add_resident(struct system_mappings *system_mappings, pid_t pid)
{
    struct resident *resident = NEW(struct resident);

    system_mappings_exit(system_mappings, pid);
    *resident = (struct resident){.pid = pid, .mappings = ARRAY_NEW(struct mapping)};
    HASH_ADD_INT(system_mappings->residents, pid, resident);
    return resident;
}

static struct resident *find_or_read(struct system_mappings *system_mappings, pid_t pid)
{
    struct resident *resident = find(system_mappings, pid);
    AUTO_CLOSE int dir = -1;

    if (resident)
        return resident;
    resident = add_resident(system_mappings, pid);
    error_free(proc_open(pid, &dir));
    proc_mappings(dir, add_code, resident);
    return resident;
}

void system_mappings_map(struct system_mappings *system_mappings, pid_t pid,
                         const struct mapping *mapping)
{
    struct resident *resident = find_or_read(system_mappings, pid);

    add_code(mapping, resident);
    if (utarray_len(resident->mappings) > MAPPINGS_MAX)
        system_mappings_exit(system_mappings, pid);
}

void system_mappings_fork(struct system_mappings *system_mappings, pid_t parent, pid_t child)
{
    const struct resident *from = find_or_read(system_mappings, parent);
    struct resident *to = add_resident(system_mappings, child);

    ARRAY_FOREACH (const struct mapping, mapping, from->mappings)
        add_code(mapping, to);
}

void system_mappings_exec(struct system_mappings *system_mappings, pid_t pid)
{
    add_resident(system_mappings, pid);
}

void system_mappings_exit(struct system_mappings *system_mappings, pid_t pid)
{
    struct resident *resident = find(system_mappings, pid);
    struct stop_event end = {.event = {.size = sizeof end, .type = EVENT_STOP, .pid = pid},
                             .reason = STOPPED_BY_EXIT,
                             .detail = -1};

    if (!resident)
        return;
    if (resident->sent)
        target_emit(system_mappings->machine, &end.event);
    HASH_DEL(system_mappings->residents, resident);
    ARRAY_FOREACH (const struct mapping, mapping, resident->mappings)
        free((char *)mapping->path);
    array_free(resident->mappings);
    free(resident);
}

void system_mappings_forget(struct system_mappings *system_mappings)
{
    while (system_mappings->residents)
        system_mappings_exit(system_mappings, system_mappings->residents->pid);
}

void system_mappings_announce(struct system_mappings *system_mappings, pid_t pid)
{
    struct resident *resident = find_or_read(system_mappings, pid);
    const struct mapping *mappings = ARRAY_DATA(const struct mapping, resident->mappings);

    for (; resident->sent < utarray_len(resident->mappings); resident->sent++)
        target_emit_mapping(system_mappings->machine, pid, &mappings[resident->sent]);
}

void system_mappings_free(struct system_mappings *system_mappings)
{
    if (!system_mappings)
        return;
    system_mappings_forget(system_mappings);
    free(system_mappings);
}
