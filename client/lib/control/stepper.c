/* Steps a thread by line or by instruction. At each stop, it compares where the thread is with the
 * frame and line that it is stepping through. It then finishes, single-steps on, or lets the thread
 * run to a goal: an internal breakpoint at a return address, a function's body or a loop's exit. */
#include "client/lib/control/stepper.h"

#include "client/lib/analysis/range_exits.h"
#include "client/lib/analysis/stack_cache.h"
#include "client/lib/control/backtrace.h"
#include "client/lib/target/internal_breakpoint.h"
#include "debuginfo/address_space/module_lifetime.h"
#include "debuginfo/address_space/statements.h"
#include "debuginfo/address_space/symbols.h"

enum {
    MAX_CALLEES = 4, /* one instruction can enter both a signal trampoline and its handler */
    MAX_STUB_STEPS = 256,
};

/* The functions by which a call can end without returning. Only the first ESCAPE_COUNT get
 * breakpoints, since the others are aliases of longjmp. */
enum { ESCAPE_CATCH, ESCAPE_COUNT = 3 };
static const char *const escape_names[] = {"__cxa_begin_catch", "__longjmp_chk", "longjmp",
                                           "_longjmp",          "siglongjmp",    NULL};

struct place {
    struct registers registers;
    uint64_t pc, cfa; /* `cfa` is 0 if it is unknown */
    bool is_return_address;
};

struct stepper {
    struct process *process;
    struct step_request request;
    struct registers start;
    bool has_run;

    /* The frame and the line that it is stepping through. */
    uint64_t cfa;
    struct nesting nesting;
    const char *file;
    unsigned line;

    unsigned stub_steps;
    bool stops_at_goal;
    uint64_t goal_cfa; /* a goal counts only in this frame or an outer one */
    struct breakpoint_set at_goals;
    struct internal_breakpoint goals[RANGE_EXITS_MAX]; /* what each of `at_goals` waits for */
    /* Another thread or a deeper call has hit a goal, so goals now get a thread and stack
     * condition. */
    bool filters_goals;

    bool knows_escapes;
    struct breakpoint_set at_catch, at_longjmp;
    /* A longjmp or catch with at least this stack pointer has skipped the goals. */
    uint64_t escape_sp;
    const struct module *jumping_in; /* the C library, while a longjmp is stepped through */
    uint64_t jump_sp;                /* the stack pointer at the start of that longjmp */

    struct step_progress progress;
};

/* Sets the CFA of `place`, and unwinds to its caller. Returns false if the caller is unknown. */
static bool find_caller(const struct stepper *stepper, struct place *place, struct place *caller)
{
    const struct process *process = stepper->process;
    const struct unwind_input input = {.registers = &place->registers, .memory = &process->memory};
    uint64_t cfa = 0;

    caller->is_return_address = place->is_return_address;
    const enum unwind_result result =
        unwind_step(process->space, &input, &caller->is_return_address, &caller->registers, &cfa);
    place->cfa = result == UNWIND_UNKNOWN ? 0 : cfa;
    caller->pc = caller->registers.value[process->arch->pc];
    caller->cfa = 0;
    return result == UNWIND_CALLER;
}

static struct error *find_thread(const struct stepper *stepper, struct place *place)
{
    struct process *process = stepper->process;
    struct loaded_module loaded;

    *place = (struct place){0};
    TRY(process_registers(process, stepper->request.tid, &place->registers));
    place->pc = place->registers.value[process->arch->pc];
    if (!address_space_module_at(process->space, place->pc, &loaded))
        address_space_reload(process->space);
    find_caller(stepper, place, &(struct place){0});
    return NULL;
}

/* Makes `place` the frame and line to step through. If inlined calls are hidden, that is the line
 * which makes the outermost of them. */
static void step_through(struct stepper *stepper, const struct place *place, unsigned hidden)
{
    struct address_space *space = stepper->process->space;
    const struct source_frame *frames;
    struct statement statement = {0};

    stepper->cfa = place->cfa;
    nesting_at(space, place->pc, &stepper->nesting);
    hidden = MIN(hidden, MIN(stepper->nesting.count, lines_at(space, place->pc, &frames)) - 1);
    stepper->nesting.count -= hidden;
    statement_at(space, place->pc, &statement);
    stepper->file = hidden ? frames[hidden].file : statement.file;
    stepper->line = hidden ? frames[hidden].line : statement.line;
}

