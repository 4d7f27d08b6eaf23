/* Maps perf ring buffers, and copies their records out. */
#include "daemon/engine/perf_ring.h"

#include <string.h>
#include <sys/mman.h>

struct error *ring_open(const struct target *target, enum broker_operation operation,
                        uint32_t index, source_callback *on_wake, void *context, UT_array *rings,
                        bool *complete)
{
    AUTO(fd_list_close) struct fd_list event = {0};
    uint64_t sees_all;

    TRY(target_ask_broker(target, (struct broker_request){operation, .index = index}, &sees_all,
                          &event));
    struct ring ring = {
        .page = mmap(NULL, perf_ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event.fds[0], 0)};
    if (ring.page == MAP_FAILED)
        return error_errno("cannot map a perf ring");
    ring.source = source_woken(target->host->loop, TAKE_FD(event.fds[0]), on_wake, context);
    array_push(rings, &ring);
    *complete = sees_all;
    return NULL;
}

void rings_free(UT_array *rings)
{
    ARRAY_FOREACH (const struct ring, ring, rings) {
        source_free(ring->source);
        munmap(ring->page, perf_ring_bytes());
    }
    array_free(rings);
}

size_t ring_read(const struct ring *ring,
                 void (*visit)(const struct perf_event_header *record, void *context),
                 void *context)
{
    struct perf_event_mmap_page *page = ring->page;
    const uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    const uint64_t size = head - page->data_tail, start = page->data_tail % page->data_size;
    const uint64_t first = MIN(size, page->data_size - start);
    const uint8_t *data = (const uint8_t *)page + page->data_offset;

    if (!size)
        return page->data_size;
    AUTO_FREE uint8_t *records = xcalloc(1, size);
    memcpy(mempcpy(records, data + start, first), data, size - first);
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
    for (uint64_t at = 0; at < size; at += ((struct perf_event_header *)(records + at))->size)
        visit((const struct perf_event_header *)(records + at), context);
    return page->data_size - size;
}
