/* Tells the kinds of failure apart, and starts the slice at the right place for each. */
#include "client/lib/why/slice/failure.h"

#include <signal.h>

#include "arch/insn_builder.h"
#include "client/lib/why/slice/call_site.h"
#include "client/lib/why/slice/glibc_heap.h"
#include "client/lib/why/slice/slice.h"
#include "debuginfo/expr/expr.h"
#include "debuginfo/types/type.h"

enum {
    PAGE_SIZE_MIN = 4096,
    OVERRUN_STRIDE_MAX = 512,
    DEAD_FRAMES_BYTES = 4096,
    FREED_DISTANCE_MAX = 1 << 28,
    LOWEST_HEAP_ADDRESS = 4 << 20,
    FRAMES_COMPARED = 12,
};

static struct failure *failure_new(const struct snapshot *snapshot)
{
    return POOL_NEW(snapshot->subject->evidence->pool, struct failure, FAILURE_UNKNOWN,
                    .stack = snapshot_stack(snapshot, NULL, 0, 0), .sp = snapshot_sp(snapshot, 0));
}

static void set_kind(struct failure *failure, enum failure_kind kind, const char *subject)
{
    failure->kind = kind;
    failure->subject = subject;
}

static void follow_test(struct snapshot *snapshot, const struct cursor *cursor, struct leads *leads)
{
    slice_location(snapshot, cursor, (struct location){.kind = LOCATION_CONTROL},
                   (struct trace){.goal = GOAL_FAILED_TEST}, leads);
}

static struct lead *frame_link(struct snapshot *snapshot, uint64_t address)
{
    struct lead *lead =
        lead_for_word(snapshot, address, snapshot->arch->word_size, GOAL_BAD_POINTER);

    lead->role = ROLE_FRAME_LINK;
    lead->name = NULL;
    lead->type = NULL;
    return lead;
}

/* Finds a value in the frames that have just returned, or gives NULL. */
static const struct lead *find_restored(struct snapshot *snapshot, uint64_t value)
{
    const size_t size = snapshot->arch->word_size;
    uint64_t saved;

    for (uint64_t below = size; below < DEAD_FRAMES_BYTES; below += size)
        if (snapshot_load(snapshot, snapshot_sp(snapshot, 0) - below, size, &saved) &&
            saved == value)
            return frame_link(snapshot, snapshot_sp(snapshot, 0) - below);
    return NULL;
}

/* A canary is random, so only the bytes that were written over it are the same in every run. This
 * takes the first of them. `original` may be NULL. */
static const struct lead *changed_part(struct snapshot *snapshot, const struct lead *canary,
                                       const struct lead *original)
{
    struct lead *lead = frame_link(snapshot, canary->word.address);
    const uint64_t changed = original ? lead->word.value ^ original->word.value : 0;
    const unsigned first = changed ? __builtin_ctzll(changed) / 8 : 0;

    if (changed && !snapshot->arch->big_endian)
        lead->word = (struct word){lead->word.address + first, 1,
                                   low_bytes(lead->word.value >> 8 * first, 1)};
    return lead;
}

/* The function's last test before the report has compared the canary, which is in its frame, with
 * the original, which is not. */
static void explain_canary(struct snapshot *snapshot, const struct call_site *call,
                           struct failure *failure)
{
    const struct definitions *branches =
        walk_to_definitions(snapshot, &call->cursor, (struct location){.kind = LOCATION_CONTROL});

    set_kind(failure, FAILURE_BAD_VALUE, "the stack canary");
    for (size_t i = 0; i < branches->count && !failure->leads.count; i++) {
        struct leads tested = {0};

        slice_definition(snapshot, &branches->at[i], (struct location){.kind = LOCATION_CONTROL},
                         (struct trace){.goal = GOAL_BAD_NUMBER}, &tested);
        const struct lead *canary = NULL, *original = NULL;
        for (size_t j = 0; j < tested.count; j++)
            if (tested.items[j]->kind == LEAD_WORD)
                *(tested.items[j]->is_local ? &canary : &original) = tested.items[j];
        if (canary)
            leads_add(&failure->leads, changed_part(snapshot, canary, original));
    }
}

