/* Follows a value backwards, one definition at a time. Where several definitions could have made
 * it, it does not choose, but names them all for another run to look at. */
#include "client/lib/why/slice/slice.h"

#include "arch/insn_builder.h"
#include "client/lib/hit/accessed_as.h"
#include "debuginfo/typeinfer/typeinfer.h"
#include "debuginfo/types/type.h"

enum { SLICE_DEPTH_MAX = 64, INPUTS_MAX = 4 };

static struct lead *lead_new(const struct snapshot *snapshot, enum lead_kind kind,
                             const struct cursor *cursor, struct trace trace)
{
    return POOL_NEW(snapshot->subject->evidence->pool, struct lead, kind, trace,
                    .stack = cursor ? cursor_stack(snapshot, cursor) : NULL,
                    .frame = cursor ? cursor->cfa : 0);
}

static void set_sites(const struct snapshot *snapshot, struct lead *lead,
                      const struct cursor *const *cursors, size_t count, struct site model)
{
    const int sp = snapshot->arch->sp;
    struct site *sites =
        pool_keep(snapshot->subject->evidence->pool, xcalloc(count, sizeof *sites));

    for (size_t i = 0; i < count; i++) {
        const struct registers *registers = &cursors[i]->registers;

        sites[i] = model;
        sites[i].pc = cursors[i]->node->insn.address;
        sites[i].sp = register_known(registers, sp) ? registers->value[sp] : 0;
        sites[i].return_address = cursor_return_address(cursors[i]);
    }
    lead->sites = sites;
    lead->site_count = count;
}

struct lead *lead_for_site(struct snapshot *snapshot, const struct cursor *cursor,
                           enum site_kind kind, struct location location, struct trace trace)
{
    struct lead *lead = lead_new(snapshot, LEAD_DOUBT, cursor, trace);

    set_sites(snapshot, lead, &cursor, 1, (struct site){kind, .location = location, trace});
    lead->may_be_copy = true;
    return lead;
}

static void locate_word(struct snapshot *snapshot, struct lead *lead)
{
    const struct word *word = &lead->word;
    const uint64_t sp = snapshot_sp(snapshot, 0), stack_reach = 1 << 20;
    struct loaded_module loaded;
    size_t frame;

    lead->owner = frame_holding(snapshot, word->address, &frame);
    if (address_space_module_at(snapshot->space, word->address, &loaded))
        lead->area = AREA_STATIC;
    else if (lead->owner.cfa || word->address - (sp - stack_reach) < 2 * stack_reach)
        lead->area = AREA_STACK;
    if (lead->trace.goal == GOAL_BASE)
        return;
    if (lead->owner.cfa)
        lead->owner_stack = snapshot_stack(snapshot, NULL, 0, frame);

    struct known_object object = object_at(snapshot, word->address);
    if (!object.size)
        object = lead->use.meant;
    else if (!lead->use.meant.size && object.type && object.type->kind == TYPE_STRUCT)
        lead->use.meant = object;
    lead->name = object_name_part(snapshot, &object, word->address, word->size);

    const struct type *type = object_part_type(snapshot, &object, word->address, word->size);
    lead->type = type && type->size == word->size && !type->is_temporary ? type : NULL;
    lead->is_text = word->size > 1 && type_is_byte_array(type);
}

struct lead *lead_for_word(struct snapshot *snapshot, uint64_t address, size_t size, enum goal goal)
{
    struct lead *lead = lead_new(snapshot, LEAD_WORD, NULL, (struct trace){.goal = goal});

    lead->word = (struct word){address, .size = size};
    snapshot_load(snapshot, address, size, &lead->word.value);
    locate_word(snapshot, lead);
    return lead;
}

