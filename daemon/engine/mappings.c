/* Follows the code that a process maps. The broker's perf events report each mapping as it is made.
 * Where they do not cover every thread, /proc/PID/maps is read again and compared. */
#include "daemon/engine/mappings.h"

#include <stddef.h>
#include <sys/mman.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/proc.h"
#include "daemon/engine/perf_ring.h"
#include "daemon/engine/system_mappings.h"

#define EXEC_CHECK_INTERVAL (250 * MILLISECOND)

/* A new mapping or, for a system-wide watch, also a process's fork, exec or exit. */
struct mapping_change {
    uint32_t type; /* of the record */
    pid_t pid, parent;
    struct mapping mapping;
    uint64_t time;
    struct mapping_change *prev, *next;
};

struct mappings {
    struct target *target;
    void (*flush_hits)(struct target *target);
    struct system_mappings *system_mappings; /* for the whole machine */
    UT_array *rings;
    bool complete;
    struct source *timer;
    struct mapping_change *changes; /* not sent yet, oldest first */
    uint64_t started_at, read_at, faults;
    uint64_t change_count;
    bool saw_exec;
    UT_array *listed, *relisted; /* struct mapping, without paths: /proc's last two answers */
    size_t compared;
};

/* perf_event_open(2), PERF_RECORD_MMAP2. The time is the record's last word. */
struct mmap_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t address, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent, tid;
};

static void send_if_new(const struct mapping *mapping, void *context)
{
    struct mappings *mappings = context;
    const struct mapping *known = ARRAY_DATA(const struct mapping, mappings->listed);
    const size_t count = utarray_len(mappings->listed);
    size_t *at = &mappings->compared;

    if (!(mapping->protection & PROT_EXEC))
        return;
    while (*at < count && known[*at].start < mapping->start)
        ++*at;
    if (*at == count || memcmp(&known[*at], mapping, offsetof(struct mapping, protection)) != 0) {
        mappings->change_count++;
        target_emit_mapping(mappings->target, 0, mapping);
    }
    ((struct mapping *)array_push(mappings->relisted, mapping))->path = NULL;
}

/* Sends the mappings that have changed in /proc. New code cannot run without a page fault, so there
 * is nothing to do while the count of faults stays the same. */
static void read_proc(struct mappings *mappings)
{
    AUTO_FREE char *stat = proc_read_stat(mappings->target->dir, 0);
    const uint64_t faults =
        stat_field(stat, STAT_MINOR_FAULTS) + stat_field(stat, STAT_MAJOR_FAULTS);

    if (TAKE_AS(mappings->faults, faults) == faults)
        return;
    mappings->compared = 0;
    mappings->relisted = ARRAY_NEW(struct mapping);
    proc_mappings(mappings->target->dir, send_if_new, mappings);
    array_free(mappings->listed);
    mappings->listed = TAKE(mappings->relisted);
}

static int compare_times(const struct mapping_change *a, const struct mapping_change *b)
{
    return a->time > b->time ? 1 : -1;
}

static bool is_about_process(const struct perf_event_header *header)
{
    const struct task_record *task = (const void *)header;

    if (header->type == PERF_RECORD_COMM)
        return header->misc & PERF_RECORD_MISC_COMM_EXEC;
    return (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) &&
           task->pid == task->tid;
}

static void take_record(const struct perf_event_header *header, void *context)
{
    const struct mmap_record *record = (const struct mmap_record *)header;
    struct mappings *mappings = context;

    if (record->header.type == PERF_RECORD_LOST)
        mappings->complete = false;
    const uint64_t time = ((const uint64_t *)record)[record->header.size / sizeof(uint64_t) - 1];
    mappings->saw_exec |= header->type == PERF_RECORD_COMM && is_about_process(header) &&
                          !mappings->system_mappings && time > mappings->started_at;
    const bool is_mapping = record->header.type == PERF_RECORD_MMAP2;
    if (!is_mapping && !(mappings->system_mappings && is_about_process(&record->header)))
        return;

    struct mapping_change *change = NEW(struct mapping_change);
    change->type = record->header.type;
    change->pid = (pid_t)record->pid;
    change->parent = (pid_t)((const struct task_record *)record)->parent;
    if (is_mapping)
        change->mapping =
            (struct mapping){.start = record->address,
                             .end = record->address + record->size,
                             .offset = record->inode ? record->offset : 0,
                             .inode = record->inode,
                             .protection = record->protection,
                             .shared = record->flags & MAP_SHARED,
                             .path = xstrdup(strcmp(record->path, "//anon") ? record->path : "")};
    change->time = time;
    mappings->change_count++;
    DL_INSERT_INORDER(mappings->changes, change, compare_times);
}

static void read_ring(struct mappings *mappings, const struct ring *ring)
{
    /* The kernel reports a loss only with the next record, which may never come. So a ring that was
     * nearly full counts as having lost some. */
    if (ring_read(ring, take_record, mappings) < PATH_MAX + sizeof(struct mmap_record))
        mappings->complete = false;
}

static void forget_oldest(struct mappings *mappings)
{
    struct mapping_change *oldest = mappings->changes;

    DL_DELETE(mappings->changes, oldest);
    free((char *)oldest->mapping.path);
    free(oldest);
}

