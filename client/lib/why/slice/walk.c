/* Finds reaching definitions by a backward data-flow analysis, one function at a time. The state at
 * each instruction is the registers on which all paths from there to the starting point agree. */
#include "client/lib/why/slice/walk.h"

#include "arch/insn_builder.h"

enum { CALL_DEPTH_MAX = 12, STEPS_PER_WALK = 20 };

struct search {
    struct snapshot *snapshot;
    struct location location;
    struct definitions *result;
    unsigned depth;
};

/* What is known before one instruction. */
struct state {
    struct registers registers;
    bool has_passed_call, has_passed_store;
    bool is_queued, is_definition;
};

const struct memory_operand *insn_load(const struct insn *insn)
{
    for (size_t i = 0; i < insn->operand_count; i++)
        if (insn->operands[i].reads)
            return &insn->operands[i];
    return NULL;
}

const struct memory_operand *insn_store(const struct insn *insn)
{
    for (size_t i = 0; i < insn->operand_count; i++)
        if (insn->operands[i].writes)
            return &insn->operands[i];
    return NULL;
}

const struct register_sum *insn_sum_for(const struct insn *insn, int destination)
{
    for (size_t i = 0; i < insn->sum_count; i++)
        if (insn->sums[i].destination == destination)
            return &insn->sums[i];
    return NULL;
}

static bool is_call(const struct flow_node *node)
{
    return node->insn.flow == FLOW_CALL;
}

/* Go's functions save no registers, and return results in most of them. */
static uint64_t preserved_registers(const struct snapshot *snapshot)
{
    const struct arch *arch = snapshot->arch;
    uint64_t mask =
        REGISTER_BIT(arch->sp) | register_mask(arch->fp) | register_mask(arch->thread_pointer);

    for (int i = 0; !snapshot->subject->is_go && i < arch->register_count; i++)
        if (arch->registers[i].preserved)
            mask |= REGISTER_BIT(i);
    return mask;
}

static void undo_arithmetic(const struct insn *insn, const struct registers *after,
                            struct registers *before)
{
    const struct register_operation *operation = &insn->operation;

    for (size_t i = 0; i < insn->sum_count; i++) {
        const struct register_sum *sum = &insn->sums[i];
        const bool has_index = sum->index != REGISTER_NONE;

        if (sum->base < 0 || sum->narrow || register_known(before, sum->base) ||
            !register_known(after, sum->destination) ||
            (has_index && (!register_known(before, sum->index) || sum->index_form != INDEX_WHOLE)))
            continue;
        register_set(before, sum->base,
                     after->value[sum->destination] - sum->displacement -
                         (has_index ? before->value[sum->index] * sum->scale : 0));
    }
    if (operation->kind == OPERATION_SUBTRACT && operation->inputs[0] >= 0 &&
        register_known(after, operation->destination) &&
        register_known(before, operation->inputs[1]))
        register_set(before, operation->inputs[0],
                     after->value[operation->destination] + before->value[operation->inputs[1]]);
}

/* The frame's address is the same throughout a function, and the unwind table ties it to the stack
 * pointer or the frame pointer at each instruction. */
static void recover_frame_base(const struct snapshot *snapshot, uint64_t pc, uint64_t cfa,
                               struct registers *registers)
{
    const struct arch *arch = snapshot->arch;
    int64_t offset;
    int base;

    if (cfa && unwind_cfa_rule(snapshot->space, pc, false, &base, &offset) && base >= 0 &&
        (base == arch->sp || base == arch->fp))
        register_set(registers, base, cfa - offset);
}

static struct registers undo(const struct snapshot *snapshot, const struct insn *insn, uint64_t cfa,
                             const struct registers *after)
{
    const struct arch *arch = snapshot->arch;
    struct registers before = *after;

    if (insn->flow == FLOW_CALL) {
        before.known &= preserved_registers(snapshot);
        return before;
    }
    before.known &= ~insn->writes;
    undo_arithmetic(insn, after, &before);
    if (insn->writes & ~before.known & (REGISTER_BIT(arch->sp) | register_mask(arch->fp)))
        recover_frame_base(snapshot, insn->address, cfa, &before);
    return before;
}

bool cursor_names_slot(const struct snapshot *snapshot, const struct cursor *cursor,
                       const struct memory_operand *operand)
{
    const struct arch *arch = snapshot->arch;
    int64_t offset;
    int base;

    if (operand->index != REGISTER_NONE || operand->segment != REGISTER_NONE)
        return false;
    if (operand->base == arch->sp)
        return true;
    return operand->base == arch->fp &&
           unwind_cfa_rule(snapshot->space, cursor->node->insn.address, false, &base, &offset) &&
           base == arch->fp;
}