struct error *stepper_new(struct process *process, const struct step_request *request,
                          struct stepper **result)
{
    AUTO(stepper_free) struct stepper *stepper = NEW(struct stepper);
    struct place place;

    stepper->process = process;
    stepper->request = *request;
    TRY(find_thread(stepper, &place));
    stepper->start = place.registers;
    step_through(stepper, &place, request->hidden_calls);
    *result = TAKE(stepper);
    return NULL;
}

static void drop_goals(struct stepper *stepper)
{
    breakpoint_set_clear(&stepper->at_goals, stepper->process);
}

void stepper_free(struct stepper *stepper)
{
    if (!stepper)
        return;
    drop_goals(stepper);
    breakpoint_set_clear(&stepper->at_catch, stepper->process);
    breakpoint_set_clear(&stepper->at_longjmp, stepper->process);
    free(stepper);
}

static struct error *finish(struct stepper *stepper, unsigned hidden)
{
    stepper->progress = (struct step_progress){true, hidden};
    return NULL;
}

static struct error *resume(struct stepper *stepper, struct thread_action action)
{
    action.tid = stepper->request.tid;
    action.replaces_signal = stepper->request.drops_signal && !stepper->has_run;
    stepper->has_run = true;
    return process_resume(stepper->process, &action, 1, RESUME_ALL);
}

static struct error *run(struct stepper *stepper)
{
    return resume(stepper, (struct thread_action){0});
}

/* A plain software breakpoint is the quickest to set. If others keep hitting it, a hardware slot
 * with a condition is quicker, since it does not stop them. */
static struct error *add_goal(struct stepper *stepper, uint64_t address, uint64_t lowest_sp)
{
    struct breakpoint_set *set = &stepper->at_goals;
    struct internal_breakpoint *goal = &stepper->goals[set->count];

    *goal =
        (struct internal_breakpoint){address, .lowest_sp = lowest_sp, .tid = stepper->request.tid};
    if (!stepper->filters_goals) {
        /* This fails for code in memory that cannot be written. */
        AUTO(error_free)
        struct error *refusal = breakpoint_set_add(
            set, stepper->process, &(struct internal_breakpoint){.address = address},
            PLACEMENT_SOFTWARE);

        if (!refusal)
            return NULL;
    }
    return breakpoint_set_add(set, stepper->process, goal, PLACEMENT_ANY);
}

static struct error *filter_goals(struct stepper *stepper)
{
    const size_t count = stepper->at_goals.count;

    if (TAKE_AS(stepper->filters_goals, true))
        return NULL;
    drop_goals(stepper);
    for (size_t i = 0; i < count; i++)
        TRY(add_goal(stepper, stepper->goals[i].address, stepper->goals[i].lowest_sp));
    return NULL;
}

/* Resumes the thread, first setting breakpoints to notice a longjmp or an exception. `frame` is the
 * one that the goals are in. */
static struct error *run_to_goals(struct stepper *stepper, const struct place *frame)
{
    struct address_space *space = stepper->process->space;
    const bool may_escape = !TAKE_AS(stepper->knows_escapes, true) &&
                            (!stepper->process->interpreter || modules_import(space, escape_names));
    struct symbol symbol;

    for (size_t i = 0; may_escape && i < ESCAPE_COUNT; i++)
        if (symbols_find_exact(space, escape_names[i], &symbol))
            TRY(breakpoint_set_add(
                i == ESCAPE_CATCH ? &stepper->at_catch : &stepper->at_longjmp, stepper->process,
                &(struct internal_breakpoint){statement_past_prologue(space, symbol.address),
                                              .tid = stepper->request.tid},
                PLACEMENT_SOFTWARE));
    stepper->escape_sp = frame->registers.value[stepper->process->arch->sp];
    return run(stepper);
}

static struct error *run_back_to(struct stepper *stepper, const struct place *outer)
{
    stepper->goal_cfa = 0;
    TRY(add_goal(stepper, outer->pc, outer->registers.value[stepper->process->arch->sp]));
    return run_to_goals(stepper, outer);
}

static struct error *leave_frame(struct stepper *stepper, struct place *place)
{
    struct place caller;

    return find_caller(stepper, place, &caller) ? run_back_to(stepper, &caller) : run(stepper);
}

