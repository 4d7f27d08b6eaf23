/* Finds the function at an address, analyses it once, and caches the result. */
#include "debuginfo/typeinfer/typeinfer.h"

#include <dwarf.h>

#include "base/hash.h"
#include "base/text.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/typeinfer/flow.h"
#include "debuginfo/unwind/unwind.h"

struct analysis {
    const void *function; /* the address of its DIE */
    UT_array *sites;
    bool is_too_large;
    UT_hash_handle hh;
};

struct module_analyses {
    struct decoder *decoder;
    struct statics *statics;
    struct analysis *by_function;
    const struct analysis *last;
};

static void analysis_free(struct analysis *analysis)
{
    array_free(analysis->sites);
    free(analysis);
}

static void module_analyses_free(void *data)
{
    struct module_analyses *analyses = data;

    HASH_FREE(analyses->by_function, analysis_free);
    statics_free(analyses->statics);
    decoder_free(analyses->decoder);
    free(analyses);
}

static struct module_analyses *module_analyses_of(const struct arch *arch, struct module *module)
{
    struct cached_part *slot = &module->parts[PART_TYPE_INFERENCE];

    if (!slot->data) {
        const struct module_analyses analyses = {decoder_new(arch), statics_new(arch, module),
                                                 .last = NULL};

        *slot = (struct cached_part){xmemdup(&analyses, sizeof(analyses)), module_analyses_free};
    }
    return slot->data;
}

static const struct analysis *analysis_of(struct module_analyses *analyses, struct module *module,
                                          Dwarf_Die *die)
{
    struct analysis *analysis;

    HASH_FIND_PTR(analyses->by_function, &die->addr, analysis);
    if (analysis)
        return analysis;
    AUTO(function_free)
    struct function *function = function_new(analyses->decoder, module, analyses->statics, die);
    analysis = NEW(struct analysis);
    analysis->function = die->addr;
    analysis->sites = ARRAY_NEW(struct operand_result);
    analysis->is_too_large = !function;
    if (function)
        flow_analyse(function, analysis->sites);
    HASH_ADD_PTR(analyses->by_function, function, analysis);
    return analysis;
}

/* The first access at or after the given operand of the instruction at `pc`, or NULL. */
static const struct operand_result *result_from(const struct analysis *analysis, uint64_t pc,
                                                size_t operand)
{
    const struct operand_result *sites = ARRAY_DATA(const struct operand_result, analysis->sites);
    size_t low = 0, high = utarray_len(analysis->sites);

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (sites[middle].pc < pc ||
            (sites[middle].pc == pc && (size_t)sites[middle].operand < operand))
            low = middle + 1;
        else
            high = middle;
    }
    return utarray_eltptr(analysis->sites, low);
}

/* Finds the analysis of the function at `*pc`, and turns `*pc` into an address in the file. Returns
 * the reason if there is no analysis. */
static enum access_reason find_analysis(struct address_space *space, uint64_t *pc,
                                        const struct analysis **analysis)
{
    Dwarf_Die scopes[MODULE_MAX_SCOPES];
    struct loaded_module loaded;

    if (!address_space_module_at(space, *pc, &loaded) || !loaded.module->image ||
        !module_dwarf(loaded.module))
        return REASON_NO_DEBUG_INFO;
    struct module_analyses *analyses = module_analyses_of(address_space_arch(space), loaded.module);
    *pc -= loaded.bias;

    const struct operand_result *site = analyses->last ? result_from(analyses->last, *pc, 0) : NULL;
    if (!site || site->pc != *pc) {
        const size_t count = module_scopes(loaded.module, *pc, scopes);

        if (count && dwarf_srclang(&scopes[count - 1]) == DW_LANG_Mips_Assembler)
            return REASON_ASSEMBLY;
        if (count < 2)
            return REASON_NO_DEBUG_INFO;
        analyses->last = analysis_of(analyses, loaded.module, &scopes[count - 2]);
    }
    *analysis = analyses->last;
    return analyses->last->is_too_large ? REASON_TOO_LARGE : REASON_NONE;
}

