/* Recovers the frames that tail calls have removed. If a call went to one function and another is
 * running in its frame, the first must have made a tail call. If only one of its tail calls can
 * lead to the running function, that is the one. */
#include "debuginfo/unwind/tail_calls.h"

#include <string.h>

#include "arch/decoder.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/dwarf/calls.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/entry.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/unwind/code_patterns.h"

enum { MAX_FUNCTIONS = 32 };

struct function {
    struct loaded_module loaded;
    Dwarf_Die die;
};

struct jump {
    struct stack_frame frame;
    bool is_known;
    struct function callee;
};

struct search {
    struct address_space *space;
    struct function running; /* its DIE's `addr` is NULL if it has no debug info */
    size_t visited_count;
    const void *visited[MAX_FUNCTIONS];
};

static bool function_at(struct address_space *space, uint64_t address, struct function *function)
{
    return address_space_module_at(space, address, &function->loaded) &&
           module_function_at(function->loaded.module, address - function->loaded.bias,
                              &function->die);
}

/* Finds the function that a call site names. That is unknown for an ifunc, whose symbol is only its
 * resolver. */
static bool find_callee(struct address_space *space, uint64_t bias, struct call_site *site,
                        struct function *callee)
{
    struct symbol symbol;
    uint64_t entry;

    if (!site->callee.addr)
        return false;
    if (function_entry(&site->callee, &entry))
        return function_at(space, entry + bias, callee);
    return symbols_find_exact(space, die_symbol_name(&site->callee), &symbol) && symbol.is_global &&
           !symbol.is_indirect && function_at(space, symbol.address, callee);
}

static bool is_listed(const UT_array *jumps, const struct insn *insn)
{
    ARRAY_FOREACH (const struct jump, jump, jumps)
        if (jump->frame.pc - jump->frame.is_return_address - insn->address < insn->length)
            return true;
    return false;
}

/* clang claims to describe every call, but leaves out those of memcpy and similar functions. This
 * finds such tail calls in the code. */
static void add_undescribed(struct address_space *space, struct function *function, UT_array *jumps)
{
    AUTO(decoder_free) struct decoder *decoder = decoder_new(address_space_arch(space));
    const struct memory code = address_space_code(space);
    const uint64_t bias = function->loaded.bias;
    Dwarf_Addr base, address, end;
    struct insn insn;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(&function->die, at, &base, &address, &end)) > 0;) {
        for (; address < end && decoder_read(decoder, &code, address + bias, &insn, NULL);
             address += insn.length) {
            if ((insn.flow != FLOW_JUMP && insn.flow != FLOW_BRANCH) || !insn.direct ||
                insn.target - bias == end || dwarf_haspc(&function->die, insn.target - bias) > 0 ||
                is_listed(jumps, &insn))
                continue;

            struct jump jump = {.frame = {insn.address + insn.length, true}};
            jump.is_known = function_at(space, insn.target, &jump.callee);
            array_push(jumps, &jump);
        }
    }
}

/* Lists the function's tail calls, as struct jump. The caller frees the list. */
static UT_array *jumps_of(struct address_space *space, struct function *function)
{
    AUTO(array_free) UT_array *sites = calls_of(&function->die);
    UT_array *jumps = ARRAY_NEW(struct jump);
    const uint64_t bias = function->loaded.bias;

    ARRAY_FOREACH (struct call_site, site, sites) {
        struct jump jump = {
            .frame = {(site->return_address ?: site->address) + bias, site->return_address}};

        if (site->is_tail_call) {
            jump.is_known = find_callee(space, bias, site, &jump.callee);
            array_push(jumps, &jump);
        }
    }
    if (strstr(die_producer(&function->die), "clang"))
        add_undescribed(space, function, jumps);
    return jumps;
}

static bool may_lead_on(struct search *search, struct jump *jump);

static bool any_may_lead_on(struct search *search, struct function *function)
{
    if (!calls_list_every_tail_call(&function->die))
        return true;

    AUTO(array_free) UT_array *jumps = jumps_of(search->space, function);
    ARRAY_FOREACH (struct jump, jump, jumps)
        if (may_lead_on(search, jump))
            return true;
    return false;
}

static bool may_lead_on(struct search *search, struct jump *jump)
{
    struct function *function = &jump->callee;

    if (!jump->is_known)
        return true;
    for (size_t i = 0; i < search->visited_count; i++)
        if (search->visited[i] == function->die.addr)
            return false;
    if (function->die.addr == search->running.die.addr || search->visited_count == MAX_FUNCTIONS)
        return true;
    search->visited[search->visited_count++] = function->die.addr;
    return any_may_lead_on(search, function);
}

static bool find_only_way(struct search *search, struct function *function, struct jump *way)
{
    if (function->die.addr == search->running.die.addr ||
        !calls_list_every_tail_call(&function->die))
        return false;

    AUTO(array_free) UT_array *jumps = jumps_of(search->space, function);
    size_t count = 0;
    ARRAY_FOREACH (struct jump, jump, jumps) {
        search->visited[0] = function->die.addr;
        search->visited_count = 1;
        if (count < 2 && may_lead_on(search, jump)) {
            *way = *jump;
            count++;
        }
    }
    return count == 1 && way->frame.pc != function->loaded.bias;
}

/* Finds the function that the call before `return_address` went to. A call into another module
 * passes through a PLT stub, and perhaps the dynamic linker. While those are running, the callee
 * has not started, and this returns false. */
static bool find_first_callee(const struct search *search, uint64_t return_address,
                              struct function *callee)
{
    struct address_space *space = search->space;
    const struct module *running = search->running.loaded.module;
    struct loaded_module caller;
    struct call_site site;
    struct insn call;

    if (code_pattern_call_before(space, return_address, &call) && call.direct &&
        function_at(space, call.target, callee))
        return true;
    return address_space_module_at(space, return_address - 1, &caller) && running &&
           (search->running.die.addr || running != caller.module) &&
           !module_is_dynamic_linker(running) &&
           call_before(caller.module, return_address - caller.bias, &site) &&
           find_callee(space, caller.bias, &site, callee);
}

void tail_calls_between(struct address_space *space, uint64_t return_address, uint64_t pc,
                        struct tail_calls *calls)
{
    struct search search = {.space = space};
    struct jump way = {0};

    if (!function_at(space, pc, &search.running))
        search.running.die.addr = NULL;
    calls->count = 0;
    way.is_known = find_first_callee(&search, return_address, &way.callee);
    while (way.is_known && calls->count < MAX_TAIL_CALLS) {
        struct function function = way.callee;

        if (!find_only_way(&search, &function, &way))
            break;
        calls->frames[calls->count++] = way.frame;
    }
}

bool tail_calls_may_come_back(struct address_space *space, uint64_t pc)
{
    struct search search = {.space = space};

    return !function_at(space, pc, &search.running) || any_may_lead_on(&search, &search.running);
}

bool call_went_straight_to(struct address_space *space, uint64_t return_address, uint64_t pc)
{
    struct search search = {.space = space};
    struct function callee;

    return function_at(space, pc, &search.running) &&
           find_first_callee(&search, return_address, &callee) &&
           callee.die.addr == search.running.die.addr;
}