static void pass_on(const struct mappings *mappings, const struct mapping_change *change)
{
    if (!mappings->system_mappings)
        target_emit_mapping(mappings->target, 0, &change->mapping);
    else if (change->type == PERF_RECORD_MMAP2)
        system_mappings_map(mappings->system_mappings, change->pid, &change->mapping);
    else if (change->type == PERF_RECORD_FORK)
        system_mappings_fork(mappings->system_mappings, change->parent, change->pid);
    else if (change->type == PERF_RECORD_COMM)
        system_mappings_exec(mappings->system_mappings, change->pid);
    else
        system_mappings_exit(mappings->system_mappings, change->pid);
}

static void read_changes(struct mappings *mappings)
{
    mappings->read_at = clock_now();
    ARRAY_FOREACH (const struct ring, ring, mappings->rings)
        read_ring(mappings, ring);
    if (mappings->system_mappings && !TAKE_AS(mappings->complete, true))
        system_mappings_forget(mappings->system_mappings);
    if (!mappings->complete)
        read_proc(mappings);
}

uint64_t mappings_count_changes(struct mappings *mappings)
{
    if (mappings)
        read_changes(mappings);
    return mappings ? mappings->change_count : 0;
}

void mappings_send(struct mappings *mappings, uint64_t time)
{
    if (!mappings)
        return;
    if (time > mappings->read_at)
        read_changes(mappings);
    for (; mappings->changes && mappings->changes->time <= time; forget_oldest(mappings))
        pass_on(mappings, mappings->changes);
}

void mappings_send_for(struct mappings *mappings, const struct hit_event *hit)
{
    mappings_send(mappings, hit->event.time);
    if (mappings && mappings->system_mappings && !(hit->flags & HIT_IN_KERNEL))
        system_mappings_announce(mappings->system_mappings, hit->event.pid);
}

/* After an exec, the old /proc/PID/mem descriptor reads as empty, whereas an unmapped address gives
 * an error. The same is true after an exit. */
static bool has_called_exec(const struct target *target)
{
    enum { EXITING = 4 }; /* the kernel's PF_EXITING */
    char byte;

    if (target->tracee || pread(target->mem, &byte, 1, 0) != 0)
        return false;

    AUTO_CLOSE int live = proc_open_live(target->dir);
    const uint64_t flags = proc_stat(live, 0, STAT_FLAGS);
    return flags && !(flags & EXITING);
}

bool mappings_take_exec(struct mappings *mappings)
{
    if (!mappings || mappings->target->tracee)
        return false;
    ARRAY_FOREACH (const struct ring, ring, mappings->rings)
        read_ring(mappings, ring);
    return TAKE_AS(mappings->saw_exec, false);
}

static void on_change(void *context)
{
    struct mappings *mappings = context;
    struct target *target = mappings->target;
    const uint64_t now = clock_now();

    mappings->flush_hits(target);
    if (mappings_take_exec(mappings) || has_called_exec(target)) {
        target->host->callbacks->on_target_lost(target, ENDED_BY_EXEC);
        return;
    }
    mappings_send(mappings, now);
    if (!mappings->complete && !target->tracee)
        mappings_check(mappings);
}

void mappings_check(struct mappings *mappings)
{
    if (mappings)
        source_start(mappings->timer, EXEC_CHECK_INTERVAL);
}

static struct error *open_rings(struct mappings *mappings)
{
    uint64_t count;

    TRY(target_ask_broker(mappings->target,
                          (struct broker_request){.operation = BROKER_FOLLOW_MAPPINGS}, &count,
                          NULL));
    for (uint32_t i = 0; i < count; i++)
        TRY(ring_open(mappings->target, BROKER_MAPPING_RING, i, on_change, mappings,
                      mappings->rings, &mappings->complete));
    return NULL;
}

struct mappings *mappings_new(struct target *target, void (*flush_hits)(struct target *target))
{
    struct mappings *mappings = NEW(struct mappings);

    *mappings = (struct mappings){
        .target = target,
        .flush_hits = flush_hits,
        .system_mappings = target->pid == WHOLE_MACHINE ? system_mappings_new(target) : NULL,
        .rings = ARRAY_NEW(struct ring),
        .timer = source_timer(target->host->loop, on_change, mappings),
        .started_at = clock_now(),
        .faults = UINT64_MAX,
        .listed = ARRAY_NEW(struct mapping)};
    AUTO(error_free) struct error *error = open_rings(mappings);
    mappings->complete &= !error;
    read_proc(mappings);
    mappings_check(mappings);
    return mappings;
}

void mappings_retrack(struct mappings *mappings)
{
    mappings->flush_hits(mappings->target);
    mappings_send(mappings, clock_now());
    rings_free(TAKE_AS(mappings->rings, ARRAY_NEW(struct ring)));
    error_free(open_rings(mappings));
    mappings->complete = false;
}

void mappings_free(struct mappings *mappings)
{
    if (!mappings)
        return;
    system_mappings_free(mappings->system_mappings);
    while (mappings->changes)
        forget_oldest(mappings);
    rings_free(mappings->rings);
    array_free(mappings->listed);
    source_free(mappings->timer);
    free(mappings);
}
