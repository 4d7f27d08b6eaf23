/* Reads the positions of a process's io_uring and AIO completion queues. */
#include "daemon/engine/async_io.h"

#include <linux/io_uring.h>

enum { AIO_RING_TAIL_OFFSET = 12 }; /* in the kernel's struct aio_ring, which libaio reads too */

struct async_io {
    const struct target *target;
    UT_array *aio_rings; /* their addresses */
    UT_array *uring_fds; /* the process's descriptors */
    bool maps_io_uring;
    bool is_receiving; /* at the last call, a request may have done a part of its work */
    uint64_t tails;    /* the sum of all queues' positions at the last call */
};

static void note_ring(const struct mapping *mapping, void *context)
{
    struct async_io *queues = context;

    queues->maps_io_uring |= !strcmp(mapping->path, IO_URING_PATH);
    if (!strcmp(mapping->path, "/[aio] (deleted)"))
        array_push(queues->aio_rings, &mapping->start);
}

static void note_uring_fd(UNUSED int live, int fd, const char *path, void *context)
{
    const struct async_io *queues = context;

    if (!strcmp(path, IO_URING_PATH))
        array_push(queues->uring_fds, &fd);
}

/* Returns the number after the first `key`, or -1. */
static long info_number(const char *info, const char *key)
{
    const char *line = strstr(info, key);

    return line ? strtol(line + strlen(key), NULL, 10) : -1;
}

static void find_queues(struct async_io *queues)
{
    utarray_clear(queues->aio_rings);
    utarray_clear(queues->uring_fds);
    queues->maps_io_uring = false;
    proc_mappings(queues->target->dir, note_ring, queues);
    proc_visit_files(queues->target->dir, note_uring_fd, queues);
}

/* Whether a request may have filled a part of its buffer, and be waiting for the rest. The text
 * has a line for each request that waits for a descriptor, and of those only a receive does that.
 */
static bool has_partial_request(const char *info)
{
    long open = (int32_t)(info_number(info, "\nSqHead:") - info_number(info, "\nCqTail:"));

    for (const char *line = info; (line = strstr(line + 1, "\n  op="));) {
        const long operation = info_number(line, "op=");

        if (operation == IORING_OP_RECV || operation == IORING_OP_RECVMSG)
            return true;
        open--;
    }
    /* Multishot requests complete more than once, and then nothing tells how many are open. */
    return open != 0;
}

/* False if some queue's position is unknown. A program may close a ring's descriptor and go on
 * using the ring, and the kernel leaves out the position while the ring is locked. */
static bool add_up_tails(struct async_io *queues, uint64_t *sum)
{
    const struct memory memory = target_memory(queues->target);
    AUTO_CLOSE const int live = proc_open_live(queues->target->dir);
    bool is_known = !queues->maps_io_uring || utarray_len(queues->uring_fds);

    *sum = queues->is_receiving = 0;
    ARRAY_FOREACH (const uint64_t, ring, queues->aio_rings) {
        uint32_t tail = 0;

        is_known &= memory_read(&memory, *ring + AIO_RING_TAIL_OFFSET, &tail, sizeof tail);
        *sum += tail;
    }
    ARRAY_FOREACH (const int, fd, queues->uring_fds) {
        AUTO_FREE char *name = xasprintf("fdinfo/%d", *fd);
        AUTO_FREE char *info = proc_read(live, name, NULL);
        const long tail = info ? info_number(info, "\nCqTail:") : -1;

        queues->is_receiving |= tail >= 0 && has_partial_request(info);
        is_known &= tail >= 0;
        *sum += tail;
    }
    return is_known;
}

bool async_io_may_have_written(struct async_io *queues)
{
    uint64_t tails;

    if (!queues)
        return false;
    if (add_up_tails(queues, &tails))
        return TAKE_AS(queues->tails, tails) != tails || queues->is_receiving;
    /* Most likely the process has closed that queue. */
    find_queues(queues);
    add_up_tails(queues, &queues->tails);
    return true;
}

struct async_io *async_io_find(const struct target *target)
{
    struct async_io *queues = NEW(struct async_io);

    *queues = (struct async_io){
        .target = target, .aio_rings = ARRAY_NEW(uint64_t), .uring_fds = ARRAY_NEW(int)};
    find_queues(queues);
    if (!queues->maps_io_uring && !utarray_len(queues->aio_rings) &&
        !utarray_len(queues->uring_fds))
        async_io_free(TAKE(queues));
    else
        add_up_tails(queues, &queues->tails);
    return queues;
}

void async_io_free(struct async_io *queues)
{
    if (!queues)
        return;
    array_free(queues->aio_rings);
    array_free(queues->uring_fds);
    free(queues);
}
