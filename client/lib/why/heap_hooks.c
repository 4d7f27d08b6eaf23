/* Installs the allocator hooks. Each allocator gets two pages near its code, one for the hooks and
 * one for their variables, at an address that moves none of the process's own mappings. */
#include "client/lib/why/heap_hooks.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/allocator_hook.h"
#include "client/lib/analysis/standard_library.h"
#include "client/lib/target/context.h"
#include "client/lib/why/slice/walk.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/inspect/inspect.h"
#include "debuginfo/types/type.h"
#include "debuginfo/unwind/tail_calls.h"

enum {
    FUNCTIONS_MAX = 31,
    CODE_SIZE = (FUNCTIONS_MAX + 1) * HOOK_CODE_MAX,
    AREA_SIZE = 16 << 10,
    AREA_DISTANCE = 0x70000000, /* well within the reach of a jump */
    MOVED_INSNS_MAX = 5,
    UNSIZED_BLOCK_MAX = 4096,
    ARGUMENTS_SEEN = 3,
    NONE = HOOK_NO_ARGUMENT,
};

#define NO_ALARM (INT64_C(1) << 62)

struct hooked_function {
    uint64_t entry;
    struct hook_role role;
    bool is_programs_own;
};

struct allocator {
    struct hooked_function functions[FUNCTIONS_MAX];
    size_t function_count;
    uint64_t area;
};

struct heap_hooks {
    struct subject *subject;
    const struct allocator_hooks *code;
    uint64_t address;
    struct allocator allocators[HOOK_AREAS_MAX];
    size_t count, mapped_count;
    int64_t clock_base; /* the clock is this minus the first allocator's countdown */

    /* While the process is made to call mmap. */
    bool is_mapping;
    struct registers saved_registers;
    uint8_t saved_code[INSN_MAX_LENGTH];

    /* The last event. */
    const struct hooked_function *last_function;
    uint64_t last_sp, last_pc;
    bool was_return;
};

static const struct named_role {
    const char *name;
    struct hook_role role;
} standard_functions[] =
    {
        {"malloc", {NONE, true, 0, NONE, false}},
        {"free", {0, false, NONE, NONE, false}},
        {"calloc", {NONE, true, 0, 1, false}},
        {"realloc", {0, true, 1, NONE, false}},
        {"memalign", {NONE, true, 1, NONE, false}},
        {"aligned_alloc", {NONE, true, 1, NONE, false}},
        {"posix_memalign", {NONE, true, 2, NONE, true}},
        {"valloc", {NONE, true, 0, NONE, false}},
        {"pvalloc", {NONE, true, 0, NONE, false}},
},
  /* jemalloc and similar allocators define C++'s operators too, which then bypass malloc and free.
   */
    replaced_functions[] = {
        {"mallocx", {NONE, true, 0, NONE, false}},
        {"rallocx", {0, true, 1, NONE, false}},
        {"dallocx", {0, false, NONE, NONE, false}},
        {"sdallocx", {0, false, NONE, NONE, false}},
        {"_Znwm", {NONE, true, 0, NONE, false}},
        {"_Znam", {NONE, true, 0, NONE, false}},
        {"_ZnwmRKSt9nothrow_t", {NONE, true, 0, NONE, false}},
        {"_ZnamRKSt9nothrow_t", {NONE, true, 0, NONE, false}},
        {"_ZnwmSt11align_val_t", {NONE, true, 0, NONE, false}},
        {"_ZnamSt11align_val_t", {NONE, true, 0, NONE, false}},
        {"_ZdlPv", {0, false, NONE, NONE, false}},
        {"_ZdaPv", {0, false, NONE, NONE, false}},
        {"_ZdlPvm", {0, false, NONE, NONE, false}},
        {"_ZdaPvm", {0, false, NONE, NONE, false}},
        {"_ZdlPvSt11align_val_t", {0, false, NONE, NONE, false}},
        {"_ZdaPvSt11align_val_t", {0, false, NONE, NONE, false}},
        {"_ZdlPvmSt11align_val_t", {0, false, NONE, NONE, false}},
        {"_ZdaPvmSt11align_val_t", {0, false, NONE, NONE, false}},
};