static struct cursor cursor_in(const struct snapshot *snapshot, size_t frame, uint64_t address)
{
    const struct live_frame *live = &snapshot->frames[frame];
    const struct flow_graph *graph = flow_graph_around(snapshot->subject->graphs, address);

    return (struct cursor){graph, flow_graph_node(graph, address), live->registers, live->cfa,
                           frame, .has_passed_call = frame > 0};
}

bool cursor_at_frame(struct snapshot *snapshot, size_t frame, struct cursor *cursor)
{
    if (frame >= snapshot->frame_count)
        return false;

    const bool is_at_call = snapshot->frames[frame].is_return_address;
    *cursor = cursor_in(snapshot, frame, snapshot_pc(snapshot, frame) - is_at_call);
    if (is_at_call)
        cursor->registers.known &= preserved_registers(snapshot);
    return cursor->node;
}

bool cursor_at_instruction(struct snapshot *snapshot, uint64_t pc, struct cursor *cursor)
{
    *cursor = cursor_in(snapshot, 0, pc);
    if (cursor->node && snapshot_pc(snapshot, 0) != pc)
        cursor->registers = undo(snapshot, &cursor->node->insn, cursor->cfa, &cursor->registers);
    return cursor->node;
}

struct library_call cursor_callee(const struct snapshot *snapshot, const struct cursor *cursor)
{
    return library_call_find(snapshot->subject->evidence,
                             flow_graphs_callee_name(snapshot->subject->graphs, cursor->node));
}

struct stack *cursor_stack(const struct snapshot *snapshot, const struct cursor *cursor)
{
    struct stack_frame inner[2 * CALL_DEPTH_MAX];
    const size_t next = cursor->frame + 1;
    size_t count = 0;

    for (; cursor && count < COUNT_OF(inner); cursor = cursor->caller) {
        const struct insn *insn = &cursor->node->insn;

        /* snapshot_stack finds the tail calls between two frames by itself. */
        if (insn->flow == FLOW_CALL)
            inner[count++] = (struct stack_frame){insn->address + insn->length, true};
        else if (!count)
            inner[count++] = (struct stack_frame){insn->address, false};
    }
    return snapshot_stack(snapshot, inner, count, next);
}

uint64_t cursor_return_address(const struct cursor *cursor)
{
    uint64_t address = 0;

    if (cursor->has_other_callers)
        return 0;
    while ((cursor = cursor->caller))
        if (is_call(cursor->node))
            address = cursor->node->insn.address + cursor->node->insn.length;
    return address;
}

/* Where the call or tail call at the cursor goes. It is 0 for one that cannot have been made. */
static struct estimate find_target(struct snapshot *snapshot, const struct cursor *call)
{
    const struct insn *insn = &call->node->insn;
    const size_t word_size = snapshot->arch->word_size;
    struct estimate target = {0};

    if (insn->direct)
        return (struct estimate){
            .is_known = true, .value = flow_graphs_target(snapshot->subject->graphs, call->node)};
    if (insn->target_register != REGISTER_NONE) {
        target = evaluate_location(snapshot, call,
                                   location_of_register(insn->target_register, word_size));
    } else if (insn_load(insn)) {
        target = evaluate_address(snapshot, call, insn_load(insn));
        target.is_known =
            target.is_known && snapshot_load(snapshot, target.value, word_size, &target.value);
    }
    if (target.is_known)
        target.value = flow_graphs_resolve(snapshot->subject->graphs, target.value);
    return target;
}

/* The cursor at an instruction of the function that `call` has entered, with only the registers
 * that do not depend on the path. */
static struct cursor enter_callee(struct snapshot *snapshot, const struct cursor *call,
                                  const struct flow_graph *graph, const struct flow_node *node)
{
    const struct arch *arch = snapshot->arch;
    struct cursor inside = *call;

    inside.graph = graph;
    inside.node = node;
    inside.caller = pool_keep(snapshot->pool, xmemdup(call, sizeof *call));
    inside.has_passed_call = true;
    inside.registers.known &= ~REGISTER_BIT(arch->sp);
    if (is_call(call->node))
        inside.cfa =
            register_known(&call->registers, arch->sp) ? call->registers.value[arch->sp] : 0;
    recover_frame_base(snapshot, node->insn.address, inside.cfa, &inside.registers);
    return inside;
}

