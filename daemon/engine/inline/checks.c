/* Checks whether the inline engine can serve a probe and a process. */
#include "daemon/engine/inline/checks.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "arch/x86/inline/condition.h"
#include "arch/x86/inline/layout.h"
#include "arch/x86/x86.h"
#include "daemon/engine/async_io.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/shared_address_space.h"
#include "daemon/tracee/inject.h"

enum { HAS_FSGSBASE = 1 << 1, X86_SLOTS = 4, WIDEST_STORE = 64 };

#define RIVAL_SLOT                                                                                 \
    "another client or tool holds a slot in the process, and would miss patched stores"

const char *check_probe(const struct probe *probe)
{
    const struct probe_state *state = probe->state;

    if (probe->target->pid == WHOLE_MACHINE)
        return "it is on the whole machine";
    if (probe->target->arch != &arch_x86_64)
        return "only x86-64 programs can be patched";
    if (probe->access != ACCESS_WRITE)
        return state->size ? "it reports reads, and only stores are patched"
                           : "it is on code, and only stores are patched";
    if ((state->flags & (PROBE_STOPS | PROBE_CHANGES)) == PROBE_STOPS && !probe->condition)
        return "it has no condition, and a hit that stops has to trap";
    if (probe->tid || probe->owner)
        return "it is on one thread's memory, and not on static data";
    if (probe->engine_id != BY_BPF && probe->engine_id != BY_SLOTS)
        return "it does not fit in the hardware slots";
    if (state->address % INLINE_PAGE + state->size > INLINE_PAGE)
        return "its bytes lie in two pages";
    if (probe->condition && !inline_condition_is_supported(probe->condition))
        return "its condition reads the pc or a segment register";
    return NULL;
}

const char *check_place(const struct probe *probe, const struct images *images)
{
    const struct probe_state *state = probe->state;
    const struct segment *segment = images_segment_at(images, state->address, state->size);

    if (images->runtime)
        return images->runtime;
    if (images->has_region)
        return "another debugd has patched the process, or was killed while it had";
    if (!segment || !segment->is_writable)
        return "its bytes are on the heap, on a stack or in a mapping, and not in static data";
    if (!(proc_auxv(probe->target->dir, sizeof(uint64_t), AT_HWCAP2) & HAS_FSGSBASE))
        return "the CPU or the kernel lacks the instruction rdfsbase";
    return NULL;
}

/* The page that replaces this one would lack any special property. The kernel makes this file as it
 * is read, which is slow for large mappings, so the reading stops at the page. */
static bool is_plain_page(const struct target *target, uint64_t address)
{
    static const char *const special[] = {" lo", " dc", " wf", " sl", " um", " uw", " ex"};
    AUTO_CLOSE int live = proc_open_live(target->dir);
    const int fd = openat(live, "smaps", O_RDONLY | O_CLOEXEC);
    AUTO(fclose) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    bool is_inside = false;

    while (file && getline(&line, &room, file) > 0) {
        char *rest;
        const uint64_t start = strtoull(line, &rest, 16);

        if (*rest == '-')
            is_inside = address >= start && address < strtoull(rest + 1, NULL, 16);
        if (is_inside && !strncmp(line, "ProtectionKey:", strlen("ProtectionKey:")) &&
            strtol(line + strlen("ProtectionKey:"), NULL, 10))
            return false;
        if (!is_inside || strncmp(line, "VmFlags:", strlen("VmFlags:")) != 0)
            continue;
        for (size_t i = 0; i < COUNT_OF(special); i++)
            if (strstr(line, special[i]))
                return false;
        return strstr(line, " wr") && !strstr(line, " sh");
    }
    return false;
}

static const char *check_other_probes(const struct target *target, const struct probe_state *own)
{
    if (target->uses[BY_PAGES].probes || target->uses[BY_STEPPING].probes)
        return "another watch uses page protection or single steps";
    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (other, target, engine_id) {
            /* The runtime reads the page, the stacks, and what conditions name. */
            if (other->state->flags & PROBE_READS)
                return "another watch reports reads, and would see those of the engine";
            if (!other->is_inlined && other->state != own &&
                ranges_overlap(own->address - WIDEST_STORE + 1, own->size + 2 * (WIDEST_STORE - 1),
                               other->state->address, other->state->size))
                return "a watch that needs its traps is on the same or on nearby bytes";
        }
    return NULL;
}

const char *check_process(const struct target *target, struct probe *const *probes, size_t count)
{
    struct broker_reply holders = {0};
    struct async_io *queues = async_io_find(target);
    AUTO_FREE char *features = proc_field(target->dir, "status", "x86_Thread_features");

    async_io_free(queues);
    if (queues || proc_number(target->dir, "status", "VmPin", 0))
        return "the process uses io_uring, AIO or pinned memory, whose writes would go to the old "
               "page";
    if (features && strstr(features, "shstk"))
        return "the process has a shadow stack";
    for (size_t i = 0; i < count; i++) {
        const char *reason = check_other_probes(target, probes[i]->state);

        if (reason)
            return reason;
        if (!is_plain_page(target, probes[i]->state->address))
            return "its page is read-only, locked, or special in another way";
    }
    error_free(broker_query(target->host->broker,
                            &(struct broker_request){BROKER_HOLDERS, .pid = target->pid},
                            &holders));
    return *holders.text ? RIVAL_SLOT : NULL;
}

/* The kernel does not say who holds a thread's slots, so this takes the free ones for a moment. */
static bool has_foreign_slots(const struct target *target, const struct probe *probe, pid_t tid)
{
    struct fd_list taken[X86_SLOTS] = {0};
    struct error *error = NULL;

    for (unsigned i = engines_count_slots(target, tid, true); !error && i < X86_SLOTS; i++)
        error = target_ask_broker(
            target,
            (struct broker_request){BROKER_OPEN_SLOT, .tid = tid, .access = ACCESS_WRITE,
                                    .address = probe->state->address, .size = 1},
            NULL, &taken[i]);
    for (size_t i = 0; i < X86_SLOTS; i++)
        fd_list_close(&taken[i]);

    const bool is_short = error && error->code == ERROR_NO_SLOT;
    error_free(error);
    return is_short;
}

const char *check_frozen(const struct target *target, const struct probe *probe, bool *is_final)
{
    const struct tracee *tracee = target->tracee;
    AUTO(array_free) UT_array *sharers = proc_memory_sharers(target->pid);

    for (const struct thread *thread = tracee->stopped; thread; thread = thread->next_stopped)
        if ((*is_final = thread_seccomp(thread) != SECCOMP_HARMLESS))
            return "seccomp might kill the process for the system calls that this needs";
    if (utarray_len(sharers) || target_next_sharer(target, NULL))
        return "another process runs in the same memory";
    return tracee->stopped && has_foreign_slots(target, probe, tracee->stopped->tid) ? RIVAL_SLOT
                                                                                     : NULL;
}