struct typed_access typeinfer_access(struct address_space *space, uint64_t pc, size_t operand)
{
    const struct analysis *analysis;
    const enum access_reason reason = find_analysis(space, &pc, &analysis);
    const struct operand_result *site = reason ? NULL : result_from(analysis, pc, operand);

    if (site && site->pc == pc)
        return site->access;
    return (struct typed_access){.reason = reason ?: REASON_UNDESCRIBED};
}

bool typeinfer_previous(struct address_space *space, uint64_t pc, struct typed_access *access)
{
    const struct memory code = address_space_code(space);
    const struct analysis *analysis;
    uint64_t own = pc, start;
    struct insn insn;

    *access = (struct typed_access){.reason = find_analysis(space, &own, &analysis)};
    if (access->reason) {
        AUTO(decoder_free) struct decoder *decoder = decoder_new(address_space_arch(space));

        return address_space_instruction_boundary(space, pc - 1, &start) &&
               decoder_previous(decoder, &code, start, pc, &insn) && insn.operand_count &&
               insn.flow == FLOW_NEXT;
    }
    for (const struct operand_result *site =
             result_from(analysis, own - MIN(own, INSN_MAX_LENGTH), 0);
         site && site->pc < own; site = utarray_next(analysis->sites, site)) {
        if (site->next == own) {
            *access = site->access;
            return true;
        }
    }
    return false;
}

static struct statics *statics_at(struct address_space *space, uint64_t address, uint64_t *bias)
{
    struct loaded_module loaded;

    if (!address_space_module_at(space, address, &loaded) || !loaded.module->image)
        return NULL;
    *bias = loaded.bias;
    return module_analyses_of(address_space_arch(space), loaded.module)->statics;
}

const char *typeinfer_table_symbol(struct address_space *space, uint64_t address)
{
    uint64_t bias;
    struct statics *statics = statics_at(space, address, &bias);

    return statics ? statics_table_symbol(statics, address - bias) : NULL;
}

bool typeinfer_global_pointer(struct address_space *space, uint64_t pc, uint64_t *value)
{
    const int index = address_space_arch(space)->linkage->global_pointer;
    struct abstract_value values[ARCH_MAX_REGISTERS];
    uint64_t bias;
    struct statics *statics = statics_at(space, pc, &bias);

    if (!statics || index == REGISTER_NONE ||
        !(statics_fixed_registers(statics, values) & REGISTER_BIT(index)))
        return false;
    *value = values[index].offset + bias;
    return true;
}

const char *access_reason_text(enum access_reason reason)
{
    static const char *const texts[REASON_COUNT] = {
        [REASON_SAVE] = "register save",
        [REASON_CANARY] = "stack canary",
        [REASON_NO_DEBUG_INFO] = "no debug info",
        [REASON_ASSEMBLY] = "assembly code",
        [REASON_TOO_LARGE] = "function too large",
        [REASON_UNDESCRIBED] = "no variable describes the pointer",
        [REASON_VOID] = "void pointer",
        [REASON_INCOMPLETE] = "type is only declared",
        [REASON_CALL] = "pointer from a call of unknown type",
        [REASON_LOADED] = "pointer from unnamed memory",
        [REASON_DISAGREE] = "paths disagree",
        [REASON_COMPUTED] = "computed address",
        [REASON_CAST] = "cast: does not fit the pointer's type",
        [REASON_INDEX] = "index fits no array",
        [REASON_TEMPORARY] = "stack temporary",
        [REASON_LITERAL] = "literal or jump table",
        [REASON_THREAD_BLOCK] = "thread control block",
    };

    return texts[reason];
}

void access_field(const struct typed_access *access, bool last, UT_string *out)
{
    const struct extent first_bytes = {access->offset, access->is_indexed, access->size};
    const struct extent last_byte = {access->offset + access->size - 1, access->is_indexed, 1};
    struct place place;
    AUTO_TEXT(path);

    type_layout_find(access->type, first_bytes, false, &place, &path);
    if (last && !place.scalar) {
        utstring_clear(&path);
        type_layout_find(access->type, last_byte, false, &place, &path);
    }
    utstring_printf(out, "%s", utstring_body(&path) + (*utstring_body(&path) == '.'));
}
