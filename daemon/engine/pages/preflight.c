/* Checks whether page protection is safe for a process, a probe or a system call. */
#include "daemon/engine/pages/preflight.h"

#include "daemon/engine/pages/scratch.h"
#include "daemon/engine/rseq_area.h"

#include <inttypes.h>

enum { PAGES_MAX = 1 << 20 };

static const char rseq_reason[] = "a thread's rseq area is on the same page, and the kernel kills "
                                  "a process if it cannot write there";
static const char async_io_reason[] =
    "the process uses io_uring or AIO, whose writes to a protected "
    "page would fail";
static const char seccomp_reason[] =
    "seccomp might kill the process for a call to mprotect, and "
    "only a root daemon with no filter of its own can get round that: "
    "run `sudo debugd --socket PATH`, and pass the same --socket to this command";

static struct error *check_seccomp(struct pages_space *space, const struct tracee *tracee)
{
    for (const struct thread *thread = tracee->stopped; thread && !space->injector.suspends_seccomp;
         thread = thread->next_stopped) {
        const enum seccomp_risk risk = thread_seccomp(thread);

        if (risk == SECCOMP_STRICT)
            return error_new(ERROR_UNSUPPORTED, "the process is in strict seccomp, which kills it "
                                                "for a call to mprotect");
        if (risk == SECCOMP_HARMLESS)
            continue;
        if (!thread_may_suspend_seccomp(thread))
            return error_new(ERROR_UNSUPPORTED, "%s", seccomp_reason);
        space->injector.suspends_seccomp = true;
    }
    return NULL;
}

struct error *preflight_process(struct pages_space *space)
{
    for (struct pages_process *process = space->processes; process; process = process->next)
        TRY(check_seccomp(space, process->target->tracee));
    if (!maps_cache_load(&space->table.maps))
        return error_new(ERROR_GONE, "process %d has ended", space->processes->target->pid);
    return space->table.maps.has_kernel_rings ? error_new(ERROR_UNSUPPORTED, "%s", async_io_reason)
                                              : NULL;
}

static struct error *check_mapping(struct pages_space *space, const struct probe *probe,
                                   const struct mapping *mapping)
{
    if (probe->access == ACCESS_WRITE)
        return NULL;
    if (mapping->protection & PROT_EXEC)
        return error_new(ERROR_UNSUPPORTED,
                         "its page holds code, so reads cannot be made to fault");
    for (struct thread *thread = probe->target->tracee->stopped;
         thread && space->arch->calls->reads_stack; thread = thread->next_stopped)
        if (thread_registers(thread)->value[space->arch->sp] - mapping->start <
            mapping->end - mapping->start)
            return error_new(ERROR_UNSUPPORTED,
                             "on %s, no system call works while the stack is "
                             "unreadable: watch writes only",
                             space->arch->name);
    return NULL;
}

static struct error *check_mappings(struct pages_space *space, const struct probe *probe)
{
    const uint64_t end = probe->state->address + probe->state->size;
    struct maps_cache *maps = &space->table.maps;

    for (uint64_t at = probe->state->address; at < end;) {
        const struct mapping *mapping = maps_cache_find(maps, at);

        /* The cache may be out of date, since a stack grows without a system call. */
        if (!mapping) {
            maps_cache_forget(maps);
            mapping = maps_cache_find(maps, at);
        }
        if (!mapping)
            return probe->placement == PLACEMENT_HARDWARE || probe->may_await_mapping
                       ? NULL
                       : target_unmapped(probe->target, at);
        TRY(check_mapping(space, probe, mapping));
        at = mapping->end;
    }
    return NULL;
}

struct error *preflight_probe(struct pages_space *space, const struct probe *probe)
{
    const uint64_t page_size = space->table.page_size, start = probe->state->address & -page_size;
    const uint64_t size = roundup(probe->state->address + probe->state->size - start, page_size);

    TRY(check_mappings(space, probe));
    if (size / page_size + HASH_COUNT(space->table.pages) > PAGES_MAX)
        return error_new(ERROR_UNSUPPORTED, "at most %" PRIu64 " GiB of a process can be watched",
                         PAGES_MAX * page_size >> 30);
    for (const struct pages_thread *task = space->threads; task; task = task->hh.next) {
        const struct rseq_configuration rseq = rseq_of(task->thread);

        if (ranges_overlap(start, size, rseq.rseq_abi_pointer, rseq.rseq_abi_size))
            return error_new(ERROR_UNSUPPORTED, "%s", rseq_reason);
    }
    return NULL;
}

static void abort_range(const struct pages_space *space, const struct pages_thread *task,
                        const char *reason)
{
    PAGES_FOREACH (page, &space->table, task->call.arguments[0], task->call.arguments[1])
        page_abort(page, reason);
}

/* The program does not know of debugd's scratch mappings, and may map or unmap their addresses. */
static bool remaps_scratch(const struct pages_space *space, const struct pages_thread *task)
{
    ARRAY_FOREACH (const struct syscall_buffer, buffer, task->memory.buffers)
        ARRAY_FOREACH (const struct scratch, scratch, space->scratches)
            if (!syscall_buffer_is_anywhere(buffer) &&
                ranges_overlap(buffer->address, buffer->size, scratch->address, scratch->size))
                return true;
    return false;
}

void preflight_call(struct pages_space *space, const struct pages_thread *task)
{
    if ((task->memory.traits & CALL_REMAPS) && remaps_scratch(space, task))
        pages_space_abort(space, "the process needs the address of debugd's own small mapping");
    switch (task->memory.kind) {
    case CALL_RSEQ:
        abort_range(space, task, rseq_reason);
        break;
    case CALL_SEAL:
        abort_range(space, task, "the process seals the protection of its page");
        break;
    case CALL_ASYNC_IO:
        pages_space_abort(space, async_io_reason);
        break;
    case CALL_PERF_EVENT:
        /* The event may be a hardware breakpoint, which would miss the accesses that debugd
         * emulates. */
        task->process->target->has_rival_slots = true;
        break;
    case CALL_SECCOMP:
        if (thread_may_suspend_seccomp(task->thread))
            space->injector.suspends_seccomp = true;
        else
            pages_space_abort(space, seccomp_reason);
        break;
    default:
        break;
    }
}

/* rseq(2): the area's second word points to a struct rseq_cs while a sequence may be running. */
bool is_in_restartable_sequence(struct thread *thread)
{
    const struct memory memory = breakpoints_memory(thread->tracee->breakpoints);
    const uint64_t area = rseq_of(thread).rseq_abi_pointer;
    struct {
        uint64_t version_and_flags, start, size, abort;
    } sequence;
    uint64_t address;

    return area && memory_read(&memory, area + sizeof address, &address, sizeof address) &&
           address && memory_read(&memory, address, &sequence, sizeof sequence) &&
           thread_pc(thread) - sequence.start < sequence.size;
}