static bool is_in_same_module(struct address_space *space, uint64_t a, uint64_t b)
{
    struct loaded_module first, second;

    return address_space_module_at(space, a, &first) &&
           address_space_module_at(space, b, &second) && first.module == second.module;
}

/* If the function that `call` entered has jumped on to the one that holds `pc`, moves the cursor to
 * that jump. Returns false if it cannot tell how the thread got there. */
static bool follow_tail_calls(struct snapshot *snapshot, struct cursor *call, uint64_t pc,
                              unsigned depth)
{
    struct flow_graphs *graphs = snapshot->subject->graphs;
    const struct estimate target = find_target(snapshot, call);
    const struct flow_graph *graph = target.is_known ? flow_graph_from(graphs, target.value) : NULL;
    struct cursor found = {0};
    size_t count = 0;

    /* A library's function may be reached through its variants, which jump or fall into it. */
    if (target.is_known && !target.value)
        return false;
    if (!graph || flow_graph_node(graph, pc) ||
        (cursor_callee(snapshot, call).kind != CALL_OTHER &&
         is_in_same_module(snapshot->space, graph->entry, pc)))
        return true;
    for (const struct flow_node *node = graph->nodes; depth && node < graph->nodes + graph->count;
         node++) {
        if (!node->is_tail_call)
            continue;
        struct cursor jump = enter_callee(snapshot, call, graph, node);
        if (follow_tail_calls(snapshot, &jump, pc, depth - 1)) {
            found = jump;
            count++;
        }
    }
    if (count == 1)
        *call = found;
    /* The pointer of an indirect call may have changed since. */
    return count == 1 || (!count && target.used_memory && is_call(call->node));
}

bool cursor_at_call_of(struct snapshot *snapshot, size_t frame, struct cursor *cursor)
{
    const uint64_t pc = snapshot_pc(snapshot, frame) - snapshot->frames[frame].is_return_address;

    return cursor_at_frame(snapshot, frame + 1, cursor) && is_call(cursor->node) &&
           follow_tail_calls(snapshot, cursor, pc, 2);
}

static void add_definition(const struct search *search, const struct cursor *cursor)
{
    struct definitions *result = search->result;

    for (size_t i = 0; i < result->count; i++)
        if (result->at[i].node == cursor->node && result->at[i].cfa == cursor->cfa) {
            struct registers *known = &result->at[i].registers;

            for (int r = 0; r < ARCH_MAX_REGISTERS; r++)
                if (!register_known(&cursor->registers, r) ||
                    cursor->registers.value[r] != known->value[r])
                    known->known &= ~REGISTER_BIT(r);
            if (cursor_return_address(&result->at[i]) != cursor_return_address(cursor))
                result->at[i].has_other_callers = true;
            return;
        }
    if (result->count == DEFINITIONS_MAX)
        result->is_partial = true;
    else
        result->at[result->count++] = *cursor;
}

static bool survives_calls(const struct search *search)
{
    const struct location *location = &search->location;

    return location->kind == LOCATION_MEMORY || location->kind == LOCATION_CONTROL ||
           (location->kind == LOCATION_REGISTER &&
            (preserved_registers(search->snapshot) & REGISTER_BIT(location->number)));
}

/* Also notes a store whose address is unknown. */
static bool defines(const struct search *search, const struct flow_node *node, struct state *before)
{
    const struct location *location = &search->location;
    const struct memory_operand *store = is_call(node) ? NULL : insn_store(&node->insn);
    uint64_t address = 0;
    const bool has_address = store && !node->insn.repeats &&
                             insn_operand_address(search->snapshot->arch, &node->insn, store,
                                                  &before->registers, REGISTERS_BEFORE, &address);

    before->has_passed_store |= store && !has_address;
    before->has_passed_call |= is_call(node) || node->insn.flow == FLOW_SYSCALL;
    if (is_call(node))
        return !survives_calls(search);
    switch (location->kind) {
    case LOCATION_REGISTER:
        return node->insn.writes & REGISTER_BIT(location->number);
    case LOCATION_VECTOR:
        return node->effects.vectors_written >> location->number & 1;
    case LOCATION_FLAGS:
        return node->effects.sets_flags;
    case LOCATION_CONTROL:
        return node->insn.flow == FLOW_BRANCH;
    default:
        return has_address &&
               ranges_overlap(address, store->size, location->address, location->size);
    }
}