static bool is_wanted(const struct stepper *stepper, uint64_t pc)
{
    struct address_space *space = stepper->process->space;
    const struct loaded_module *program;
    const struct source_frame *frames;
    struct loaded_module loaded;
    struct statement statement;

    if (!statement_at(space, pc, &statement))
        return false;
    if (address_space_module_at(space, pc, &loaded) && address_space_modules(space, &program) &&
        program->module == loaded.module)
        return true;
    const size_t count = lines_at(space, pc, &frames);
    return frames[count - 1].file &&
           stepper->request.wants_source(stepper->request.context, frames[count - 1].file);
}

/* Whether the code only forwards a call: a PLT entry, the resolver behind it, or a thunk. */
static bool is_stub(const struct stepper *stepper, uint64_t pc)
{
    static const char *const marks[] = {"plt", "thunk", "veneer", "long_branch"};
    const struct process *process = stepper->process;
    struct loaded_module loaded;
    struct symbol symbol;

    if (!address_space_module_at(process->space, pc, &loaded))
        return false;
    if ((process->interpreter && loaded.bias == process->interpreter) ||
        !symbols_at(process->space, pc, &symbol))
        return true;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(symbol.name, marks[i]))
            return true;
    return false;
}

/* The thread has just entered a function, by a call or a tail call from the frame that it steps
 * through. */
static struct error *take_call(struct stepper *stepper, struct place *place)
{
    if (stepper->request.kind != STEP_INTO)
        return leave_frame(stepper, place);
    if (is_wanted(stepper, place->pc)) {
        const uint64_t body = statement_past_prologue(stepper->process->space, place->pc);

        if (body == place->pc) {
            nesting_at(stepper->process->space, body, &stepper->nesting);
            return finish(stepper, stepper->nesting.entered);
        }
        stepper->stops_at_goal = true;
        stepper->goal_cfa = 0;
        TRY(add_goal(stepper, body, 0));
        return run(stepper);
    }
    if (is_stub(stepper, place->pc) && stepper->stub_steps++ < MAX_STUB_STEPS)
        return resume(stepper, (struct thread_action){.steps = 1});
    return leave_frame(stepper, place);
}

static struct error *cross(struct stepper *stepper, const struct place *place,
                           const struct statement *range)
{
    const struct memory code = address_space_code(stepper->process->space);
    const struct step_range to_cross = {range->start, range->end, place->pc,
                                        .runs_calls =
                                            stepper->request.kind != STEP_INTO && place->cfa};
    uint64_t exits[RANGE_EXITS_MAX];
    const size_t count = range_exits_find(stepper->process->arch, &code, &to_cross, exits);

    for (size_t i = 0; i < count; i++)
        TRY(add_goal(stepper, exits[i], 0));
    stepper->goal_cfa = place->cfa;
    return count
               ? run_to_goals(stepper, place)
               : resume(stepper, (struct thread_action){.start = range->start, .end = range->end});
}

static bool is_same_line(const struct stepper *stepper, const char *file, unsigned line)
{
    return line == stepper->line && !strcmp(basename(file ?: ""), basename(stepper->file ?: ""));
}

/* The thread is still in the physical frame that it steps through, perhaps in another inlined
 * call. */
static struct error *take_line(struct stepper *stepper, struct place *place,
                               const struct nesting *nesting)
{
    struct address_space *space = stepper->process->space;
    const size_t shared = nesting_shared(nesting, &stepper->nesting);
    const bool has_left = shared < stepper->nesting.count;
    const struct source_frame *frames;
    const size_t inside = MIN(nesting->count - shared, lines_at(space, place->pc, &frames) - 1);
    const enum step_kind kind = stepper->request.kind;
    struct statement statement;

    if (!statement_at(space, place->pc, &statement))
        return leave_frame(stepper, place);
    const bool is_new =
        has_left || (inside ? !is_same_line(stepper, frames[inside].file, frames[inside].line)
                            : !is_same_line(stepper, statement.file, statement.line));
    const bool can_stop = statement.starts_here ||
                          (inside && nesting->entered >= inside && statement.start == place->pc);
    if (can_stop && (kind == STEP_OUT ? has_left : is_new))
        return finish(stepper, inside);
    if (can_stop && inside && kind == STEP_INTO)
        return finish(stepper, inside - 1);
    return cross(stepper, place, &statement);
}

