/* The code that each process of the machine has mapped. */
#include "daemon/engine/system_mappings.h"

#include <sys/mman.h>
#include <uthash.h>

/* A process that maps more, such as a JIT, is read from /proc again. */
enum { MAPPINGS_MAX = 4096 };

struct resident {
    pid_t pid;
    UT_array *mappings; /* each owns its path */
    size_t sent;
    UT_hash_handle hh;
};

struct census {
    const struct target *machine;
    struct resident *residents; /* those whose mappings are all known */
};

struct census *census_new(const struct target *machine)
{
    struct census *census = NEW(struct census);

    census->machine = machine;
    return census;
}

static struct resident *find(const struct census *census, pid_t pid)
{
    struct resident *resident;

    HASH_FIND_INT(census->residents, &pid, resident);
    return resident;
}

static void add_code(const struct mapping *mapping, void *context)
{
    const struct resident *resident = context;

    if (mapping->protection & PROT_EXEC)
        ((struct mapping *)array_push(resident->mappings, mapping))->path = xstrdup(mapping->path);
}

static struct resident *add_resident(struct census *census, pid_t pid)
{
    struct resident *resident = NEW(struct resident);

    census_exit(census, pid);
    *resident = (struct resident){.pid = pid, .mappings = ARRAY_NEW(struct mapping)};
    HASH_ADD_INT(census->residents, pid, resident);
    return resident;
}

static struct resident *find_or_read(struct census *census, pid_t pid)
{
    struct resident *resident = find(census, pid);
    AUTO_CLOSE int dir = -1;

    if (resident)
        return resident;
    resident = add_resident(census, pid);
    error_free(proc_open(pid, &dir));
    proc_mappings(dir, add_code, resident);
    return resident;
}

void census_map(struct census *census, pid_t pid, const struct mapping *mapping)
{
    struct resident *resident = find_or_read(census, pid);

    add_code(mapping, resident);
    if (utarray_len(resident->mappings) > MAPPINGS_MAX)
        census_exit(census, pid);
}

void census_fork(struct census *census, pid_t parent, pid_t child)
{
    const struct resident *from = find_or_read(census, parent);
    struct resident *to = add_resident(census, child);

    ARRAY_FOREACH (const struct mapping, mapping, from->mappings)
        add_code(mapping, to);
}

void census_exec(struct census *census, pid_t pid)
{
    add_resident(census, pid);
}

void census_exit(struct census *census, pid_t pid)
{
    struct resident *resident = find(census, pid);
    struct stop_event end = {.event = {.size = sizeof end, .type = EVENT_STOP, .pid = pid},
                             .reason = STOPPED_FOR_GOOD,
                             .detail = -1};

    if (!resident)
        return;
    if (resident->sent)
        target_emit(census->machine, &end.event);
    HASH_DEL(census->residents, resident);
    ARRAY_FOREACH (const struct mapping, mapping, resident->mappings)
        free((char *)mapping->path);
    array_free(resident->mappings);
    free(resident);
}

void census_forget(struct census *census)
{
    while (census->residents)
        census_exit(census, census->residents->pid);
}

void census_announce(struct census *census, pid_t pid)
{
    struct resident *resident = find_or_read(census, pid);
    const struct mapping *mappings = ARRAY_DATA(const struct mapping, resident->mappings);

    for (; resident->sent < utarray_len(resident->mappings); resident->sent++)
        target_emit_mapping(census->machine, pid, &mappings[resident->sent]);
}

void census_free(struct census *census)
{
    if (!census)
        return;
    census_forget(census);
    free(census);
}
