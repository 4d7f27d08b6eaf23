/* Finds and watches each thread's copy of a thread-local that is allocated on first use. */
#include "client/lib/watch/dynamic_tls.h"

#include <utlist.h>

#include "arch/decoder.h"
#include "client/lib/target/context.h"
#include "client/lib/watch/data_watch.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/unwind/unwind.h"

enum { FIRST_SWEEP = 16 };

/* Whether the function is one that i386 code calls to learn its own address. */
static bool is_pc_thunk(struct decoder *decoder, const struct memory *code, uint64_t start)
{
    struct insn first, second;

    return decoder_read(decoder, code, start, &first, NULL) &&
           decoder_read(decoder, code, start + first.length, &second, NULL) &&
           second.flow == FLOW_RETURN;
}

/* On x86-64 the function at `entry` only jumps on to the real slow path, which TLS descriptors call
 * directly. The breakpoints then go at the targets of those jumps. */
static void break_at_slow_path(struct watch_instance *instance, struct decoder *decoder,
                               uint64_t entry)
{
    struct address_space *space = instance->process->space;
    const struct memory code = address_space_code(space);
    AUTO(array_free) UT_array *targets = ARRAY_NEW(uint64_t);
    struct insn insn = {0};
    uint64_t end = entry, start;
    bool only_jumps = true;

    for (; only_jumps && address_space_instruction_boundary(space, end, &start) && start == entry;
         end += insn.length) {
        only_jumps = decoder_read(decoder, &code, end, &insn, NULL) &&
                     (insn.flow == FLOW_NEXT || (insn.direct && insn.flow != FLOW_CALL));
        if (insn.direct)
            array_push(targets, &insn.target);
    }
    if (!only_jumps || insn.flow != FLOW_JUMP) {
        array_push(instance->allocations, &(struct internal_breakpoint){.address = entry});
        return;
    }
    ARRAY_FOREACH (const uint64_t, target, targets)
        if (*target - entry >= end - entry)
            array_push(instance->allocations, &(struct internal_breakpoint){.address = *target});
}

/* Every access to such a variable calls the function `name`, but only the rare one that allocates
 * goes on to another function. The breakpoints go there, so that other accesses cost nothing. */
static void break_at_slow_paths(struct watch_instance *instance, const char *name)
{
    struct process *process = instance->process;
    const struct memory code = address_space_code(process->space);
    AUTO(decoder_free) struct decoder *decoder = decoder_new(process->arch);
    struct symbol lookup;
    struct insn insn;

    if (!symbols_find_exact(process->space, name, &lookup))
        return;
    for (uint64_t pc = lookup.address;
         pc < lookup.address + lookup.size && decoder_read(decoder, &code, pc, &insn, NULL);
         pc += insn.length)
        if (insn.direct && insn.target - lookup.address >= lookup.size &&
            !is_pc_thunk(decoder, &code, insn.target))
            break_at_slow_path(instance, decoder, insn.target);
}

struct error *dynamic_tls_begin(struct watch_instance *instance)
{
    TRY(instance_compile_condition(instance));
    break_at_slow_paths(instance, "__tls_get_addr");
    break_at_slow_paths(instance, "___tls_get_addr"); /* i386 */
    if (!utarray_len(instance->allocations))
        return error_new(ERROR_UNSUPPORTED,
                         "cannot tell when this dynamic linker gives a thread its copy of %s: load "
                         "the library at the start, with LD_PRELOAD",
                         instance->watch->what);
    instance->needs_thread_scan = true;
    return NULL;
}

static void remove_ended_threads(struct watch_instance *instance)
{
    struct remote_watch *remote, *next;
    size_t count;

    DL_COUNT2(instance->remote_watches, remote, count, next_sibling);
    if (count < MAX(FIRST_SWEEP, 2 * instance->swept_copies))
        return;
    DL_FOREACH_SAFE2(instance->remote_watches, remote, next, next_sibling)
    if (remote_watch_is_orphaned(remote)) {
        remote_watch_remove(remote);
        count--;
    }
    instance->swept_copies = count;
}