static struct error *take_return(struct stepper *stepper, struct place *place,
                                 const struct nesting *nesting)
{
    struct statement statement;

    if (!is_wanted(stepper, place->pc) ||
        !statement_at(stepper->process->space, place->pc, &statement)) {
        stepper->cfa = place->cfa;
        stepper->nesting = *nesting;
        return leave_frame(stepper, place);
    }
    if (statement.starts_here || stepper->request.kind == STEP_OUT)
        return finish(stepper, nesting->entered);
    /* Step through the rest of the line that made the call. */
    step_through(stepper, &(struct place){.pc = place->pc - 1, .cfa = place->cfa}, 0);
    return cross(stepper, place, &statement);
}

/* Returns how many calls below the stepped frame the thread is, or 0 if it is not below it. Fills
 * in `frames` outwards from the first. */
static size_t depth_below(const struct stepper *stepper, struct place frames[MAX_CALLEES + 2])
{
    for (size_t depth = 0; depth <= MAX_CALLEES; depth++) {
        const bool has_caller = find_caller(stepper, &frames[depth], &frames[depth + 1]);

        if (depth && frames[depth].cfa == stepper->cfa)
            return depth;
        if (!has_caller)
            break;
    }
    return 0;
}

static struct error *advance_by_line(struct stepper *stepper, struct place *place)
{
    struct place frames[MAX_CALLEES + 2] = {*place};
    struct nesting nesting;

    nesting_at(stepper->process->space, place->pc, &nesting);
    const bool is_same_function = nesting.calls[0] == stepper->nesting.calls[0];
    if (is_same_function && (place->cfa == stepper->cfa || !place->cfa)) {
        stepper->stub_steps = 0;
        return take_line(stepper, place, &nesting);
    }
    const size_t depth = place->cfa == stepper->cfa ? 0 : depth_below(stepper, frames);
    if (place->cfa == stepper->cfa || (depth == 1 && frames[1].is_return_address))
        return take_call(stepper, place);
    if (depth)
        return run_back_to(stepper,
                           &frames[stepper->stub_steps && frames[1].is_return_address ? 1 : depth]);
    /* On arm64 the PLT has no unwind rules, and the resolver's rules miss what the PLT has
     * pushed. */
    const bool is_passing = stepper->stub_steps || !place->cfa
                                ? is_stub(stepper, place->pc)
                                : statement_is_in_plt(stepper->process->space, place->pc);
    if (is_passing && stepper->stub_steps++ < MAX_STUB_STEPS)
        return frames[1].is_return_address && frames[0].cfa && is_stub(stepper, frames[1].pc)
                   ? run_back_to(stepper, &frames[1])
                   : resume(stepper, (struct thread_action){.steps = 1});
    return take_return(stepper, place, &nesting);
}

static struct error *advance_by_instruction(struct stepper *stepper, struct place *place)
{
    const struct stop_event *stop = &stepper->process->last_stop;
    const bool has_stepped =
        stop->reason == STOPPED_AFTER_STEP && stop->tid == stepper->request.tid;
    struct place frames[MAX_CALLEES + 2] = {*place};

    if (!stepper->has_run || (!has_stepped && registers_equal(&place->registers, &stepper->start)))
        return resume(stepper, (struct thread_action){.steps = 1});
    const size_t depth = stepper->request.kind == STEP_OVER && place->cfa != stepper->cfa
                             ? depth_below(stepper, frames)
                             : 0;
    stepper->stops_at_goal = true;
    return depth ? run_back_to(stepper, &frames[depth]) : finish(stepper, 0);
}

static struct error *start_leaving(struct stepper *stepper, struct place *place)
{
    struct place caller;

    if (!find_caller(stepper, place, &caller))
        return error_new(
            ERROR_INVALID,
            "this is the outermost frame that is known, so there is none to step out to");
    stepper->stops_at_goal = true;
    return run_back_to(stepper, &caller);
}

/* The goal at which any thread has just stopped, or NULL. It goes by the pc, since the stop may
 * name another breakpoint at the same address. */
static const struct internal_breakpoint *goal_hit(const struct stepper *stepper)
{
    const struct stop_event *stop = &stepper->process->last_stop;
    const uint64_t pc = stop->registers.value[stepper->process->arch->pc];

    for (size_t i = 0; i < stepper->at_goals.count; i++)
        if (stop->reason == STOPPED_AT_HIT && pc == stepper->goals[i].address)
            return &stepper->goals[i];
    return NULL;
}