/* Asks type inference what the instruction took the word for. */
static void infer_meaning(struct snapshot *snapshot, const struct cursor *cursor,
                          const struct memory_operand *operand, uint64_t address, size_t size,
                          struct memory_use *use)
{
    const struct process *process = snapshot->subject->process;
    const struct instruction instruction = {.insn = cursor->node->insn};
    const struct estimate start = evaluate_address(snapshot, cursor, operand);
    const struct typed_access typed = typeinfer_access(snapshot->space, instruction.insn.address,
                                                       operand - cursor->node->insn.operands);
    struct hit_event record = {.address = address, .size = size, .registers = cursor->registers};
    struct accessed_as_cache *cache = accessed_as_cache_new();

    register_set(&record.registers, snapshot->arch->pc, instruction.insn.address);
    const struct accessed_as *meant = accessed_as_find(
        cache, &(struct hit_source){.process = process, .object = &(struct object){0}}, &record,
        &(struct access_insn){.instruction = &instruction,
                              .address = start.is_known ? start.value : address,
                              .size = operand->size});
    if (meant && meant->whole.type && meant->whole.type->kind == TYPE_STRUCT)
        use->meant = (struct known_object){meant->whole.address, meant->whole.size,
                                           .type = meant->whole.type};
    if (meant && meant->is_out_of_bounds)
        use->bounds = (struct bounds){BOUNDS_OVERRUN, NULL};
    accessed_as_cache_free(cache);

    const struct type *element = typed.type;
    while (element && element->kind == TYPE_ARRAY)
        element = type_target(element);
    use->is_number = element && !typed.variable == (element == typed.type) &&
                     (type_is_integer(element) || element->kind == TYPE_FLOAT);
}

struct memory_use slice_memory_use(struct snapshot *snapshot, const struct cursor *cursor,
                                   const struct memory_operand *operand, uint64_t address,
                                   size_t size)
{
    struct memory_use use = {0};
    struct leads bases = {0};

    infer_meaning(snapshot, cursor, operand, address, size, &use);
    if (cursor_names_slot(snapshot, cursor, operand))
        return use;
    slice_address(snapshot, cursor, operand, GOAL_BASE, &bases);
    if (!bases.count)
        return use;
    use.pointer = bases.items[0];
    /* A compiler folds offsets into the addresses of its own function's variables. */
    const bool may_be_folded = use.pointer->kind == LEAD_MADE && use.pointer->frame == cursor->cfa;
    use.base = use.pointer->trace.has_value && !use.pointer->trace.is_inexact && !may_be_folded
                   ? use.pointer->trace.value
                   : 0;
    if (use.base && use.base < address && !use.bounds.kind && !use.meant.size) {
        const struct known_object object = object_at(snapshot, use.base);

        if (object.is_variable && address - object.start >= object.size)
            use.bounds = (struct bounds){BOUNDS_OVERRUN, object.name};
    }
    return use;
}

static struct trace narrowed(struct trace trace, size_t size)
{
    trace.value = low_bytes(trace.value, size);
    return trace;
}

/* A stack slot with one store before it is taken for a register. If anything else may have written
 * it since, that is allowed only where the value is also found further back. */
static bool pass_spill(struct snapshot *snapshot, const struct cursor *load, struct location slot,
                       struct trace trace, struct leads *leads)
{
    const struct definitions *stores = walk_to_definitions(snapshot, load, slot);
    const struct cursor *store = stores->at;
    struct leads found = *leads;

    if (stores->count != 1 || stores->is_partial || insn_load(&store->node->insn))
        return false;

    const struct storage source = cursor_source(snapshot, store, slot);
    if (source.kind == STORAGE_NONE || source.size < slot.size)
        return false;
    if (stores->may_be_overwritten) {
        const struct estimate stored = evaluate_definition(snapshot, store, slot);

        if (!stored.is_known || !trace.has_value || stored.value != trace.value)
            return false;
    }
    slice_definition(snapshot, store, slot, trace, &found);
    for (size_t i = leads->count; stores->may_be_overwritten && i < found.count; i++)
        if (found.items[i]->kind != LEAD_WORD && trace.goal != GOAL_BASE)
            return false;
    *leads = found;
    return true;
}

static bool has_passed_write(const struct cursor *cursor)
{
    return cursor->has_passed_call || cursor->has_passed_store;
}