static void explain_freed_pointer(struct snapshot *snapshot, const struct call_site *call,
                                  struct failure *failure)
{
    const struct estimate pointer = call_site_argument(snapshot, call, 0);
    const struct location argument = location_of_argument(snapshot->arch, 0);
    const struct trace trace = {GOAL_BAD_POINTER, pointer.is_known, .value = pointer.value};

    if (!pointer.is_known) {
        leads_add(&failure->freed,
                  lead_for_site(snapshot, &call->cursor, SITE_USE, argument, trace));
        return;
    }
    slice_location(snapshot, &call->cursor, argument, trace, &failure->freed);
    failure->freed_pointer = pointer.value;
    failure->is_freed_pointer_mapped = snapshot_is_mapped(snapshot, pointer.value);
    if (pointer.value)
        glibc_heap_add_headers(snapshot, pointer.value, &failure->leads);
}

/* malloc reports through functions that never return. Its check is the last branch before them. */
static void follow_failed_check(struct snapshot *snapshot, const struct call_site *call,
                                struct leads *leads)
{
    struct cursor cursor;

    for (size_t frame = call->frame; frame > 0; frame--)
        if (cursor_at_frame(snapshot, frame, &cursor) && cursor.node->insn.direct) {
            const struct flow_graph *callee =
                flow_graph_from(snapshot->subject->graphs, cursor.node->insn.target);

            if (callee && !callee->may_return) {
                follow_test(snapshot, &cursor, leads);
                return;
            }
        }
}

static bool is_stack_overflow(const struct snapshot *snapshot, const struct crash *crash)
{
    const uint64_t sp = snapshot_sp(snapshot, 0);
    const uint64_t top = MAX(snapshot->frames[0].cfa, sp + PAGE_SIZE_MIN);

    /* A stack pointer that was restored from a damaged frame has no caller to unwind to. */
    return crash->signal == SIGSEGV && crash->has_address && crash->address >= sp - PAGE_SIZE_MIN &&
           crash->address < top && sp > PAGE_SIZE_MIN && snapshot->frame_count > 1 &&
           !snapshot_is_mapped(snapshot, sp - 2 * PAGE_SIZE_MIN) &&
           crash->access != ACCESS_EXECUTE &&
           crash->address < snapshot_sp(snapshot, 1) + PAGE_SIZE_MIN;
}

/* Whether an access is the first beyond some memory, as when a loop has run off its end. */
static bool is_just_past_memory(const struct snapshot *snapshot, uint64_t address)
{
    const uint64_t page = address - address % PAGE_SIZE_MIN;

    return address - page < OVERRUN_STRIDE_MAX && page && snapshot_is_mapped(snapshot, page - 1) &&
           !snapshot_is_mapped(snapshot, page);
}

struct nearness {
    uint64_t address;
    bool is_near;
};

static void note_nearness(const struct mapping *mapping, void *context)
{
    struct nearness *nearness = context;

    nearness->is_near |= nearness->address - (mapping->start - FREED_DISTANCE_MAX) <
                         mapping->end - mapping->start + 2 * (uint64_t)FREED_DISTANCE_MAX;
}

static bool is_near_mapping(const struct snapshot *snapshot, uint64_t address)
{
    struct nearness nearness = {.address = address};

    proc_mappings(snapshot->subject->process->dir, note_nearness, &nearness);
    return nearness.is_near && address > LOWEST_HEAP_ADDRESS;
}

static void follow_target(struct snapshot *snapshot, const struct cursor *jump, struct trace trace,
                          struct leads *leads)
{
    const struct insn *insn = &jump->node->insn;

    if (insn->target_register != REGISTER_NONE)
        slice_location(snapshot, jump,
                       location_of_register(insn->target_register, snapshot->arch->word_size),
                       trace, leads);
    else if (insn_load(insn))
        slice_load(snapshot, jump, trace, leads);
}

