/* Every thread's copy of a thread-local that is allocated on first use. */
#include "client/lib/watch/dynamic_tls.h"

#include <utlist.h>

#include "arch/decoder.h"
#include "client/lib/watch/resolve.h"
#include "client/lib/session.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/unwind/unwind.h"

enum { FIRST_SWEEP = 16 };

/* i386 code calls one of these to learn its own address. */
static bool is_pc_thunk(struct decoder *decoder, const struct memory *code, uint64_t start)
{
    struct insn first, second;

    return decoder_read(decoder, code, start, &first, NULL) &&
           decoder_read(decoder, code, start + first.length, &second, NULL) &&
           second.flow == FLOW_RETURN;
}

/* On x86-64 the first step only jumps on, to where TLS descriptors lead directly. */
static void hook_slow_path(struct binding *binding, struct decoder *decoder, uint64_t entry)
{
    struct space *space = binding->process->space;
    const struct memory code = space_code(space);
    AUTO(array_free) UT_array *targets = ARRAY_NEW(uint64_t);
    struct insn insn = {0};
    uint64_t end = entry, start;
    bool only_jumps = true;

    for (; only_jumps && space_instruction_boundary(space, end, &start) && start == entry;
         end += insn.length) {
        only_jumps = decoder_read(decoder, &code, end, &insn, NULL) &&
                     (insn.flow == FLOW_NEXT || (insn.direct && insn.flow != FLOW_CALL));
        if (insn.direct)
            array_push(targets, &insn.target);
    }
    if (!only_jumps || insn.flow != FLOW_JUMP) {
        array_push(binding->allocations, &(struct hook){.address = entry});
        return;
    }
    ARRAY_FOREACH (const uint64_t, target, targets)
        if (*target - entry >= end - entry)
            array_push(binding->allocations, &(struct hook){.address = *target});
}

/* Every access goes through this function, but only the rare one that allocates leaves it for
 * another. So the hooks go there, and cost the others nothing. */
static void hook_slow_paths(struct binding *binding, const char *name)
{
    struct process *process = binding->process;
    const struct memory code = space_code(process->space);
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
            hook_slow_path(binding, decoder, insn.target);
}

struct error *copies_begin(struct binding *binding)
{
    TRY(binding_compile_condition(binding));
    hook_slow_paths(binding, "__tls_get_addr");
    hook_slow_paths(binding, "___tls_get_addr"); /* i386 */
    if (!utarray_len(binding->allocations))
        return error_new(ERROR_UNSUPPORTED,
                         "cannot tell when this dynamic linker gives a thread its copy of %s: load "
                         "the library at the start, with LD_PRELOAD",
                         binding->watch->what);
    binding->needs_survey = true;
    return NULL;
}

static void remove_ended_threads(struct binding *binding)
{
    struct probe *probe, *next;
    size_t count;

    DL_COUNT2(binding->probes, probe, count, next_sibling);
    if (count < MAX(FIRST_SWEEP, 2 * binding->swept_copies))
        return;
    DL_FOREACH_SAFE2(binding->probes, probe, next, next_sibling)
    if (probe_is_orphaned(probe)) {
        probe_remove(probe);
        count--;
    }
    binding->swept_copies = count;
}

struct error *copies_update(struct binding *binding, pid_t tid, const struct registers *registers)
{
    const int pointer = binding->process->arch->thread_pointer;
    struct registers own = binding->has_frame ? binding->frame.registers : (struct registers){0};
    struct scope scope = binding_scope(binding);
    struct object copy;
    struct probe *probe;

    register_set(&own, pointer, registers->value[pointer]);
    scope.registers = &own;

    AUTO(error_free) struct error *absence = expr_find_object(&scope, binding->watch->what, &copy);
    DL_SEARCH_SCALAR2(binding->probes, probe, tid, tid, next_sibling);
    if (probe && !absence && probe->object.address == copy.address)
        return NULL;
    if (probe)
        probe_remove(probe);
    if (absence)
        return NULL;
    remove_ended_threads(binding);

    AUTO(error_free) struct error *error = binding_add_data_probe(binding, copy, tid);
    return error && proc_stat(binding->process->dir, tid, STAT_STATE) ? TAKE(error) : NULL;
}

static struct error *survey_held_threads(struct binding *binding)
{
    const struct process *process = binding->process;
    struct connection *connection = process->session->connection;
    AUTO(array_free) UT_array *threads = ARRAY_NEW(struct thread_name);
    struct registers registers;

    TRY(call_list_threads(connection, process->handle, threads));
    ARRAY_FOREACH (const struct thread_name, thread, threads) {
        TRY(call_get_registers(connection, process->handle, thread->tid, process->arch,
                               &registers));
        TRY(copies_update(binding, thread->tid, &registers));
    }
    return NULL;
}

/* Stands in for the daemon's reply until some thread has a copy. Hooks come first among probes. */
static void describe_arming(struct binding *binding)
{
    const struct process *process = binding->process;
    const enum engine_kind wanted = binding->watch->settings.engine;

    binding->reply =
        (struct watch_reply){.engine = wanted == ENGINE_AUTO ? process->probes->engine : wanted,
                             .how = "armed in each at its first use"};
}

struct error *copies_survey(struct binding *binding)
{
    struct process *process = binding->process;
    size_t count;

    binding->needs_survey = false;
    describe_arming(binding);
    if (process->is_held)
        return survey_held_threads(binding);
    /* The thread at `at` runs on before its record is read. */
    if (binding->has_frame)
        TRY(copies_update(binding, binding->frame.tid, &binding->frame.registers));
    TRY(call_capture_stacks(process->session->connection, process->handle, &count));
    process->awaited_threads += count;
    return NULL;
}

static void hook_return(struct binding *binding, const struct stop_event *stop)
{
    const struct process *process = binding->process;
    const struct unwind_input input = {.registers = &stop->registers, .memory = &process->memory};
    struct registers caller;
    bool is_return_address = false;
    uint64_t cfa;

    if (unwind_step(process->space, &input, &is_return_address, &caller, &cfa) == UNWIND_CALLER)
        array_push(binding->allocations,
                   &(struct hook){caller.value[process->arch->pc],
                                  .lowest_sp = caller.value[process->arch->sp], .tid = stop->tid});
    else
        SESSION_TELL(process->session, notice, binding->watch,
                     "a thread's copy is not watched: the dynamic linker's caller cannot be found");
}

struct error *copies_take_hook(struct binding *binding, const struct hook *hook,
                               const struct stop_event *stop)
{
    ARRAY_FOREACH (const struct hook, own, binding->allocations) {
        if (!hook_equal(own, hook))
            continue;
        if (hook->tid)
            array_erase(binding->allocations, own - ARRAY_DATA(struct hook, binding->allocations));
        else
            hook_return(binding, stop);
        /* On the way in too, since an ended thread may have had this id. */
        return copies_update(binding, stop->tid, &stop->registers);
    }
    return NULL;
}