static void add_function(struct allocator *allocator, uint64_t entry, struct hook_role role)
{
    for (size_t i = 0; i < allocator->function_count; i++)
        if (allocator->functions[i].entry == entry)
            return;
    allocator->functions[allocator->function_count++] =
        (struct hooked_function){entry, role, false};
}

static void add_functions(struct address_space *space, const struct module *module,
                          const struct named_role *table, size_t count, struct allocator *allocator)
{
    struct symbol symbol;

    for (size_t i = 0; i < count; i++)
        if (symbols_find_exact(space, table[i].name, &symbol) && symbol.module == module &&
            symbol.is_function)
            add_function(allocator, symbol.address, table[i].role);
}

static void find_malloc(struct heap_hooks *hooks)
{
    struct address_space *space = hooks->subject->process->space;
    struct allocator *allocator = &hooks->allocators[hooks->count];
    struct symbol symbol, other;

    if (!symbols_find_exact(space, "malloc", &symbol) || !symbol.is_function)
        return;
    add_functions(space, symbol.module, standard_functions, COUNT_OF(standard_functions),
                  allocator);
    /* In a static program with glibc, the operators are libstdc++'s, which call malloc. */
    if (!symbols_find_exact(space, "_int_malloc", &other) || other.module != symbol.module)
        add_functions(space, symbol.module, replaced_functions, COUNT_OF(replaced_functions),
                      allocator);
    hooks->count++;
}

/* What a function's parameters say of its arguments. */
struct signature {
    int8_t count, integers;
    int8_t size, pointer, plain_pointer;
};

static void note_parameter(const struct parameter *parameter, void *context)
{
    struct signature *signature = context;
    const int8_t position = signature->count++;

    if (position >= ARGUMENTS_SEEN || !parameter->type)
        return;
    if (parameter->type->kind == TYPE_INTEGER && parameter->type->size == sizeof(uint64_t)) {
        signature->integers++;
        signature->size = position;
    } else if (parameter->type->kind == TYPE_POINTER) {
        signature->pointer = position;
        if (type_target(parameter->type)->kind == TYPE_VOID)
            signature->plain_pointer = position;
    }
}

static struct error *find_own_function(const struct process *process, const char *name,
                                       bool allocates, struct allocator *allocator)
{
    struct signature signature = {.size = NONE, .pointer = 0, .plain_pointer = NONE};
    struct registers registers = {0};
    struct symbol symbol;

    TRY(error_wrap(symbols_find(process->space, name, &symbol), "--allocator"));
    if (!symbol.is_function)
        return error_new(ERROR_FAILED, "--allocator: %s is not a function", name);
    register_set(&registers, process->arch->pc, symbol.address);

    const struct source_frame *sources;
    const size_t depth = lines_at(process->space, symbol.address, &sources) - 1;
    value_parameters(
        &(struct scope){process->space, &process->memory, &registers, .inline_depth = depth},
        note_parameter, &signature);

    const int8_t freed =
        signature.plain_pointer != NONE ? signature.plain_pointer : signature.pointer;
    add_function(allocator, symbol.address,
                 (struct hook_role){allocates ? NONE : freed, allocates,
                                    allocates && signature.integers == 1 ? signature.size : NONE,
                                    .count = NONE});
    allocator->functions[allocator->function_count - 1].is_programs_own = true;
    return NULL;
}

struct error *heap_hooks_new(struct subject *subject, uint64_t address, struct heap_hooks **result)
{
    const struct process *process = subject->process;
    const struct evidence *evidence = subject->evidence;
    AUTO_FREE struct heap_hooks *hooks = NEW(struct heap_hooks);

    *result = NULL;
    *hooks = (struct heap_hooks){subject, process->arch->allocator_hooks, address,
                                 .clock_base = NO_ALARM};
    if (!hooks->code)
        return NULL;
    /* The program's own come first, since they are called more often and so make a more precise
     * clock. */
    for (; hooks->count < MIN(evidence->allocator_count, HOOK_AREAS_MAX - 1); hooks->count++) {
        const struct allocator_names *names = &evidence->allocators[hooks->count];

        TRY(find_own_function(process, names->allocate, true, &hooks->allocators[hooks->count]));
        TRY(find_own_function(process, names->free, false, &hooks->allocators[hooks->count]));
    }
    find_malloc(hooks);
    if (hooks->count)
        *result = TAKE(hooks);
    return NULL;
}