static bool jumps_to(const struct snapshot *snapshot, const struct flow_node *node,
                     const struct registers *registers, uint64_t target)
{
    uint64_t destination;

    return node && !node->insn.direct &&
           (node->insn.flow == FLOW_CALL || node->insn.flow == FLOW_JUMP) &&
           insn_destination(snapshot->arch, &node->insn, registers, &snapshot->memory,
                            &destination) &&
           destination == target;
}

/* Takes the thread back to the call or tail call that has brought it to a bad pc. */
static bool undo_jump(const struct snapshot *snapshot, struct registers *registers)
{
    const struct arch *arch = snapshot->arch;
    struct flow_graphs *graphs = snapshot->subject->graphs;
    const uint64_t target = snapshot_pc(snapshot, 0);
    const struct registers at_target = snapshot->frames[0].registers;
    uint64_t return_address = arch->link == REGISTER_NONE ? 0 : at_target.value[arch->link];

    *registers = at_target;
    if (arch->link == REGISTER_NONE) {
        snapshot_load(snapshot, at_target.value[arch->sp], arch->word_size, &return_address);
        registers->value[arch->sp] += arch->word_size;
    }

    const struct flow_node *call =
        flow_graph_node(flow_graph_around(graphs, return_address - 1), return_address - 1);
    if (!call || call->insn.flow != FLOW_CALL)
        return false;
    registers->value[arch->pc] = call->insn.address;
    if (jumps_to(snapshot, call, registers, target))
        return true;

    const struct flow_graph *callee =
        call->insn.direct ? flow_graph_from(graphs, flow_graphs_resolve(graphs, call->insn.target))
                          : NULL;
    *registers = at_target;
    for (size_t i = 0; callee && i < callee->count; i++)
        if (jumps_to(snapshot, &callee->nodes[i], registers, target)) {
            registers->value[arch->pc] = callee->nodes[i].insn.address;
            return true;
        }
    return false;
}

static void explain_bad_pc(struct snapshot *snapshot, struct failure *failure)
{
    const uint64_t target = snapshot_pc(snapshot, 0);
    struct registers registers;
    struct cursor jump;

    if (undo_jump(snapshot, &registers)) {
        AUTO(snapshot_free) struct snapshot *before = snapshot_new(snapshot->subject, &registers);

        set_kind(failure, FAILURE_BAD_VALUE, "the bad function pointer");
        failure->stack = snapshot_stack(before, NULL, 0, 0);
        if (cursor_at_frame(before, 0, &jump))
            follow_target(before, &jump, (struct trace){GOAL_BAD_POINTER, true, .value = target},
                          &failure->leads);
        return;
    }

    const struct arch *arch = snapshot->arch;
    const struct lead *slot = find_restored(
        snapshot,
        arch->link == REGISTER_NONE ? target : snapshot->frames[0].registers.value[arch->link]);
    if (slot) {
        set_kind(failure, FAILURE_BAD_VALUE, "the return address");
        leads_add(&failure->leads, slot);
    }
}

/* The operand whose address the thread could not access, or NULL. */
static const struct memory_operand *find_faulting_operand(struct snapshot *snapshot,
                                                          const struct cursor *cursor,
                                                          const struct crash *crash)
{
    const struct insn *insn = &cursor->node->insn;

    for (const struct memory_operand *operand = insn->operands;
         operand < insn->operands + insn->operand_count; operand++) {
        const struct estimate address = evaluate_address(snapshot, cursor, operand);

        if (address.is_known &&
            (!snapshot_is_mapped(snapshot, address.value) ||
             (crash->has_address && crash->address - address.value < operand->size &&
              insn->flow == FLOW_NEXT)))
            return operand;
    }
    return insn->flow == FLOW_NEXT && insn->operand_count ? insn->operands : NULL;
}

