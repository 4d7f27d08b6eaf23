/* Looks through a process's descriptors for io_uring and /proc/PID/mem. */
#include "daemon/engine/bpf/open_files.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/clock.h"
#include "daemon/engine/async_io.h"
#include "daemon/ipc/shared_maps.h"

/* `info` has a line "INDEX: 0xADDRESS/SIZE" for each registered buffer. */
static bool has_registered_bytes(const char *info, const struct probe_state *state)
{
    for (const char *at = strstr(info, "\nUserBufs:"); at && (at = strstr(at + 1, ": 0x"));) {
        char *rest;
        const uint64_t address = strtoull(at + 1, &rest, 16);

        if (*rest == '/' &&
            ranges_overlap(address, strtoull(rest + 1, NULL, 10), state->address, state->size))
            return true;
    }
    return false;
}

static void examine_file(int live, int fd, const char *path, void *context)
{
    struct probe *probe = context;
    const bool is_ring = !strcmp(path, IO_URING_PATH);

    if (is_ring ? probe->async_io != NULL : fnmatch("*/proc/*/mem", path, 0) != 0)
        return;

    AUTO_FREE char *name = xasprintf("fdinfo/%d", fd);
    AUTO_FREE char *flags = is_ring ? NULL : proc_field(live, name, "flags");
    if (is_ring || (flags && (strtol(flags, NULL, 8) & O_ACCMODE) != O_RDONLY))
        note_file_kind((struct bpf_probe *)probe->state,
                       is_ring ? FILE_IO_URING : FILE_WRITABLE_MEMORY);
    if (!is_ring)
        return;

    AUTO_FREE char *info = proc_read(live, name, NULL);
    /* The kernel leaves out the list while the ring is locked. */
    if (info && (!strstr(info, "\nUserBufs:") || has_registered_bytes(info, probe->state)))
        probe->async_io = async_io_find(probe->target);
    probe->registered_at = clock_now();
}

void probe_examine_open_files(struct probe *probe)
{
    if (probe->target->arch->slots.traps_after && probe->target->pid != WHOLE_MACHINE &&
        probe->state->size && !probe->tid)
        proc_visit_files(probe->target->dir, examine_file, probe);
}

bool probe_may_overlap_request(struct probe *probe, const struct hit_event *hit)
{
    const uint64_t time = hit->event.time;

    /* An earlier hit that came after the buffer was registered has that flag. */
    if (!probe->async_io || (time < probe->registered_at && !(hit->flags & HIT_REMAPPED)))
        return false;
    if (time > probe->requests_seen_at && async_io_may_have_written(probe->async_io))
        probe->requests_seen_at = clock_now();
    return time <= probe->requests_seen_at;
}
