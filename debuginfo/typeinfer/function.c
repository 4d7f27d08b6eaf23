/* Decodes a function, and indexes its variables by instruction and by stack offset. */
#include "debuginfo/typeinfer/function.h"

#include <dwarf.h>

#include "debuginfo/dwarf/calls.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/entry.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/elf/ranges.h"

enum { MAX_STEPS = 1 << 18, MAX_LIVE = 1 << 26, FRAME_BITS = 40 };

/* The index of the first instruction at or after `address`. */
static int step_from(const struct function *function, uint64_t address)
{
    int low = 0, high = function->step_count;

    while (low < high) {
        const int middle = (low + high) / 2;

        if (function->steps[middle].insn.address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int step_at(const struct function *function, uint64_t address)
{
    const int index = step_from(function, address);

    return index < function->step_count && function->steps[index].insn.address == address ? index
                                                                                          : NO_STEP;
}

static bool decode_all(struct function *function, struct decoder *decoder, Dwarf_Die *die)
{
    AUTO(array_free) UT_array *ranges = ARRAY_NEW(struct range);
    AUTO(array_free) UT_array *steps = ARRAY_NEW(struct step);
    Dwarf_Addr base, start, end;
    uint64_t address = 0;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        ranges_add(ranges, start, end, 0);
    ranges_sort(ranges);
    ARRAY_FOREACH (const struct range, range, ranges) {
        const struct span code = image_bytes_at(function->module->image, range->start);

        address = MAX(address, range->start);
        while (address - range->start < MIN(range->end - range->start, code.size)) {
            const size_t offset = address - range->start;
            struct step step = {.target = NO_STEP};

            if (utarray_len(steps) == MAX_STEPS)
                return false;
            if (function->arch->decode(decoder, code.bytes + offset, code.size - offset, address,
                                       &step.insn))
                array_push(steps, &step);
            else
                step.insn.length = function->arch->breakpoint_size;
            address += step.insn.length;
        }
    }
    function->step_count = (int)utarray_len(steps);
    array_push(steps, &(struct step){0});
    function->steps = (struct step *)TAKE(steps->d);
    steps->n = 0;
    return true;
}

static void note_callee(const struct function *function, struct step *call, Dwarf_Die *callee)
{
    call->callee = *callee;
    call->result = type_of(name_index_of(function->module), callee);
    if (!dwarf_hasattr_integrate(callee, DW_AT_noreturn))
        return;
    call->falls_through = false;
    if (function->arch->frame_chain.kind == CHAIN_BACK && !call[1].is_target &&
        (call[1].insn.writes & REGISTER_BIT(function->arch->linkage->global_pointer)))
        call[1].falls_through = false;
}

static void link_steps(struct function *function, const UT_array *call_sites)
{
    Dwarf_Die callee;

    for (struct step *step = function->steps; step < function->steps + function->step_count;
         step++) {
        const struct insn *insn = &step->insn;

        step->falls_through = insn->flow != FLOW_JUMP && insn->flow != FLOW_RETURN &&
                              insn->flow != FLOW_TRAP &&
                              step[1].insn.address == insn->address + insn->length;
        if (insn->direct && insn->flow != FLOW_CALL &&
            (step->target = step_at(function, insn->target)) != NO_STEP)
            function->steps[step->target].is_target = true;
    }
    ARRAY_FOREACH (struct call_site, site, call_sites) {
        int after = step_from(function, site->return_address);

        /* On ppc64 a call includes the instruction that restores the global pointer. */
        if (after > 1 && function->steps[after - 1].insn.flow != FLOW_CALL)
            after -= function->arch->frame_chain.kind == CHAIN_BACK;
        if (site->callee.addr && after && function->steps[after - 1].insn.flow == FLOW_CALL)
            note_callee(function, &function->steps[after - 1], &site->callee);
    }
    /* Compilers describe no call sites in unoptimised code, so find the callees by their
     * addresses. */
    for (struct step *step = function->steps; step < function->steps + function->step_count;
         step++) {
        if (step->insn.flow == FLOW_CALL && step->insn.direct && !step->result &&
            module_function_at(function->module, step->insn.target, &callee))
            note_callee(function, step, &callee);
    }
}

static uint64_t stack_key(int base, int64_t offset)
{
    return ((uint64_t)(base + 1) << FRAME_BITS) + offset;
}

static bool may_be_on_stack(const struct variable_location *location)
{
    return location->kind == LOCATION_MEMORY && location->offset == (int32_t)location->offset &&
           location->piece_size <= INT32_MAX;
}

/* Lists the variable locations that hold at each instruction. It uses a counting sort, which keeps
 * them in their order. */
static bool index_locations(struct function *function)
{
    const struct variable_location *const locations =
        ARRAY_DATA(const struct variable_location, function->locations);
    struct step *steps = function->steps;
    size_t total = 0;

    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = utarray_len(function->locations); i-- > 0;) {
            const struct variable_location *location = &locations[i];

            if (!pass && may_be_on_stack(location)) {
                const uint64_t key = stack_key(location->base, location->offset);

                ranges_add(function->stack, key, key + location->piece_size, i);
                function->stack_bases |= REGISTER_BIT(location->base);
            }
            if (location->kind == LOCATION_HOME || location->base == LOCATION_CFA ||
                location->base == function->arch->sp ||
                (location->has_fixed_place && location->kind == LOCATION_MEMORY &&
                 location->base == function->arch->fp))
                continue;
            for (int at = step_from(function, location->start);
                 at < function->step_count && steps[at].insn.address < location->end; at++) {
                if (pass)
                    function->live[--steps[at].locations] = i;
                else if (steps[at].locations++, ++total > MAX_LIVE)
                    return false;
            }
        }
        for (int at = 1; !pass && at <= function->step_count; at++)
            steps[at].locations += steps[at - 1].locations;
        if (!pass)
            function->live = xcalloc(total + 1, sizeof(*function->live));
    }
    ranges_sort(function->stack);
    return true;
}

struct function *function_new(struct decoder *decoder, struct module *module,
                              struct statics *statics, Dwarf_Die *die)
{
    AUTO(function_free) struct function *function = NEW(struct function);
    AUTO(array_free) UT_array *call_sites = calls_of(die);
    uint64_t entry;

    *function = (struct function){decoder_arch(decoder), module, statics,
                                  .locations = ARRAY_NEW(struct variable_location),
                                  .stack = ARRAY_NEW(struct range)};
    if (!decode_all(function, decoder, die))
        return NULL;
    function->is_untracked = function_is_untracked(function->arch, die);
    variables_read(function->arch, module, die, function->locations);
    link_steps(function, call_sites);
    DIE_FOREACH_CHILD (child, die)
        function->is_variadic |= dwarf_tag(&child) == DW_TAG_unspecified_parameters;
    function->entry = function_entry(die, &entry) ? step_at(function, entry) : NO_STEP;
    if (function->entry != NO_STEP) {
        const struct step *step = &function->steps[function->entry];

        function->steps[function->entry].is_target = true;
        while (step->falls_through && step->insn.flow != FLOW_CALL)
            step++;
        function->first_call = step->insn.address;
    }
    return index_locations(function) ? TAKE(function) : NULL;
}

void function_free(struct function *function)
{
    if (!function)
        return;
    free(function->steps);
    free(function->live);
    webs_free(function->webs);
    array_free(function->locations);
    array_free(function->stack);
    free(function);
}

struct search {
    uint64_t pc;
    struct enclosing_variable live, out_of_scope;
    bool out_of_scope_differ;
};

static void consider(struct search *search, const struct variable_location *location,
                     uint64_t offset)
{
    const struct enclosing_variable holder = {location->type, location->name,
                                              location->piece_offset + offset,
                                              .has_fixed_place = location->has_fixed_place};

    if (search->pc >= location->start && search->pc < location->end) {
        /* DWARF may place a variable wherever there is a copy of its value, so prefer one that
         * lives there, and then the largest. */
        if (!search->live.type || holder.has_fixed_place > search->live.has_fixed_place ||
            (holder.has_fixed_place == search->live.has_fixed_place &&
             holder.type->size > search->live.type->size))
            search->live = holder;
    } else if (location->has_fixed_place) {
        search->out_of_scope_differ |= search->out_of_scope.type &&
                                       (search->out_of_scope.offset != holder.offset ||
                                        !type_layout_same(search->out_of_scope.type, holder.type));
        search->out_of_scope = holder;
    }
}

/* The compiler moves instructions out of a variable's scope. So a stack slot that only one variable
 * ever uses counts as that variable everywhere. */
bool function_find_variable(const struct function *function, const struct abstract_value *registers,
                            uint64_t pc, const struct abstract_value *address,
                            struct enclosing_variable *holder)
{
    struct search search = {.pc = pc};

    if (address->kind != ABSTRACT_STACK)
        return address->kind >= ABSTRACT_THREAD && address->kind <= ABSTRACT_STATIC &&
               statics_find(function->statics, address, holder);
    for (uint64_t bases = function->stack_bases; bases; bases &= bases - 1) {
        const int index = __builtin_ctzll(bases);
        const struct abstract_value *base = index == LOCATION_CFA
                                                ? &(struct abstract_value){.kind = ABSTRACT_STACK}
                                                : &registers[index];
        const int64_t offset = address->offset - (uint64_t)base->offset;

        if (base->kind != ABSTRACT_STACK || base->frame != address->frame || base->stride ||
            offset != (int32_t)offset)
            continue;
        const uint64_t key = stack_key(index, offset);
        const struct range *first = utarray_front(function->stack),
                           *last = ranges_find(function->stack, key);
        for (ptrdiff_t at = last ? last - first : -1; at >= 0 && first[at].max_end > key; at--)
            if (first[at].end > key)
                consider(&search,
                         &ARRAY_DATA(const struct variable_location,
                                     function->locations)[first[at].value],
                         key - first[at].start);
    }
    const bool may_be_out_of_scope = search.out_of_scope.type && !search.out_of_scope_differ;
    *holder =
        may_be_out_of_scope && !search.live.has_fixed_place ? search.out_of_scope : search.live;
    return holder->type;
}