static void explain_bad_access(struct snapshot *snapshot, const struct cursor *cursor,
                               const struct crash *crash, struct failure *failure)
{
    const struct insn *insn = &cursor->node->insn;
    const struct memory_operand *operand = find_faulting_operand(snapshot, cursor, crash);

    if (!operand && insn->flow == FLOW_RETURN) {
        set_kind(failure, FAILURE_BAD_VALUE, "the return address");
        leads_add(&failure->leads, frame_link(snapshot, snapshot_sp(snapshot, 0)));
    } else if (!operand) {
        set_kind(failure, FAILURE_BAD_VALUE, "the bad function pointer");
        follow_target(snapshot, cursor, (struct trace){.goal = GOAL_BAD_POINTER}, &failure->leads);
    } else if (operand->base == REGISTER_NONE && operand->index == REGISTER_NONE) {
        /* gcc emits this code for the use of a pointer that it has just found to be null. */
        set_kind(failure, FAILURE_BAD_VALUE, "the null pointer");
        follow_test(snapshot, cursor, &failure->leads);
    } else {
        set_kind(failure, FAILURE_BAD_VALUE, "the bad pointer");
        failure->fault_address = evaluate_address(snapshot, cursor, operand).value;
        failure->is_write = operand->writes;
        slice_address(snapshot, cursor, operand, GOAL_BAD_POINTER, &failure->leads);
        if (register_known(&cursor->registers, operand->base) &&
            cursor->registers.value[operand->base])
            failure->saved_register =
                find_restored(snapshot, cursor->registers.value[operand->base]);
        failure->may_be_freed = is_near_mapping(snapshot, failure->fault_address);
        if (crash->has_address && is_just_past_memory(snapshot, crash->address)) {
            failure->kind = FAILURE_OVERRUN;
            failure->leads = (struct leads){0};
            follow_test(snapshot, cursor, &failure->leads);
        }
    }
}

/* The divisor is the one input that a division does not overwrite. */
static void explain_division(struct snapshot *snapshot, const struct cursor *cursor,
                             struct failure *failure)
{
    const struct insn *insn = &cursor->node->insn;
    const uint64_t divisor = insn->reads & ~insn->writes;
    const struct trace trace = {.goal = GOAL_BAD_NUMBER};

    set_kind(failure, FAILURE_BAD_VALUE, "the divisor");
    if (insn_load(insn))
        slice_load(snapshot, cursor, trace, &failure->leads);
    else if (divisor)
        slice_location(snapshot, cursor,
                       location_of_register(__builtin_ctzll(divisor), cursor->node->effects.width),
                       trace, &failure->leads);
}

static void explain_fault(struct snapshot *snapshot, const struct crash *crash,
                          struct failure *failure)
{
    struct cursor cursor;

    if (is_stack_overflow(snapshot, crash))
        failure->kind = FAILURE_STACK_OVERFLOW;
    else if (!cursor_at_frame(snapshot, 0, &cursor))
        explain_bad_pc(snapshot, failure);
    else if (crash->signal == SIGFPE)
        explain_division(snapshot, &cursor, failure);
    else if (crash->signal == SIGSEGV || crash->signal == SIGBUS)
        explain_bad_access(snapshot, &cursor, crash, failure);
    else if (cursor.node->insn.flow == FLOW_TRAP)
        failure->kind = FAILURE_ABORT;
}

static void explain_allocator(struct snapshot *snapshot, const struct call_site *call,
                              const struct crash *crash, struct failure *failure)
{
    struct leads tested = TAKE_AS(failure->leads, (struct leads){0});

    set_kind(failure, FAILURE_IN_ALLOCATOR, "the allocator's damaged word");
    glibc_heap_find_damage(snapshot, &failure->leads);
    if (call->callee.kind != CALL_ALLOCATE && !snapshot->subject->evidence->allocator_count)
        explain_freed_pointer(snapshot, call, failure);
    if (crash->signal == SIGABRT)
        follow_failed_check(snapshot, call, &tested);
    for (size_t i = 0; i < tested.count; i++)
        if (tested.items[i]->kind == LEAD_DOUBT ||
            (tested.items[i]->kind == LEAD_WORD && !tested.items[i]->is_local))
            leads_add(&failure->leads, tested.items[i]);
}

static void follow_length(struct snapshot *snapshot, const struct call_site *call,
                          struct failure *failure)
{
    failure->leads = (struct leads){0};
    if (call->callee.kind == CALL_COPY || call->callee.kind == CALL_FILL)
        slice_location(snapshot, &call->cursor, location_of_argument(snapshot->arch, 2),
                       (struct trace){.goal = GOAL_BAD_NUMBER}, &failure->leads);
}