/* Code that follows a call of abort or exit is reached by jumps only. */
static bool may_have_returned(const struct search *search, const struct flow_node *call)
{
    struct flow_graphs *graphs = search->snapshot->subject->graphs;

    if (!is_call(call) || !call->insn.direct)
        return true;

    const uint64_t target = flow_graphs_target(graphs, call);
    const struct flow_graph *callee = target ? flow_graph_from(graphs, target) : NULL;
    return target && (!callee || callee->may_return);
}

/* Returns whether `into` has changed. */
static bool merge(struct state *into, const struct state *other)
{
    uint64_t known = into->registers.known & other->registers.known;
    const bool gains_hazard = other->has_passed_call > into->has_passed_call ||
                              other->has_passed_store > into->has_passed_store;

    for (uint64_t left = known; left; left &= left - 1) {
        const int index = __builtin_ctzll(left);

        if (into->registers.value[index] != other->registers.value[index])
            known &= ~REGISTER_BIT(index);
    }
    into->has_passed_call |= other->has_passed_call;
    into->has_passed_store |= other->has_passed_store;
    return TAKE_AS(into->registers.known, known) != known || gains_hazard;
}

/* The analysis of one function. */
struct pass {
    const struct search *search;
    const struct cursor *from;
    struct state **states; /* for each node; NULL until it is reached */
    UT_array *queue;       /* of const struct flow_node * */
    struct state entry;
    bool reaches_entry;
};

static void visit_predecessors(struct pass *pass, const struct flow_node *node, struct state after)
{
    struct snapshot *snapshot = pass->search->snapshot;

    if (node->insn.address == pass->from->graph->entry) {
        if (TAKE_AS(pass->reaches_entry, true))
            merge(&pass->entry, &after);
        else
            pass->entry = after;
    }
    for (size_t i = 0; i < node->predecessor_count; i++) {
        const struct flow_node *earlier = node->predecessors[i];
        struct state **known = &pass->states[earlier - pass->from->graph->nodes];
        struct state before = after;

        if (!*known && !may_have_returned(pass->search, earlier))
            continue;
        snapshot->steps_left--;
        before.registers = undo(snapshot, &earlier->insn, pass->from->cfa, &after.registers);
        before.is_definition = defines(pass->search, earlier, &before);
        before.is_queued = false;
        if (!*known)
            *known = xmemdup(&before, sizeof before);
        else if (!merge(*known, &before))
            continue;
        if (!(*known)->is_definition && !TAKE_AS((*known)->is_queued, true))
            array_push(pass->queue, &earlier);
    }
}

static struct cursor cursor_with(const struct cursor *from, const struct flow_node *node,
                                 const struct state *state)
{
    struct cursor cursor = *from;

    cursor.node = node;
    cursor.registers = state->registers;
    cursor.has_passed_call |= state->has_passed_call;
    cursor.has_passed_store |= state->has_passed_store;
    return cursor;
}

static void take_definition(const struct search *search, const struct cursor *cursor);

/* Adds the definitions within the cursor's function. Returns whether a path leads to its entry
 * without one, and then sets `*entry`. */
static bool search_function(const struct search *search, const struct cursor *from,
                            struct cursor *entry)
{
    const struct flow_graph *graph = from->graph;
    AUTO_FREE struct state **states = xcalloc(graph->count, sizeof(struct state *));
    AUTO(array_free) UT_array *queue = ARRAY_NEW(const struct flow_node *);
    struct pass pass = {search, from, states, .queue = queue};
    size_t done = 0;

    visit_predecessors(&pass, from->node, (struct state){.registers = from->registers});
    for (; done < utarray_len(queue) &&
           search->snapshot->steps_left > search->snapshot->steps_reserved;
         done++) {
        const struct flow_node *node = ARRAY_DATA(const struct flow_node *, queue)[done];
        struct state *state = states[node - graph->nodes];

        state->is_queued = false;
        visit_predecessors(&pass, node, *state);
    }
    search->result->is_partial |= done < utarray_len(queue);
    for (size_t i = 0; i < graph->count; i++) {
        AUTO_FREE struct state *state = states[i];

        if (state && state->is_definition) {
            const struct cursor cursor = cursor_with(from, &graph->nodes[i], state);

            search->result->may_be_overwritten |= state->has_passed_call || state->has_passed_store;
            take_definition(search, &cursor);
        }
    }
    if (pass.reaches_entry)
        *entry = cursor_with(from, flow_graph_node(graph, graph->entry), &pass.entry);
    return pass.reaches_entry;
}