void heap_hooks_free(struct heap_hooks *hooks)
{
    free(hooks);
}

static struct error *write_memory(const struct heap_hooks *hooks, uint64_t address,
                                  const void *bytes, size_t size)
{
    const struct process *process = hooks->subject->process;

    return rpc_write_memory(process->session->rpc, process->handle, address, bytes, size);
}

static uint64_t hook_address(const struct allocator *allocator, size_t function)
{
    return allocator->area + (function + 1) * HOOK_CODE_MAX;
}

static uint64_t data_address(const struct allocator *allocator)
{
    return allocator->area + CODE_SIZE;
}

/* Collects the instructions that the jump replaces. Returns 0 if other code jumps into them. */
static size_t find_moved(const struct heap_hooks *hooks, uint64_t entry,
                         struct insn insns[MOVED_INSNS_MAX], uint8_t *code)
{
    const struct flow_graph *graph = flow_graph_from(hooks->subject->graphs, entry);
    size_t count = 0;

    for (uint64_t pc = entry; pc < entry + hooks->code->jump_size; pc += insns[count++].length) {
        const struct flow_node *node = flow_graph_node(graph, pc);

        if (!node || node->predecessor_count > (count > 0))
            return 0;
        insns[count] = node->insn;
        memcpy(code + (pc - entry), node->code, node->insn.length);
    }
    return count;
}

static bool write_hooks(const struct heap_hooks *hooks, const struct allocator *allocator,
                        uint8_t code[CODE_SIZE])
{
    hooks->code->write_common(allocator->area, data_address(allocator), code);
    for (size_t i = 0; i < allocator->function_count; i++) {
        struct insn insns[MOVED_INSNS_MAX];
        uint8_t moved[2 * INSN_MAX_LENGTH];
        const struct hook_request request = {
            allocator->functions[i].role,
            hook_address(allocator, i),
            data_address(allocator),
            allocator->area,
            insns,
            find_moved(hooks, allocator->functions[i].entry, insns, moved),
            moved};

        if (!request.insn_count ||
            !hooks->code->write_hook(&request, code + (request.address - allocator->area)))
            return false;
    }
    return true;
}

/* An allocator is hooked as a whole or not at all: with a function left out, a live block would
 * look freed. */
static struct error *hook_allocator(struct heap_hooks *hooks, const struct allocator *allocator,
                                    bool *is_hooked)
{
    const struct hook_role *first = &allocator->functions[0].role;
    const struct hook_data data = {NO_ALARM,
                                   hooks->address ?: UINT64_MAX / 2,
                                   first->size == NONE ? UNSIZED_BLOCK_MAX : 0,
                                   {NO_ALARM, NO_ALARM, NO_ALARM, NO_ALARM}};
    uint8_t code[CODE_SIZE] = {0};

    *is_hooked = write_hooks(hooks, allocator, code);
    if (!*is_hooked)
        return NULL;
    TRY(write_memory(hooks, allocator->area, code, sizeof code));
    TRY(write_memory(hooks, data_address(allocator), &data, sizeof data));
    for (size_t i = 0; i < allocator->function_count; i++) {
        const uint64_t entry = allocator->functions[i].entry;

        TRY(write_memory(hooks, entry, code,
                         hooks->code->write_jump(entry, hook_address(allocator, i), code)));
    }
    hooks->subject->hook_areas[hooks->subject->hook_area_count++] =
        (struct address_range){allocator->area, allocator->area + CODE_SIZE};
    return NULL;
}

static struct error *begin_mapping(struct heap_hooks *hooks, pid_t tid)
{
    struct process *process = hooks->subject->process;
    const struct call_convention *calls = process->arch->calls;
    struct allocator *allocator = &hooks->allocators[hooks->mapped_count];
    const uint64_t near = allocator->functions[0].entry / AREA_SIZE * AREA_SIZE;
    struct registers registers = hooks->saved_registers;

    allocator->area =
        (near > 2 * (uint64_t)AREA_DISTANCE ? near - AREA_DISTANCE : near + AREA_DISTANCE) +
        hooks->mapped_count * ((uint64_t)AREA_SIZE << 12);

