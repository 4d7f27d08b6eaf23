/* Maps the runtime and its memory into a target, swaps the watched pages, and undoes both. */
#include "daemon/engine/inline/region.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "arch/x86/inline/condition.h"
#include "arch/x86/x86.h"
#include "daemon/engine/inline.h"
#include "daemon/engine/inline/lease.h"
#include "daemon/ipc/capture_limits.h"

static const uint8_t runtime[] = {
#include <inline_runtime.h>
};

_Static_assert(sizeof runtime <= sizeof((struct inline_region *)NULL)->runtime, "it fits");

#define OFFSET(member) offsetof(struct inline_region, member)
#define IN_FILE(member) offsetof(struct inline_file, member)

enum { READ_WRITE = PROT_READ | PROT_WRITE };

static struct error *check(int64_t result, const char *what)
{
    if (result >= 0)
        return NULL;
    errno = (int)-result;
    return error_errno("the process cannot %s", what);
}

static struct error *map_part(struct service *service, uint64_t address, uint64_t size,
                              int protection, int flags, int64_t fd, uint64_t offset)
{
    return check(INJECT(&service->injection, "mmap", address, size, protection, flags | MAP_FIXED,
                        fd, offset),
                 "map our memory");
}

/* A pidfd does not reach the descriptors once the main thread has exited, so this opens the file
 * anew, with our rights. Another process that shares the descriptors could have put any file there,
 * so it has to be empty and have no name. Returns -1 on failure. */
static int open_new_file(const struct thread *thread, int number, struct stat *status)
{
    AUTO_FREE char *path = xasprintf("task/%d/fd/%d", thread->tid, number);
    AUTO_CLOSE int found = openat(thread->tracee->dir, path, O_PATH | O_CLOEXEC);
    AUTO_FREE char *own = xasprintf("/proc/self/fd/%d", found);

    if (found < 0 || fstat(found, status))
        return -1;
    errno = EPERM;
    return S_ISREG(status->st_mode) && !status->st_nlink && !status->st_size
               ? open(own, O_RDWR | O_NONBLOCK | O_CLOEXEC)
               : -1;
}

/* The seals keep the target from shrinking the file, which would make our reads of it fault. */
static struct error *map_our_side(struct region *region, const struct thread *thread, int number)
{
    struct stat status;
    AUTO_CLOSE int fd = open_new_file(thread, number, &status);

    if (fd < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) || ftruncate(fd, sizeof *region->file) ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SEAL) || !(region->file = lease_map(fd)))
        return error_errno("cannot share memory with the process");
    region->inode = status.st_ino;
    return NULL;
}

static struct error *map_file(struct region *region, struct service *service, int fd)
{
    const uint64_t file = REGION_FIELD(region, file);

    TRY(map_our_side(region, service->thread, fd));
    TRY(map_part(service, file, IN_FILE(shared), PROT_READ, MAP_SHARED, fd, 0));
    TRY(map_part(service, file + IN_FILE(shared), sizeof *region->file - IN_FILE(shared),
                 READ_WRITE, MAP_SHARED, fd, IN_FILE(shared)));
    return map_part(service, REGION_FIELD(region, spares), OFFSET(originals) - OFFSET(spares),
                    PROT_NONE, MAP_PRIVATE, fd, IN_FILE(aliases));
}

static struct error *map_all(struct region *region, struct service *service)
{
    struct injection *injection = &service->injection;
    const struct tracee *tracee = service->thread->tracee;
    const uint64_t name = REGION_FIELD(region, own.file_name);