/* `site` says how to ask about this load in another run. */
static void follow_load(struct snapshot *snapshot, const struct cursor *cursor,
                        struct storage source, struct trace trace, struct site site,
                        struct leads *leads)
{
    const struct memory_operand *operand = &cursor->node->insn.operands[source.number];
    const struct estimate start = evaluate_address(snapshot, cursor, operand);
    const bool is_slot = cursor_names_slot(snapshot, cursor, operand);
    struct word word = {start.value + source.offset, .size = MIN(source.size, sizeof word.value)};
    const bool is_readable =
        start.is_known && snapshot_load(snapshot, word.address, word.size, &word.value);

    trace = narrowed(trace, word.size);
    if (!trace.has_value && is_readable && !(is_slot && cursor->caller)) {
        trace.has_value = true;
        trace.value = word.value;
    }
    if (is_slot && start.is_known &&
        pass_spill(snapshot, cursor,
                   (struct location){LOCATION_MEMORY, .size = word.size, .address = word.address},
                   trace, leads))
        return;
    /* If this thread has written nothing since, another value there is another thread's doing. */
    const bool may_be_other_word = start.used_memory && word.value != trace.value &&
                                   (has_passed_write(cursor) || !snapshot->has_other_threads);
    if (!is_readable || !trace.has_value || may_be_other_word) {
        leads_add(leads, lead_for_site(snapshot, cursor, site.kind, site.location, site.trace));
        return;
    }

    struct lead *lead = lead_new(snapshot, LEAD_WORD, cursor, trace);
    set_sites(snapshot, lead, &cursor, 1, site);
    lead->word = (struct word){word.address, word.size, trace.value};
    lead->is_local = is_slot;
    lead->may_be_earlier = cursor->has_passed_call;
    if (trace.goal != GOAL_BASE)
        lead->use = slice_memory_use(snapshot, cursor, operand, word.address, word.size);
    locate_word(snapshot, lead);
    if (is_slot && cursor->caller) {
        lead->owner = (struct frame_identity){cursor->cfa, cursor->graph->entry};
        lead->owner_stack = lead->stack;
    }
    lead->is_in_dead_frame = !is_slot && !cursor->caller && lead->area == AREA_STACK &&
                             !lead->owner.cfa && word.address < snapshot_sp(snapshot, 0);
    leads_add(leads, lead);
}

/* One input of arithmetic: a register or the memory operand. */
struct input {
    struct location location; /* of kind LOCATION_MEMORY for the operand */
    struct estimate estimate;
    bool is_index; /* it is scaled or widened, so it is no pointer */
};

struct inputs {
    size_t count;
    struct input items[INPUTS_MAX];
};

static void add_input(struct snapshot *snapshot, const struct cursor *cursor,
                      struct location location, bool is_index, struct inputs *inputs)
{
    struct input input = {location, .is_index = is_index};

    if (inputs->count == INPUTS_MAX ||
        (location.kind == LOCATION_REGISTER && (int8_t)location.number == REGISTER_NONE))
        return;
    if (location.kind == LOCATION_MEMORY) {
        input.estimate = evaluate_address(snapshot, cursor, insn_load(&cursor->node->insn));
        input.estimate.is_known =
            input.estimate.is_known &&
            snapshot_load(snapshot, input.estimate.value, location.size, &input.estimate.value);
    } else {
        input.estimate = evaluate_location(snapshot, cursor, location);
    }
    inputs->items[inputs->count++] = input;
}

static struct inputs inputs_of_sum(struct snapshot *snapshot, const struct cursor *cursor,
                                   struct register_sum sum)
{
    const size_t size = sum.narrow ? 4 : snapshot->arch->word_size;
    const bool is_widened = sum.index_form != INDEX_WHOLE;
    struct inputs inputs = {0};

    add_input(snapshot, cursor, location_of_register(sum.base, size), false, &inputs);
    add_input(snapshot, cursor, location_of_register(sum.index, is_widened ? 4 : size),
              sum.scale > 1 || is_widened, &inputs);
    return inputs;
}

