/* Keeps the pages engine's state for an address space, and applies its protection. */
#include "daemon/engine/pages/pages_space.h"

#include <elf.h>
#include <errno.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <utlist.h>

#include "daemon/engine/pages/bounce_buffer.h"
#include "daemon/engine/pages/scratch.h"
#include "daemon/engine/pages/stack_growth.h"
#include "daemon/engine/pages/stack_guard.h"
#include "daemon/ipc/capture_limits.h"

enum { SLOT_MARGIN = 8 };

void pages_process_join(struct pages_space *space, struct target *target)
{
    struct pages_process *process = NEW(struct pages_process);

    *process = (struct pages_process){.space = space, .target = target};
    DL_APPEND(space->processes, process);
    target->uses[BY_PAGES].data = process;
    target->uses[BY_PAGES].serves_others = true;
}

void pages_process_leave(struct pages_process *process)
{
    struct pages_space *space = process->space;

    for (struct pages_thread *task = space->threads, *next; task; task = next) {
        next = task->hh.next;
        if (task->process == process)
            pages_thread_free(space, task);
    }
    process->target->uses[BY_PAGES].data = NULL;
    process->target->uses[BY_PAGES].serves_others = false;
    DL_DELETE(space->processes, process);
    free(process);
    space->table.maps.dir = space->processes ? space->processes->target->dir : -1;
}

struct pages_space *pages_space_new(struct target *target)
{
    struct pages_space *space = NEW(struct pages_space);
    const uint64_t least = proc_auxv(target->dir, target->arch->word_size, AT_MINSIGSTKSZ);

    struct broker_reply holders = {0};
    error_free(broker_query(target->host->broker,
                            &(struct broker_request){BROKER_HOLDERS, .pid = target->pid},
                            &holders));
    target->has_rival_slots = *holders.text;
    space->arch = target->arch;
    space->scratches = ARRAY_NEW(struct scratch);
    space->signal_frame_size = (least ?: SIGNAL_FRAME_MAX) + 2 * RED_ZONE_MAX;
    protection_init(&space->table, target->tracee);
    pages_process_join(space, target);
    return space;
}

/* At vm.max_map_count, restoring a page may succeed only once the scratch mappings are gone, so it
 * is tried again. */
static void unmap_scratches(struct pages_space *space, struct pages_thread *task)
{
    AUTO(injection_end) struct injection injection;

    pages_space_inject(space, task, &injection);
    scratches_unmap_idle(space, &injection);
    stack_guard_remove(space, &injection);
    protection_apply(&space->table, &injection);
}

void pages_space_free(struct pages_space *space, struct pages_thread *task)
{
    if (task && (utarray_len(space->scratches) || space->stack_guard.end))
        unmap_scratches(space, task);
    while (space->processes)
        pages_process_leave(space->processes);
    protection_done(&space->table);
    array_free(space->scratches);
    source_free(space->sweep);
    free(space);
}

struct pages_thread *pages_thread_of(struct pages_process *process, struct thread *thread)
{
    struct pages_space *space = process->space;
    struct pages_thread *task;

    /* Read the mappings through a process with a stopped thread, which cannot be in the middle of
     * an exec. */
    if (thread->state == THREAD_STOPPED && pages_process_is_present(process))
        space->table.maps.dir = process->target->dir;
    HASH_FIND_INT(space->threads, &thread->tid, task);
    if (task)
        return task;
    task = NEW(struct pages_thread);
    *task = (struct pages_thread){.tid = thread->tid,
                                  .process = process,
                                  .thread = thread,
                                  .acquired.opens = true,
                                  .robust.kept_open.opens = true,
                                  .call.number = -1,
                                  .memory.buffers = ARRAY_NEW(struct syscall_buffer),
                                  .blocks_faults = thread_signal_mask(thread) & SIGNAL_BIT(SIGSEGV),
                                  .knows_alternate_stack = thread->stop.kind == STOP_BORN};
    HASH_ADD_INT(space->threads, tid, task);
    return task;
}

void pages_thread_free(struct pages_space *space, struct pages_thread *task)
{
    protection_release(&space->table, &task->acquired);
    protection_release(&space->table, &task->robust.kept_open);
    array_free(task->robust.words);
    bounce_drop(space, task);
    array_free(task->memory.buffers);
    HASH_DEL(space->threads, task);
    free(task);
}