struct failure *failure_of_crash(const struct subject *subject, const struct crash *crash)
{
    AUTO(snapshot_free) struct snapshot *snapshot = snapshot_new(subject, &crash->registers);
    struct failure *failure = failure_new(snapshot);
    struct call_site call = {0};

    call_site_find(snapshot, &call);
    if (crash->code > SI_USER)
        explain_fault(snapshot, crash, failure);
    else if (crash->signal == SIGABRT)
        failure->kind = FAILURE_ABORT;

    if (call_is_allocator(call.callee.kind) && failure->kind != FAILURE_STACK_OVERFLOW &&
        (failure->kind != FAILURE_ABORT || crash->has_message)) {
        explain_allocator(snapshot, &call, crash, failure);
    } else if (call.callee.kind == CALL_ASSERT && failure->kind == FAILURE_ABORT) {
        set_kind(failure, FAILURE_ASSERTION, "the value that failed the assertion");
        follow_test(snapshot, &call.cursor, &failure->leads);
    } else if (call.callee.kind == CALL_CANARY_FAILURE) {
        explain_canary(snapshot, &call, failure);
    } else if (crash->has_message && strstr(crash->reason, "buffer overflow detected")) {
        failure->kind = FAILURE_OVERRUN;
        failure->is_write = true;
    }
    if (failure->kind == FAILURE_OVERRUN)
        failure->subject = "the length";
    if (failure->kind == FAILURE_OVERRUN && call.callee.kind != CALL_OTHER)
        follow_length(snapshot, &call, failure);
    return failure;
}

struct error *failure_of_value(const struct subject *subject, const struct registers *registers,
                               unsigned inline_depth, const char *what, struct failure **result)
{
    AUTO(snapshot_free) struct snapshot *snapshot = snapshot_new(subject, registers);
    const struct scope scope = {snapshot->space, &snapshot->memory, registers,
                                .inline_depth = inline_depth};
    struct object object;

    TRY(expr_find_object(&scope, what, &object));
    if (object.is_thread_local)
        object.address += registers->value[snapshot->arch->thread_pointer];
    if (object.size > sizeof(uint64_t))
        return error_new(ERROR_INVALID, "%s has %llu bytes; name one member or element of it", what,
                         (unsigned long long)object.size);

    const bool is_pointer = object.type && object.type->kind == TYPE_POINTER;
    struct lead *lead = lead_for_word(snapshot, object.address, object.size,
                                      is_pointer ? GOAL_BAD_POINTER : GOAL_BAD_NUMBER);
    struct failure *failure = *result = failure_new(snapshot);
    lead->name = evidence_format(subject->evidence, "%s", what);
    lead->stack = failure->stack;
    if (object.pointer_count)
        lead->use.pointer =
            lead_for_word(snapshot, object.pointers[object.pointer_count - 1].address,
                          snapshot->arch->word_size, GOAL_BASE);
    set_kind(failure, FAILURE_BAD_VALUE, "the value");
    leads_add(&failure->leads, lead);
    return NULL;
}

bool failures_match(const struct failure *a, const struct failure *b)
{
    /* Inside an allocator, the frame of its hook may have moved the stack pointer. */
    if (a->kind != b->kind || (a->sp != b->sp && a->kind != FAILURE_IN_ALLOCATOR) ||
        a->freed_pointer != b->freed_pointer || a->leads.count != b->leads.count)
        return false;
    /* A frame outside all modules comes from a damaged stack, and may differ from run to run. */
    for (size_t i = 0; i < MIN(MIN(a->stack->count, b->stack->count), FRAMES_COMPARED); i++)
        if (a->stack->frames[i]->source.module &&
            a->stack->frames[i]->pc != b->stack->frames[i]->pc)
            return false;
    for (size_t i = 0; i < a->leads.count; i++)
        if (a->leads.items[i]->kind != b->leads.items[i]->kind ||
            a->leads.items[i]->word.address != b->leads.items[i]->word.address)
            return false;
    return true;
}