static struct inputs inputs_of_instruction(struct snapshot *snapshot, const struct cursor *cursor)
{
    const struct arch *arch = snapshot->arch;
    const struct flow_node *node = cursor->node;
    const struct memory_operand *load = insn_load(&node->insn);
    const bool tests_flags =
        node->effects.reads_flags && node->insn.operation.kind == OPERATION_NONE;
    uint64_t registers = node->insn.reads & ~REGISTER_BIT(arch->sp);
    struct inputs inputs = {0};

    for (size_t i = 0; i < node->insn.operand_count; i++)
        registers &= ~(register_mask(node->insn.operands[i].base) |
                       register_mask(node->insn.operands[i].index) |
                       register_mask(node->insn.operands[i].segment));
    if (load)
        add_input(snapshot, cursor,
                  (struct location){LOCATION_MEMORY, .size = MIN(load->size, sizeof(uint64_t))},
                  false, &inputs);
    if (tests_flags)
        add_input(snapshot, cursor, (struct location){.kind = LOCATION_FLAGS}, true, &inputs);
    for (; registers && (!tests_flags || node->effects.sets_flags); registers &= registers - 1)
        add_input(snapshot, cursor,
                  location_of_register(__builtin_ctzll(registers), node->effects.width), false,
                  &inputs);
    for (uint32_t left = node->effects.vectors_read; left; left &= left - 1)
        add_input(snapshot, cursor,
                  (struct location){LOCATION_VECTOR, __builtin_ctz(left), .size = arch->word_size},
                  true, &inputs);
    return inputs;
}

static bool is_valid_pointer(const struct snapshot *snapshot, const struct input *input)
{
    return !input->is_index && input->estimate.is_known &&
           snapshot_is_mapped(snapshot, input->estimate.value);
}

static void follow_input(struct snapshot *snapshot, const struct cursor *cursor,
                         const struct input *input, struct trace trace, struct leads *leads)
{
    trace.has_value = input->estimate.is_known;
    trace.value = input->estimate.value;
    trace.is_inexact |= input->estimate.used_memory && has_passed_write(cursor);
    if (input->location.kind == LOCATION_MEMORY)
        slice_load(snapshot, cursor, trace, leads);
    else
        slice_location(snapshot, cursor, input->location, trace, leads);
}

/* If a sum has only one variable input, that input can be computed from the result. */
static void solve_sum(const struct register_sum *sum, struct trace trace, struct inputs *inputs)
{
    struct input *base = inputs->items, *index = base + 1;

    if (!trace.has_value || sum->base == REGISTER_NONE || sum->index_form != INDEX_WHOLE ||
        (inputs->count == 2 && !index->estimate.is_known))
        return;
    base->estimate = (struct estimate){
        .is_known = true,
        .used_memory = inputs->count == 2 && index->estimate.used_memory,
        .value = low_bytes(trace.value - sum->displacement -
                               (inputs->count == 2 ? index->estimate.value * sum->scale : 0),
                           base->location.size)};
}

/* Chooses the input that was meant as the pointer, when none of them is a valid address. */
static const struct input *find_meant_pointer(const struct inputs *inputs)
{
    const struct input *found = NULL;
    size_t count = 0;

    for (const struct input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        if (input->is_index || input->location.size < sizeof(uint32_t))
            continue;
        if (input->estimate.is_known && input->estimate.value > UINT32_MAX)
            return input;
        found = input;
        count++;
    }
    return count == 1 ? found : NULL;
}

static void follow_inputs(struct snapshot *snapshot, const struct cursor *cursor,
                          const struct inputs *inputs, struct trace trace, bool is_sum,
                          struct leads *leads)
{
    const struct input *const end = inputs->items + inputs->count;
    const struct input *valid = inputs->items;
    struct leads operands = {0};

    while (valid < end && !is_valid_pointer(snapshot, valid))
        valid++;