struct error *dynamic_tls_update(struct watch_instance *instance, pid_t tid,
                                 const struct registers *registers)
{
    const int pointer = instance->process->arch->thread_pointer;
    struct registers own = instance->has_frame ? instance->frame.registers : (struct registers){0};
    struct scope scope = instance_scope(instance);
    struct object copy;
    struct remote_watch *remote;

    register_set(&own, pointer, registers->value[pointer]);
    scope.registers = &own;

    AUTO(error_free) struct error *absence = expr_find_object(&scope, instance->watch->what, &copy);
    DL_SEARCH_SCALAR2(instance->remote_watches, remote, tid, tid, next_sibling);
    if (remote && !absence && remote->object.address == copy.address)
        return NULL;
    if (remote)
        remote_watch_remove(remote);
    if (absence)
        return NULL;
    remove_ended_threads(instance);

    AUTO(error_free) struct error *error = instance_add_data_watch(instance, copy, tid);
    return error && proc_stat(instance->process->dir, tid, STAT_STATE) ? TAKE(error) : NULL;
}

static struct error *scan_stopped_threads(struct watch_instance *instance)
{
    const struct process *process = instance->process;
    struct rpc_client *rpc = process->session->rpc;
    AUTO(array_free) UT_array *threads = ARRAY_NEW(struct thread_name);
    struct registers registers;

    TRY(rpc_list_threads(rpc, process->handle, threads));
    ARRAY_FOREACH (const struct thread_name, thread, threads) {
        TRY(rpc_get_registers(rpc, process->handle, thread->tid, process->arch, &registers));
        TRY(dynamic_tls_update(instance, thread->tid, &registers));
    }
    return NULL;
}

/* Makes up the daemon's reply for the front end, since no thread may have a copy yet. The process's
 * first remote watch is an internal breakpoint, whose engine the copies will most likely get
 * too. */
static void describe_arming(struct watch_instance *instance)
{
    const struct process *process = instance->process;
    const enum engine_name wanted = instance->watch->settings.engine;

    instance->reply = (struct watch_reply){
        .engine = wanted == ENGINE_AUTO ? process->remote_watches->engine : wanted,
        .how = "armed in each at its first use"};
}

struct error *dynamic_tls_scan_threads(struct watch_instance *instance)
{
    struct process *process = instance->process;
    size_t count;

    instance->needs_thread_scan = false;
    describe_arming(instance);
    if (process->is_stopped)
        return scan_stopped_threads(instance);
    /* The thread that is stopped at `at` runs on before its record is read, so it is armed now. */
    if (instance->has_frame)
        TRY(dynamic_tls_update(instance, instance->frame.tid, &instance->frame.registers));
    TRY(rpc_capture_stacks(process->session->rpc, process->handle, &count));
    process->awaited_threads += count;
    return NULL;
}

static void break_at_return(struct watch_instance *instance, const struct stop_event *stop)
{
    const struct process *process = instance->process;
    const struct unwind_input input = {.registers = &stop->registers, .memory = &process->memory};
    struct registers caller;
    bool is_return_address = false;
    uint64_t cfa;

    if (unwind_step(process->space, &input, &is_return_address, &caller, &cfa) == UNWIND_CALLER)
        array_push(instance->allocations,
                   &(struct internal_breakpoint){caller.value[process->arch->pc],
                                                 .lowest_sp = caller.value[process->arch->sp],
                                                 .tid = stop->tid});
    else
        SESSION_TELL(process->session, notice, instance->watch,
                     "a thread's copy is not watched: the dynamic linker's caller cannot be found");
}

struct error *dynamic_tls_take_breakpoint(struct watch_instance *instance,
                                          const struct internal_breakpoint *breakpoint,
                                          const struct stop_event *stop)
{
    ARRAY_FOREACH (const struct internal_breakpoint, own, instance->allocations) {
        if (!internal_breakpoint_equal(own, breakpoint))
            continue;
        if (breakpoint->tid)
            array_erase(instance->allocations,
                        own - ARRAY_DATA(struct internal_breakpoint, instance->allocations));
        else
            break_at_return(instance, stop);
        /* This is done on the way in too, to drop the watch of an ended thread that had the same
         * id. */
        return dynamic_tls_update(instance, stop->tid, &stop->registers);
    }
    return NULL;
}