/* A deeper, recursive call has hit an exit of the line. Run until it returns to the stepped
 * frame. */
static struct error *leave_recursion(struct stepper *stepper, struct place frame)
{
    for (size_t depth = 0; depth < STACK_DEPTH_MAX; depth++) {
        struct place caller;
        const bool has_caller = find_caller(stepper, &frame, &caller);

        if (frame.cfa >= stepper->goal_cfa) {
            drop_goals(stepper);
            stepper->filters_goals = true;
            return run_back_to(stepper, &frame);
        }
        if (!has_caller)
            break;
        frame = caller;
    }
    return run(stepper);
}

/* Resumes the thread, unless it is at a goal and in the right frame. */
static struct error *take_arrival(struct stepper *stepper, const struct place *place)
{
    const struct internal_breakpoint *goal = goal_hit(stepper);

    if (!goal)
        return run(stepper);
    if (place->registers.value[stepper->process->arch->sp] < goal->lowest_sp)
        return filter_goals(stepper) ?: run(stepper);
    return place->cfa && place->cfa < stepper->goal_cfa ? leave_recursion(stepper, *place) : NULL;
}

/* Whether a longjmp is complete. Normally that is when the pc leaves the C library, but in a static
 * program that is no separate module. */
static bool has_landed(const struct stepper *stepper, const struct place *place,
                       const struct module *module)
{
    const struct process *process = stepper->process;
    struct symbol symbol;

    if (process->interpreter || module != stepper->jumping_in)
        return module != stepper->jumping_in;
    if (symbols_at(process->space, place->pc, &symbol) && strstr(symbol.name, "longjmp"))
        return false;
    return place->registers.value[process->arch->sp] >= stepper->jump_sp ||
           is_wanted(stepper, place->pc);
}

/* Resumes the thread, unless it has reached a goal, or a longjmp or an exception has skipped
 * them. */
static struct error *await_goal(struct stepper *stepper, struct place *place)
{
    const struct stop_event *stop = &stepper->process->last_stop;
    const int sp = stepper->process->arch->sp;
    struct loaded_module here = {0};
    struct place catcher;

    if (breakpoint_set_caused(&stepper->at_catch, stop) && find_caller(stepper, place, &catcher) &&
        catcher.registers.value[sp] >= stepper->escape_sp) {
        drop_goals(stepper);
        return run_back_to(stepper, &catcher);
    }
    address_space_module_at(stepper->process->space, place->pc, &here);
    if (breakpoint_set_caused(&stepper->at_longjmp, stop)) {
        stepper->jumping_in = here.module;
        stepper->jump_sp = place->registers.value[sp];
    }
    if (!stepper->jumping_in)
        return take_arrival(stepper, place);
    if (!has_landed(stepper, place, here.module))
        return resume(stepper, (struct thread_action){.steps = 1});
    stepper->jumping_in = NULL;
    return place->registers.value[sp] >= stepper->escape_sp ? NULL : run(stepper);
}

static struct error *advance(struct stepper *stepper)
{
    const struct step_request *request = &stepper->request;
    struct place place;

    const bool is_other_thread = stepper->process->last_stop.tid != request->tid;
    if (is_other_thread && goal_hit(stepper))
        TRY(filter_goals(stepper));
    if (is_other_thread && stepper->at_goals.count && !stepper->jumping_in)
        return run(stepper);
    TRY(find_thread(stepper, &place));
    if (stepper->at_goals.count)
        TRY(await_goal(stepper, &place));
    if (!stepper->process->is_stopped)
        return NULL;
    drop_goals(stepper);
    if (stepper->stops_at_goal) {
        nesting_at(stepper->process->space, place.pc, &stepper->nesting);
        return finish(stepper, request->by_instruction ? 0 : stepper->nesting.entered);
    }
    if (request->kind == STEP_OUT && !stepper->has_run &&
        (stepper->nesting.count == 1 || !stepper->line))
        return start_leaving(stepper, &place);
    if (request->by_instruction && request->kind != STEP_OUT)
        return advance_by_instruction(stepper, &place);
    if (request->kind == STEP_INTO && request->hidden_calls && !stepper->has_run)
        return finish(stepper, request->hidden_calls - 1);
    return advance_by_line(stepper, &place);
}

struct error *stepper_advance(struct stepper *stepper, struct step_progress *progress)
{
    TRY(advance(stepper));
    *progress = stepper->progress;
    return NULL;
}
