/* Unwinds a stopped thread frame by frame, and reads and assigns its variables. */
#include "client/lib/control/backtrace.h"

#include "client/lib/target/context.h"
#include "client/lib/target/fp_registers.h"
#include "debuginfo/address_space/statements.h"

struct backtrace {
    struct process *process;
    struct fp_thread fp_thread;
    struct fp_registers fp_registers;
    UT_array *frames;         /* of struct stopped_frame * */
    struct thread_frame next; /* the next physical frame to list, while `result` is UNWIND_CALLER */
    enum unwind_result result;
};

struct error *process_registers(struct process *process, pid_t tid, struct registers *registers)
{
    if (!process->is_stopped)
        return error_new(ERROR_INVALID, "the program is running; pause it first");
    if (process->last_stop.tid != tid || !process->last_stop.registers.known)
        return rpc_get_registers(process->session->rpc, process->handle, tid, process->arch,
                                 registers);
    *registers = process->last_stop.registers;
    return NULL;
}

struct error *backtrace_new(struct process *process, pid_t tid, unsigned hidden_calls,
                            struct backtrace **result)
{
    struct thread_frame top = {.tid = tid, .inline_depth = hidden_calls};

    TRY(process_registers(process, tid, &top.registers));
    struct backtrace *backtrace = *result = NEW(struct backtrace);
    *backtrace = (struct backtrace){process,
                                    {process, .tid = tid},
                                    fp_thread_registers(&backtrace->fp_thread),
                                    ARRAY_NEW(struct stopped_frame *),
                                    top,
                                    UNWIND_CALLER};
    return NULL;
}

void backtrace_free(struct backtrace *backtrace)
{
    if (!backtrace)
        return;
    ARRAY_FOREACH (struct stopped_frame *, frame, backtrace->frames) {
        inspection_free((*frame)->inspection);
        free(*frame);
    }
    array_free(backtrace->frames);
    fp_thread_done(&backtrace->fp_thread);
    free(backtrace);
}

/* In optimised code, a statement can start at a pc whose instruction belongs to another line. The
 * innermost frame shows the statement's line, which is where a step or breakpoint has stopped. */
static void show_statement(struct address_space *space, struct stopped_frame *frame)
{
    struct statement statement;

    if (!frame->place.is_return_address && !frame->place.inline_depth &&
        statement_at(space, frame->pc, &statement) &&
        (statement.starts_here || !frame->source.line) &&
        !strcmp(basename(statement.file), basename(frame->source.file ?: "")))
        frame->source.line = statement.line;
}

static void add_real_frame(struct backtrace *backtrace)
{
    const struct process *process = backtrace->process;
    struct stopped_frame frame = {backtrace, backtrace->next,
                                  .pc = backtrace->next.registers.value[process->arch->pc]};
    const struct unwind_input input = {.registers = &frame.place.registers,
                                       .memory = &process->memory};
    const struct source_frame *sources;

    backtrace->next.inline_depth = 0;
    backtrace->result = unwind_step(process->space, &input, &backtrace->next.is_return_address,
                                    &backtrace->next.registers, &frame.cfa);
    const size_t count =
        lines_at(process->space, frame.pc - frame.place.is_return_address, &sources);
    for (size_t depth = MIN(frame.place.inline_depth, count - 1); depth < count; depth++) {
        struct stopped_frame *copy = xmemdup(&frame, sizeof frame);

        copy->place.inline_depth = depth;
        copy->source = sources[depth];
        show_statement(process->space, copy);
        array_push(backtrace->frames, &copy);
    }
}

struct stopped_frame *backtrace_frame(struct backtrace *backtrace, size_t index)
{
    while (utarray_len(backtrace->frames) <= index &&
           utarray_len(backtrace->frames) < STACK_DEPTH_MAX && backtrace->result == UNWIND_CALLER)
        add_real_frame(backtrace);
    return index < utarray_len(backtrace->frames)
               ? ARRAY_DATA(struct stopped_frame *, backtrace->frames)[index]
               : NULL;
}

bool backtrace_is_complete(const struct backtrace *backtrace)
{
    return backtrace->result == UNWIND_OUTERMOST;
}

struct scope frame_scope(const struct stopped_frame *frame)
{
    const struct backtrace *backtrace = frame->backtrace;

    return (struct scope){backtrace->process->space, &backtrace->process->memory,
                          &frame->place.registers,   frame->place.is_return_address,
                          frame->place.inline_depth, .fp_registers = &backtrace->fp_registers};
}

struct inspection *frame_inspection(struct stopped_frame *frame)
{
    const struct scope scope = frame_scope(frame);

    if (!frame->inspection)
        frame->inspection = inspection_new(&scope);
    return frame->inspection;
}

static struct error *assign_register(struct stopped_frame *frame,
                                     const struct assignment *assignment)
{
    struct process *process = frame->backtrace->process;
    const int index = (int)assignment->where;
    const uint64_t value =
        bytes_load(assignment->bytes, assignment->size, process->arch->big_endian);
    struct registers changed = {0};

    register_set(&changed, index, value);
    TRY(rpc_set_registers(process->session->rpc, process->handle, frame->place.tid, process->arch,
                          &changed));
    if (process->last_stop.tid == frame->place.tid)
        register_set(&process->last_stop.registers, index, value);
    /* Frames of the same physical call, such as those that it is inlined into, share the
     * register. */
    const uint64_t before = frame->place.registers.value[index];
    ARRAY_FOREACH (struct stopped_frame *, each, frame->backtrace->frames) {
        struct registers *registers = &(*each)->place.registers;

        if (!(*each)->place.is_return_address && registers->value[index] == before &&
            (*each)->cfa == frame->cfa)
            register_set(registers, index, value);
    }
    return NULL;
}

static struct error *assign_fp_register(const struct stopped_frame *frame,
                                        const struct assignment *assignment)
{
    const struct process *process = frame->backtrace->process;
    struct fp_thread *thread = &frame->backtrace->fp_thread;

    TRY(fp_thread_find(thread, assignment->where));
    memcpy(thread->set + thread->place.offset, assignment->bytes, thread->place.size);
    struct error *error = rpc_set_register_set(process->session->rpc, process->handle, thread->tid,
                                               (int)thread->place.set, thread->set, thread->size);
    fp_thread_done(thread);
    return error;
}

struct error *frame_assign(struct stopped_frame *frame, const struct variable *variable,
                           const char *text)
{
    const struct process *process = frame->backtrace->process;
    struct assignment assignment;

    TRY(variable_assign(variable, text, &assignment));
    if (assignment.kind == ASSIGN_REGISTER)
        return assign_register(frame, &assignment);
    if (assignment.kind == ASSIGN_FP_REGISTER)
        return assign_fp_register(frame, &assignment);
    return rpc_write_memory(process->session->rpc, process->handle, assignment.where,
                            assignment.bytes, assignment.size);
}