    const struct input *pointer = valid < end ? valid : is_sum ? find_meant_pointer(inputs) : NULL;
    if (pointer && (trace.goal == GOAL_BASE || (trace.goal == GOAL_BAD_POINTER && valid == end)) &&
        !(pointer->location.kind == LOCATION_REGISTER &&
          pointer->location.number == snapshot->arch->sp)) {
        follow_input(snapshot, cursor, pointer, trace, leads);
        return;
    }
    for (const struct input *input = inputs->items; trace.goal != GOAL_BASE && input < end; input++)
        if (trace.goal != GOAL_BAD_POINTER || input != valid)
            follow_input(
                snapshot, cursor, input,
                (struct trace){trace.goal == GOAL_BAD_POINTER ? GOAL_BAD_NUMBER : trace.goal,
                               .has_value = false},
                &operands);

    const size_t before = leads->count;
    for (size_t i = 0; i < operands.count; i++) {
        const struct lead *lead = operands.items[i];
        bool is_new = lead->kind != LEAD_MADE;

        for (size_t j = 0; j < leads->count; j++)
            is_new &=
                lead->kind != LEAD_WORD || leads->items[j]->word.address != lead->word.address;
        if (is_new)
            leads_add(leads, lead);
    }
    leads->arithmetic = cursor_stack(snapshot, cursor);
    if (leads->count == before)
        leads_add(leads, operands.count == 1 ? operands.items[0]
                                             : lead_new(snapshot, LEAD_MADE, cursor, trace));
}

void slice_address(struct snapshot *snapshot, const struct cursor *cursor,
                   const struct memory_operand *operand, enum goal goal, struct leads *leads)
{
    const struct inputs inputs =
        inputs_of_sum(snapshot, cursor,
                      (struct register_sum){REGISTER_NONE, operand->base, operand->index,
                                            operand->scale, .index_form = operand->index_form});

    if (!inputs.count)
        leads_add(leads, lead_new(snapshot, LEAD_MADE, cursor, (struct trace){.goal = goal}));
    else
        follow_inputs(snapshot, cursor, &inputs, (struct trace){.goal = goal}, true, leads);
}

void slice_load(struct snapshot *snapshot, const struct cursor *cursor, struct trace trace,
                struct leads *leads)
{
    const struct insn *insn = &cursor->node->insn;
    const struct memory_operand *load = insn_load(insn);
    const struct site site = {SITE_USE, .location.kind = LOCATION_MEMORY, .trace = trace};

    follow_load(snapshot, cursor,
                (struct storage){STORAGE_OPERAND, load - insn->operands,
                                 .size = MIN(load->size, sizeof(uint64_t))},
                trace, site, leads);
}

/* A conditional move has copied whichever input has the value. */
static void follow_choice(struct snapshot *snapshot, const struct cursor *cursor,
                          struct location location, struct trace trace, struct leads *leads)
{
    const struct insn *insn = &cursor->node->insn;
    const struct input *chosen = NULL;
    struct inputs inputs = {0};
    size_t possible = 0;

    add_input(snapshot, cursor, location_of_register(insn->operation.inputs[0], location.size),
              false, &inputs);
    add_input(snapshot, cursor,
              insn_load(insn) ? (struct location){LOCATION_MEMORY, .size = location.size}
                              : location_of_register(insn->operation.inputs[1], location.size),
              false, &inputs);
    for (const struct input *input = inputs.items; input < inputs.items + inputs.count; input++)
        if (!input->estimate.is_known || !trace.has_value || input->estimate.value == trace.value) {
            chosen = input;
            possible++;
        }
    if (possible > 1 && snapshot_pc(snapshot, 0) != insn->address)
        leads_add(leads, lead_for_site(snapshot, cursor, SITE_DEFINITION, location, trace));
    else if (!chosen)
        leads_add(leads, lead_new(snapshot, LEAD_MADE, cursor, trace));
    else if (chosen->location.kind == LOCATION_MEMORY)
        slice_load(snapshot, cursor, trace, leads);
    else
        slice_location(snapshot, cursor, chosen->location, trace, leads);
}