/* Moves from a function's entry to the call that led there. */
static bool leave_function(struct snapshot *snapshot, const struct cursor *entry,
                           struct cursor *call)
{
    const uint64_t own = preserved_registers(snapshot) | register_mask(snapshot->arch->link);

    if (entry->caller)
        *call = *entry->caller;
    else if (!cursor_at_call_of(snapshot, entry->frame, call) ||
             call_is_allocator(cursor_callee(snapshot, call).kind))
        return false;
    for (uint64_t left = entry->registers.known & ~own; left; left &= left - 1)
        register_set(&call->registers, __builtin_ctzll(left),
                     entry->registers.value[__builtin_ctzll(left)]);
    call->has_passed_call = entry->has_passed_call;
    call->has_passed_store = entry->has_passed_store;
    return true;
}

static void search_from(const struct search *outer, const struct cursor *from)
{
    struct search search = *outer;
    struct cursor entry, call;

    if (++search.depth > 2 * CALL_DEPTH_MAX) {
        search.result->is_partial = true;
        return;
    }
    if (!search_function(&search, from, &entry))
        return;
    /* Only an argument on the stack was stored by the caller. */
    if ((search.location.kind != LOCATION_MEMORY || search.location.address >= entry.cfa) &&
        leave_function(search.snapshot, &entry, &call))
        search_from(&search, &call);
    else
        search.result->is_partial = true;
}

static bool is_in_c_library(struct address_space *space, uint64_t pc)
{
    struct loaded_module loaded;

    return address_space_module_at(space, pc, &loaded) &&
           module_is_called(loaded.module, "libc.so.6");
}

static bool is_on_way_to(const struct cursor *cursor, const struct flow_graph *graph)
{
    size_t depth = 0;

    for (; cursor->caller; cursor = cursor->caller)
        if (cursor->graph == graph || ++depth == CALL_DEPTH_MAX)
            return true;
    return false;
}

/* Looks for the definitions in the function that a call has entered, from each of its exits. What
 * the C library or an allocator returns counts as made by the call. */
static void search_callee(const struct search *search, const struct cursor *call)
{
    struct snapshot *snapshot = search->snapshot;
    const struct location *location = &search->location;
    const struct estimate target = find_target(snapshot, call);
    const bool is_opaque = !target.is_known || cursor_callee(snapshot, call).kind != CALL_OTHER ||
                           (is_in_c_library(snapshot->space, target.value) &&
                            !is_in_c_library(snapshot->space, call->node->insn.address));
    const struct flow_graph *graph =
        is_opaque ? NULL : flow_graph_from(snapshot->subject->graphs, target.value);

    if (location->kind == LOCATION_FLAGS || (target.is_known && !target.value))
        return;
    if (!graph) {
        add_definition(search, call);
        return;
    }
    /* A recursive call returns what some other exit of the same function returns. */
    if (is_on_way_to(call, graph))
        return;
    for (const struct flow_node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->insn.flow != FLOW_RETURN && !node->is_tail_call)
            continue;

        const struct cursor exit = enter_callee(snapshot, call, graph, node);
        if (node->is_tail_call)
            search_callee(search, &exit);
        else
            search_from(search, &exit);
    }
}

static void take_definition(const struct search *search, const struct cursor *cursor)
{
    if (is_call(cursor->node))
        search_callee(search, cursor);
    else
        add_definition(search, cursor);
}

const struct definitions *walk_to_definitions(struct snapshot *snapshot, const struct cursor *from,
                                              struct location location)
{
    struct definitions *result = pool_keep(snapshot->pool, NEW(struct definitions));

    if (snapshot->steps_left > snapshot->steps_reserved)
        search_from(&(struct search){snapshot, location, .result = result}, from);
    else
        result->is_partial = true;
    snapshot->steps_left -= STEPS_PER_WALK;
    return result;
}

struct registers walk_to_entry(struct snapshot *snapshot, const struct cursor *from)
{
    /* No instruction defines an empty range of memory, so this search runs to the entry. */
    const struct search search = {
        snapshot, {.kind = LOCATION_MEMORY}, .result = &(struct definitions){0}};
    struct cursor entry;

    return search_function(&search, from, &entry) && !search.result->is_partial
               ? entry.registers
               : (struct registers){0};
}