    TRY(map_part(service, region->address, OFFSET(own), PROT_READ | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (!tracee_poke(tracee, region->address, runtime, sizeof runtime) ||
        !tracee_poke(tracee, name, INLINE_FILE_NAME, sizeof INLINE_FILE_NAME))
        return error_new(ERROR_UNSUPPORTED, "the code of the process cannot be written");

    const int64_t fd = INJECT(injection, "memfd_create", name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    TRY(check(fd, "make a file in memory"));
    struct error *error = map_file(region, service, (int)fd);
    INJECT(injection, "close", fd);
    TRY(error);
    /* After mlockall, making a spare writable would copy it too early. */
    TRY(check(INJECT(injection, "munlock", region->address, sizeof(struct inline_region)),
              "unlock our memory"));
    INJECT(injection, "madvise", REGION_FIELD(region, lanes), OFFSET(file.aliases) - OFFSET(lanes),
           MADV_DONTDUMP);
    return NULL;
}

bool region_guard(struct region *region, uint64_t address, uint64_t size)
{
    struct inline_config *config = &region->config;
    const uint64_t start = address & -INLINE_PAGE;
    const struct inline_range range = {start, roundup(address + size - start, INLINE_PAGE)};

    for (uint64_t i = 0; i < config->guard_count; i++)
        if (config->guards[i].address == range.address && config->guards[i].size == range.size)
            return true;
    if (config->guard_count == INLINE_GUARDS_MAX)
        return false;
    config->guards[config->guard_count++] = range;
    return true;
}

struct load_check {
    struct region *region;
    const struct images *images;
};

static bool stays_readable(void *context, uint64_t address, uint64_t size)
{
    const struct load_check *check = context;

    return check->region->config.guard_count < INLINE_GUARDS_MAX / 2 &&
           images_segment_at(check->images, address, size) &&
           (images_mapping_at(check->images, address)->protection & PROT_READ) &&
           region_guard(check->region, address, size);
}

static uint64_t add_page(struct region *region, uint64_t page)
{
    struct inline_config *config = &region->config;
    uint64_t index = 0;

    while (index < config->page_count && config->pages[index] != page)
        index++;
    config->pages[index] = page;
    config->page_count = MAX(config->page_count, index + 1);
    region_guard(region, page, INLINE_PAGE);
    return index;
}

static void add_watch(struct region *region, struct probe *probe, const struct images *images,
                      struct assembler *conditions)
{
    enum { STACK_LIMIT_MAX = 8 * INLINE_LANE_WORDS - 2 * INLINE_STACK_BELOW };
    const struct probe_state *state = probe->state;
    const uint64_t index = region->config.watch_count++, offset = state->address % 8;
    struct inline_watch *watch = &region->config.watches[index];

    *watch = (struct inline_watch){.address = state->address,
                                   .size = state->size,
                                   .page = add_page(region, state->address & -INLINE_PAGE),
                                   .first = state->address % INLINE_PAGE / 8,
                                   .words = (offset + state->size + 7) / 8,
                                   .condition = probe->condition ? assembler_here(conditions) : 0,
                                   .stack_limit = MIN(state->stack_limit & -8, STACK_LIMIT_MAX),
                                   .wants_changes = state->flags & PROBE_CHANGES,
                                   .stops = state->flags & PROBE_STOPS};
    memset((uint8_t *)watch->bytes + offset, 0xff, state->size);
    memcpy((uint8_t *)watch->change_mask + offset, state->mask.bytes, state->size);
    region->probes[index] = probe;

    const struct condition_setting setting = {region->address, state->address, stays_readable,
                                              &(struct load_check){region, images}};
    if (probe->condition && inline_condition_compile(conditions, probe->condition, &setting))
        region->config.caches_loads = true;
}

static struct error *add_watches(struct region *region, const struct images *images,
                                 struct probe *const *probes, size_t count)
{
    const struct tracee *tracee = region->target->tracee;
    AUTO(assembler_done) struct assembler conditions;
    bool is_done = true;

    assembler_init(&conditions, REGION_FIELD(region, conditions));
    region_guard(region, region->address, sizeof(struct inline_region));
    for (size_t i = 0; i < count; i++) {
        struct inline_progress *progress = &region->file->shared.progress[i];

        add_watch(region, probes[i], images, &conditions);
        progress->counts.gap_at = -1;
        is_done &= tracee_peek(tracee, probes[i]->state->address & -8, progress->last,
                               8 * region->config.watches[i].words);
    }
    return is_done && assembler_here(&conditions) <= REGION_FIELD(region, config) &&
                   tracee_poke(tracee, conditions.address, utstring_body(&conditions.code),
                               utstring_len(&conditions.code))
               ? NULL
               : error_new(ERROR_UNSUPPORTED, "the conditions cannot be written to the process");
}

struct error *region_new(struct target *target, struct service *service,
                         const struct images *images, struct probe *const *probes, size_t count,
                         struct region **result)
{
    const int64_t address = INJECT(&service->injection, "mmap", images_find_remote(images),
                                   sizeof(struct inline_region), READ_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, UINT64_MAX, 0);

    TRY(check(address, "map our memory"));

    struct region *region = NEW(struct region);
    *region = (struct region){.target = target,
                              .address = address,
                              .slack = service->injector.site,
                              .mem = fcntl(target->mem, F_DUPFD_CLOEXEC, 0),
                              .threads = xcalloc(INLINE_THREADS, sizeof *region->threads)};
    struct error *error = map_all(region, service) ?: add_watches(region, images, probes, count);
    if (error) {
        region_unmap(region, service);
        region_free(region);
    } else {
        *result = region;
    }
    return error;
}

void region_free(struct region *region)
{
    if (region->file)
        lease_unmap(region->file);
    cleanup_close(&region->mem);
    free(region->threads);
    free(region);
}

bool region_is_gone(const struct region *region)
{
    return proc_memory_is_gone(region->mem);
}

bool region_is_in(const struct region *region, const struct tracee *tracee)
{
    uint8_t start[64];

    return tracee_peek(tracee, region->address, start, sizeof start) &&
           !memcmp(start, runtime, sizeof start);
}

bool region_send_config(const struct region *region)
{
    return tracee_poke(region->target->tracee, REGION_FIELD(region, config), &region->config,
                       sizeof region->config);
}

/* A page is empty for a moment, and the bpf engine must not take that for a write. */
static struct error *run_service(struct region *region, struct service *service,
                                 enum inline_service what)
{
    int32_t *result = &region->file->shared.service_result;
    uint32_t live[INLINE_WATCHES_MAX] = {0};

    for (uint64_t i = 0; i < region->config.watch_count; i++)
        live[i] =
            __atomic_fetch_and(&region->probes[i]->state->flags, ~PROBE_LIVE, __ATOMIC_SEQ_CST);
    *result = 0;

    UT_array *others = service_divert_others(service, region->address);
    service_call(service, region->address + ENTRY_SERVE, region->address, what,
                 REGION_FIELD(region, own.service_stack[INLINE_PAGE_WORDS - 1]), result);
    service_end_diversion(others);
    for (uint64_t i = 0; i < region->config.watch_count; i++)
        __atomic_fetch_or(&region->probes[i]->state->flags, live[i] & PROBE_LIVE, __ATOMIC_SEQ_CST);
    return check(*result ?: -ESRCH, "swap the page");
}

struct error *region_share(struct region *region, struct service *service)
{
    tracee_poke(region->target->tracee, REGION_FIELD(region, own.is_open), &(uint32_t){true},
                sizeof(uint32_t));
    return run_service(region, service, SERVICE_SHARE);
}

bool region_is_shared(const struct region *region)
{
    uint32_t is_shared = false;

    tracee_peek(region->target->tracee, REGION_FIELD(region, own.is_shared), &is_shared,
                sizeof is_shared);
    return is_shared;
}

struct page_survey {
    const struct region *region;
    struct mapping mappings[INLINE_WATCHES_MAX]; /* an `inode` of 0 if it is not our file's */
};

static void survey_mapping(const struct mapping *mapping, void *context)
{
    struct page_survey *survey = context;
    const struct inline_config *config = &survey->region->config;

    for (uint64_t i = 0; i < config->page_count; i++)
        if (config->pages[i] - mapping->start < mapping->end - mapping->start &&
            mapping->inode == survey->region->inode && is_inline_file(mapping))
            survey->mappings[i] = *mapping;
}

bool region_has_its_pages(const struct region *region)
{
    struct page_survey survey = {.region = region};
    const bool is_known = proc_mappings(region->target->dir, survey_mapping, &survey);

    for (uint64_t i = 0; is_known && i < region->config.page_count; i++)
        if (survey.mappings[i].protection != READ_WRITE)
            return false;
    return true;
}

static void set_page_state(const struct region *region, const struct tracee *tracee, uint64_t index,
                           uint32_t state)
{
    tracee_poke(tracee, REGION_FIELD(region, own.page_states) + index * sizeof state, &state,
                sizeof state);
}

void region_settle_pages(const struct region *region, const struct tracee *tracee)
{
    struct page_survey survey = {.region = region};
    uint32_t states[INLINE_WATCHES_MAX] = {0};

    tracee_peek(tracee, REGION_FIELD(region, own.page_states), states, sizeof states);
    for (uint64_t i = 0; i < region->config.page_count; i++)
        if (states[i] == PAGE_MOVING && proc_mappings(tracee->dir, survey_mapping, &survey))
            set_page_state(region, tracee, i,
                           survey.mappings[i].shared ? PAGE_SHARED : PAGE_COPIED);
}

/* A system call that has no hook may have changed a page's protection, or replaced the page. */
bool region_restore(struct region *region, struct service *service)
{
    const struct inline_config *config = &region->config;
    const struct tracee *tracee = service->thread->tracee;
    struct page_survey survey = {.region = region};
    const uint64_t count =
        proc_mappings(tracee->dir, survey_mapping, &survey) ? config->page_count : 0;

    for (uint64_t i = 0; i < count; i++)
        if (!survey.mappings[i].inode)
            set_page_state(region, tracee, i, PAGE_ORIGINAL);
        else if (survey.mappings[i].protection != READ_WRITE)
            INJECT(&service->injection, "mprotect", config->pages[i], INLINE_PAGE, READ_WRITE);

    AUTO(error_free) struct error *error = run_service(region, service, SERVICE_RESTORE);
    for (uint64_t i = 0; i < count; i++)
        if (survey.mappings[i].inode && survey.mappings[i].protection != READ_WRITE)
            INJECT(&service->injection, "mprotect", config->pages[i], INLINE_PAGE,
                   survey.mappings[i].protection);
    return !error;
}

void region_unmap(const struct region *region, struct service *service)
{
    INJECT(&service->injection, "munmap", region->address, sizeof(struct inline_region));
}

static void set_thread(struct region *region, struct inline_thread *entry,
                       struct inline_thread value)
{
    *entry = value;
    tracee_poke(region->target->tracee,
                REGION_FIELD(region, own.threads) + (entry - region->threads) * sizeof *entry,
                entry, sizeof *entry);
}

/* The C library gives an ended thread's storage to a new one, before we may have heard of the end.
 */
static bool is_running(const struct region *region, pid_t tid)
{
    const struct thread *thread = tracer_find(region->target->host->tracer, tid);

    return thread && thread->state != THREAD_GONE && thread->state != THREAD_BLOCKED;
}

void region_add_thread(struct region *region, struct thread *thread)
{
    const struct target *target = region->target;
    const uint64_t *value = thread_registers(thread)->value;
    const uint64_t fs_base = value[X86_FS_BASE], sp = value[X86_RSP];
    struct inline_thread *first = &region->threads[inline_thread_hash(fs_base)], *entry = NULL;

    for (struct inline_thread *each = first; each < first + INLINE_THREAD_PROBES; each++)
        if (each->fs_base == fs_base || (!entry && !each->fs_base))
            entry = each;
    if (!thread_registers(thread)->known || !fs_base || !entry || entry->tid == thread->tid)
        return;
    /* Threads that share their storage cannot be told apart, so they trap. */
    if (entry->fs_base && (!entry->tid || is_running(region, entry->tid))) {
        set_thread(region, entry, (struct inline_thread){.fs_base = fs_base});
        return;
    }
    /* The main thread may be on another stack just now. But a thread that has forked is the child's
     * main thread, and stays on its own. */
    const bool is_on_first_stack = target->first_sp + 16 - sp < fs_base - sp ||
                                   (thread->tid == target->pid && fs_base - sp > USUAL_STACK_MAX);
    set_thread(region, entry,
               (struct inline_thread){.fs_base = fs_base,
                                      .first_sp = is_on_first_stack ? target->first_sp : 0,
                                      .tid = thread->tid,
                                      .client_tid = host_client_number(target->host, thread->tid)});
}

void region_remove_thread(struct region *region, pid_t tid)
{
    for (struct inline_thread *entry = region->threads; entry < region->threads + INLINE_THREADS;
         entry++)
        if (entry->tid == tid)
            set_thread(region, entry, (struct inline_thread){0});
}