static void follow_arithmetic(struct snapshot *snapshot, const struct cursor *cursor,
                              struct location location, struct trace trace, struct leads *leads)
{
    const struct insn *insn = &cursor->node->insn;
    const bool is_register = location.kind == LOCATION_REGISTER;
    const struct register_sum *sum = is_register ? insn_sum_for(insn, location.number) : NULL;

    if (is_register && insn->operation.kind == OPERATION_CHOOSE) {
        follow_choice(snapshot, cursor, location, trace, leads);
        return;
    }

    struct inputs inputs =
        sum ? inputs_of_sum(snapshot, cursor, *sum) : inputs_of_instruction(snapshot, cursor);
    /* An index that was read from memory just now may have changed since the code read it. */
    if (sum && !(inputs.count == 2 && inputs.items[0].estimate.is_known &&
                 inputs.items[1].estimate.used_memory))
        solve_sum(sum, trace, &inputs);
    follow_inputs(snapshot, cursor, &inputs, trace,
                  (sum && !sum->narrow) || insn->operation.kind == OPERATION_ADD, leads);
}

static bool takes_local_address(const struct snapshot *snapshot, const struct cursor *cursor,
                                struct location location)
{
    const struct register_sum *sum = location.kind == LOCATION_REGISTER
                                         ? insn_sum_for(&cursor->node->insn, location.number)
                                         : NULL;

    return sum && sum->base != REGISTER_NONE &&
           cursor_names_slot(
               snapshot, cursor,
               &(struct memory_operand){REGISTER_NONE, sum->base, .index = sum->index});
}

static struct lead *lead_for_local_address(const struct snapshot *snapshot,
                                           const struct cursor *cursor, struct trace trace)
{
    struct lead *lead = lead_new(snapshot, LEAD_MADE, cursor, trace);

    /* Above the frame's address are its caller's arguments. */
    if (trace.has_value && trace.value < cursor->cfa)
        lead->pointee = (struct frame_identity){cursor->cfa, cursor->graph->entry};
    return lead;
}

static struct lead *lead_for_result(const struct snapshot *snapshot, const struct cursor *cursor,
                                    struct trace trace)
{
    struct lead *lead = lead_new(snapshot, LEAD_RESULT, cursor, trace);

    lead->is_tail_call = cursor->node->is_tail_call;
    return lead;
}

void slice_definition(struct snapshot *snapshot, const struct cursor *cursor,
                      struct location location, struct trace trace, struct leads *leads)
{
    const struct flow_node *node = cursor->node;
    const struct storage source = cursor_source(snapshot, cursor, location);
    const bool is_call =
        node->insn.flow == FLOW_CALL || node->insn.flow == FLOW_SYSCALL || node->is_tail_call;
    const bool cuts_pointer = trace.goal == GOAL_BAD_POINTER && source.kind != STORAGE_NONE &&
                              source.size < location.size && trace.value;

    if (is_call && location.kind != LOCATION_CONTROL)
        leads_add(leads, lead_for_result(snapshot, cursor, trace));
    else if (takes_local_address(snapshot, cursor, location))
        leads_add(leads, lead_for_local_address(snapshot, cursor, trace));
    else if (source.kind == STORAGE_CONSTANT && trace.goal == GOAL_FAILED_TEST &&
             (cursor->caller || trace.is_chosen))
        slice_location(snapshot, cursor, (struct location){.kind = LOCATION_CONTROL},
                       (struct trace){.goal = GOAL_FAILED_TEST}, leads);
    else if (source.kind == STORAGE_CONSTANT || cuts_pointer)
        leads_add(leads, lead_new(snapshot, LEAD_MADE, cursor, trace));
    else if (source.kind == STORAGE_NONE)
        follow_arithmetic(snapshot, cursor, location, trace, leads);
    else if (source.kind == STORAGE_OPERAND)
        follow_load(snapshot, cursor, source, trace,
                    (struct site){SITE_DEFINITION, .location = location, trace}, leads);
    else
        slice_location(snapshot, cursor, location_of_storage(source), narrowed(trace, source.size),
                       leads);
}