    const uint64_t arguments[CALL_ARGUMENTS] = {
        allocator->area, AREA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, UINT64_MAX};
    register_set(&registers, calls->number, SYS_mmap);
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        register_set(&registers, calls->arguments[i], arguments[i]);
    TRY(write_memory(hooks, registers.value[process->arch->pc], calls->code, calls->code_size));
    TRY(rpc_set_registers(process->session->rpc, process->handle, tid, process->arch, &registers));
    return process_resume(process, &(struct thread_action){.tid = tid, .steps = 1}, 1,
                          RESUME_ONLY_NAMED);
}

static struct error *finish_mapping(struct heap_hooks *hooks, const struct stop_event *stop)
{
    const struct process *process = hooks->subject->process;
    struct allocator *allocator = &hooks->allocators[hooks->mapped_count];
    bool is_hooked = false;

    TRY(write_memory(hooks, hooks->saved_registers.value[process->arch->pc], hooks->saved_code,
                     process->arch->calls->code_size));
    TRY(rpc_set_registers(process->session->rpc, process->handle, stop->tid, process->arch,
                          &hooks->saved_registers));
    if (stop->registers.value[process->arch->result] == allocator->area)
        TRY(hook_allocator(hooks, allocator, &is_hooked));
    if (is_hooked)
        hooks->mapped_count++;
    else
        memmove(allocator, allocator + 1,
                (--hooks->count - hooks->mapped_count) * sizeof *allocator);
    return NULL;
}

struct error *heap_hooks_install(struct heap_hooks *hooks, const struct stop_event *stop,
                                 bool *is_stepping)
{
    const struct process *process = hooks->subject->process;
    const struct memory code = address_space_code(process->space);

    if (TAKE_AS(hooks->is_mapping, true)) {
        TRY(finish_mapping(hooks, stop));
    } else {
        hooks->saved_registers = stop->registers;
        if (!memory_read(&code, stop->registers.value[process->arch->pc], hooks->saved_code,
                         process->arch->calls->code_size))
            hooks->count = 0;
    }
    *is_stepping = hooks->mapped_count < hooks->count;
    if (*is_stepping)
        return begin_mapping(hooks, stop->tid);
    address_space_reload(process->space);
    return NULL;
}

bool heap_hooks_are_installed(const struct heap_hooks *hooks)
{
    return hooks && hooks->mapped_count;
}

void heap_hooks_move(struct heap_hooks *hooks, struct subject *child)
{
    memcpy(child->hook_areas, hooks->subject->hook_areas, sizeof child->hook_areas);
    child->hook_area_count = hooks->subject->hook_area_count;
    hooks->subject = child;
}

size_t heap_hooks_block_breakpoints(const struct heap_hooks *hooks,
                                    uint64_t addresses[HOOK_AREAS_MAX])
{
    for (size_t i = 0; i < hooks->count; i++)
        addresses[i] = hooks->allocators[i].area + hooks->code->block;
    return hooks->count;
}

uint64_t heap_hooks_alarm_breakpoint(const struct heap_hooks *hooks)
{
    return hooks->allocators[0].area + hooks->code->alarm;
}

static struct hook_data read_data(const struct heap_hooks *hooks)
{
    struct hook_data data = {hooks->clock_base, .reach = 0};

    memory_read(&hooks->subject->process->memory, data_address(hooks->allocators), &data,
                sizeof data);
    return data;
}

uint64_t heap_hooks_clock(const struct heap_hooks *hooks)
{
    return hooks->clock_base - read_data(hooks).countdown;
}

uint64_t heap_hooks_recent_clock(const struct heap_hooks *hooks)
{
    return hooks->clock_base - read_data(hooks).recent[HOOK_RECENT_COUNT - 1];
}

struct error *heap_hooks_set_alarm(struct heap_hooks *hooks, uint64_t time)
{
    struct hook_data data = read_data(hooks);
    const int64_t base = (int64_t)MIN(time, (uint64_t)NO_ALARM) - 1;
    const int64_t shift = base - TAKE_AS(hooks->clock_base, base);