bool pages_thread_awaits_restart(const struct pages_thread *task)
{
    return is_restart_error(task->interruption.error) &&
           interruption_applies(&task->interruption, task->thread);
}

bool pages_space_has_other_threads(const struct pages_space *space)
{
    return space->processes->next || space->processes->target->tracee->threads->next;
}

/* Processes that were created with CLONE_SIGHAND share the action. */
void pages_process_read_fault_action(struct pages_process *process, struct injection *injection)
{
    const struct memory memory = pages_space_memory(process->space);
    const uint64_t place = process->space->injector.scratch;

    process->knows_fault_action = true;
    if (INJECT(injection, "rt_sigaction", SIGSEGV, 0, place, sizeof(uint64_t)))
        return;
    for (struct pages_process *other = process->space->processes; other; other = other->next)
        if (other == process ||
            !syscall(SYS_kcmp, injection->thread->tid, other->target->pid, KCMP_SIGHAND, 0, 0))
            memory_read(&memory, place, other->fault_action, sizeof other->fault_action);
}

static bool prepare(struct pages_space *space, struct pages_thread *task,
                    struct injection *injection)
{
    if (!space->injector.scratch)
        return false;
    if (!TAKE_AS(space->is_set_up, true))
        space->program_break = INJECT(injection, "brk", 0);
    if (!task->process->knows_fault_action)
        pages_process_read_fault_action(task->process, injection);
    if (TAKE_AS(space->may_grow_stack, false)) {
        stack_guard_update(space, injection);
        stacks_grow(&space->table, injection, space->stack_guard.end);
    }
    return true;
}

bool pages_space_apply(struct pages_space *space, struct pages_thread *task, bool resumes_at_once)
{
    struct thread *thread = task->thread;
    struct injection injection;

    if (!protection_needs_applying(&space->table) &&
        (!space->table.pages || (task->process->knows_fault_action && !space->may_grow_stack)))
        return true;
    pages_space_inject(space, task, &injection);
    injection.resumes_at_once = resumes_at_once;

    const bool worked =
        prepare(space, task, &injection) && protection_apply(&space->table, &injection);
    injection_end(&injection);
    if (!worked && !pages_space_has_aborted(space) && thread->state == THREAD_STOPPED &&
        thread_registers(thread)->known)
        pages_space_abort(space, space->is_set_up && !space->injector.scratch
                                     ? "the process has no room for debugd's own small mapping"
                                     : "the process cannot be made to call mmap and mprotect");
    return worked;
}

bool pages_space_open(struct pages_space *space, struct pages_thread *task)
{
    struct thread *thread = task->thread;

    /* Freeze even if the pages are open already: that may be only because no thread has resumed
     * since. */
    if (task->acquired.pages)
        tracee_freeze(thread->tracee, FREEZE_CODE);
    return thread->state == THREAD_STOPPED &&
           (page_set_is_open(&task->acquired) || pages_space_apply(space, task, true)) &&
           thread->state == THREAD_STOPPED;
}

void pages_space_abort(const struct pages_space *space, const char *reason)
{
    for (struct pages_process *process = space->processes; process; process = process->next)
        PROBES_FOREACH (probe, process->target, BY_PAGES)
            probe_abort(probe, reason);
}

bool pages_space_has_aborted(const struct pages_space *space)
{
    for (struct pages_process *process = space->processes; process; process = process->next)
        if (process->target->has_aborted)
            return true;
    return false;
}

static bool has_slot_on(const struct target *target, uint64_t address, uint64_t size)
{
    for (enum engine_id engine_id = 0; engine_id < BY_BREAKPOINTS; engine_id++)
        PROBES_FOREACH (probe, target, engine_id)
            if (probe->state->size &&
                ranges_overlap(probe->state->address - SLOT_MARGIN,
                               probe->state->size + 2 * SLOT_MARGIN, address, size))
                return true;
    return target->has_rival_slots;
}

bool pages_space_has_slot_on(const struct pages_space *space, uint64_t address, uint64_t size)
{
    for (struct pages_process *process = space->processes; process; process = process->next)
        if (has_slot_on(process->target, address, size))
            return true;
    return false;
}