/* False if the definition is known to have made some other value. */
static bool may_define(struct snapshot *snapshot, const struct cursor *cursor,
                       struct location location, struct trace trace)
{
    const struct estimate estimate =
        trace.has_value ? evaluate_definition(snapshot, cursor, location) : (struct estimate){0};
    const size_t size = cursor_source(snapshot, cursor, location).size ?: location.size;

    return !estimate.is_known || low_bytes(estimate.value, size) == low_bytes(trace.value, size) ||
           (estimate.used_memory && (has_passed_write(cursor) || snapshot->has_other_threads));
}

static void follow_definitions(struct snapshot *snapshot, const struct definitions *definitions,
                               struct location location, struct trace trace, struct leads *leads)
{
    const struct cursor *possible[DEFINITIONS_MAX];
    size_t count = 0;

    for (size_t i = 0; i < definitions->count; i++)
        if (may_define(snapshot, &definitions->at[i], location, trace))
            possible[count++] = &definitions->at[i];
    if (count == 1 && !definitions->is_partial) {
        slice_definition(snapshot, possible[0], location, trace, leads);
        return;
    }

    struct lead *lead = lead_new(snapshot, count ? LEAD_DOUBT : LEAD_LOST, NULL, trace);
    trace.is_chosen = true;
    if (count)
        set_sites(snapshot, lead, possible, count,
                  (struct site){SITE_DEFINITION, .location = location, trace});
    for (size_t i = 0; i < count; i++) {
        const struct storage source = cursor_source(snapshot, possible[i], location);

        lead->may_be_copy |= source.kind > STORAGE_CONSTANT ||
                             possible[i]->node->insn.operation.kind == OPERATION_CHOOSE;
    }
    leads_add(leads, lead);
}

void slice_location(struct snapshot *snapshot, const struct cursor *cursor,
                    struct location location, struct trace trace, struct leads *leads)
{
    struct cursor start = *cursor;

    if (snapshot->slice_depth == SLICE_DEPTH_MAX) {
        leads_add(leads, lead_new(snapshot, LEAD_LOST, NULL, trace));
        return;
    }
    if (!trace.has_value && location.kind == LOCATION_REGISTER &&
        register_known(&cursor->registers, location.number)) {
        trace.has_value = true;
        trace.value = evaluate_location(snapshot, cursor, location).value;
    }
    if (trace.has_value && location.kind == LOCATION_REGISTER && !location.offset &&
        location.size == snapshot->arch->word_size && trace.goal != GOAL_FAILED_TEST)
        register_set(&start.registers, location.number, trace.value);
    snapshot->slice_depth++;
    follow_definitions(snapshot, walk_to_definitions(snapshot, &start, location), location, trace,
                       leads);
    snapshot->slice_depth--;
}

/* False if the thread has reached the site by way of some other call than the one in question. */
static bool may_be_in_call(const struct snapshot *snapshot, const struct site *site)
{
    for (size_t frame = 1; frame < snapshot->frame_count; frame++)
        if (snapshot_pc(snapshot, frame) == site->return_address)
            return true;
    return !site->return_address || !snapshot->is_complete;
}

bool slice_site(struct snapshot *snapshot, const struct site *site, struct leads *leads)
{
    struct trace trace = site->trace;
    struct cursor cursor;

    if (!may_be_in_call(snapshot, site) || !cursor_at_instruction(snapshot, site->pc, &cursor))
        return false;
    if (site->kind == SITE_DEFINITION && !may_define(snapshot, &cursor, site->location, trace))
        return false;
    if (site->kind == SITE_DEFINITION) {
        slice_definition(snapshot, &cursor, site->location, trace, leads);
        return true;
    }
    trace.has_value = false;
    if (site->location.kind == LOCATION_MEMORY)
        slice_load(snapshot, &cursor, trace, leads);
    else
        slice_location(snapshot, &cursor, site->location, trace, leads);
    return true;
}