    data.countdown += shift;
    for (size_t i = 0; i < HOOK_RECENT_COUNT; i++)
        data.recent[i] += shift;
    return shift ? write_memory(hooks, data_address(hooks->allocators), &data, sizeof data) : NULL;
}

/* realloc(NULL, n) calls malloc, and delete may jump to free. Only the outer call counts. */
static bool is_passed_on(struct heap_hooks *hooks, const struct hooked_function *function,
                         const struct snapshot *snapshot, bool is_return)
{
    const bool is_by_jump = hooks->last_function && hooks->last_function != function &&
                            hooks->was_return == is_return &&
                            hooks->last_sp == snapshot_sp(snapshot, 0) &&
                            hooks->last_pc == snapshot_pc(snapshot, 0);
    const struct flow_graph *caller =
        flow_graph_around(hooks->subject->graphs, snapshot_pc(snapshot, 0) - 1);

    hooks->last_function = function;
    hooks->last_sp = snapshot_sp(snapshot, 0);
    hooks->last_pc = snapshot_pc(snapshot, 0);
    hooks->was_return = is_return;
    for (const struct allocator *each = hooks->allocators; each < hooks->allocators + hooks->count;
         each++)
        for (size_t i = 0; function >= each->functions &&
                           function < each->functions + FUNCTIONS_MAX && i < each->function_count;
             i++)
            if (caller && caller->entry == each->functions[i].entry)
                return true;
    return is_by_jump;
}

/* Whether one of the program's functions has jumped to the allocator, and is missing from the stack
 * because the debug info does not tell which of its jumps it took. */
static bool has_lost_caller(struct snapshot *snapshot, const struct hooked_function *function)
{
    struct tail_calls calls = {0};
    const struct source_frame *sources;
    struct cursor call;

    if (!cursor_at_frame(snapshot, 0, &call) || !call.node->insn.direct ||
        cursor_callee(snapshot, &call).kind != CALL_OTHER)
        return false;

    const uint64_t callee = flow_graphs_target(snapshot->subject->graphs, call.node);
    const size_t count = lines_at(snapshot->space, callee, &sources);
    if (!sources[count - 1].line || frame_is_standard_library(&sources[count - 1]))
        return false;
    tail_calls_between(snapshot->space, snapshot_pc(snapshot, 0), function->entry, &calls);
    return !calls.count;
}

/* The program's own allocator is left out, so that the first frame of the user's is its caller. */
static struct stack *stack_of_call(const struct snapshot *snapshot,
                                   const struct hooked_function *function)
{
    struct tail_calls calls = {0};
    struct stack_frame inner = {function->entry, false};

    if (function->is_programs_own)
        tail_calls_between(snapshot->space, snapshot_pc(snapshot, 0), function->entry, &calls);
    if (calls.count)
        inner = calls.frames[calls.count - 1];
    return snapshot_stack(snapshot, &inner, !function->is_programs_own || calls.count, 0);
}

bool heap_hooks_read_event(struct heap_hooks *hooks, const struct registers *registers,
                           struct heap_event *event)
{
    AUTO(snapshot_free) struct snapshot *snapshot = snapshot_new(hooks->subject, registers);
    struct hooked_call call;
    size_t index = 0;

    if (!hooks->code->read_call(registers, &snapshot->memory, &call))
        return false;
    while (index < hooks->count && call.hook - hooks->allocators[index].area >= CODE_SIZE)
        index++;
    if (index == hooks->count)
        return false;

    const struct allocator *allocator = &hooks->allocators[index];
    const struct hooked_function *function =
        &allocator->functions[(call.hook - hook_address(allocator, 0)) / HOOK_CODE_MAX];
    const bool is_realloc = function->role.allocates && function->role.freed != NONE;
    if (is_passed_on(hooks, function, snapshot, call.is_return))
        return false;
    *event =
        (struct heap_event){.is_free = !call.is_return,
                            .is_by_realloc = is_realloc,
                            .allocator = index,
                            .address = hooks->address - call.offset,
                            .size = function->role.size == NONE ? 0 : call.size,
                            .moved_from = is_realloc && call.is_return ? call.first_argument : 0,
                            .stack = stack_of_call(snapshot, function)};
    if (has_lost_caller(snapshot, function))
        evidence_doubt_line(hooks->subject->evidence, event->stack);
    return true;
}
