/* Finding the function of an address, and keeping what its analysis found. */
#include "debuginfo/tracking/tracking.h"

#include <dwarf.h>
#include <uthash.h>

#include "base/text.h"
#include "debuginfo/elf/state.h"
#include "debuginfo/tracking/flow.h"

struct analysis {
    const void *function; /* the address of its DIE */
    UT_array *sites;
    enum access_reason otherwise;
    UT_hash_handle hh;
};

struct tracker {
    struct decoder *decoder;
    struct statics *statics;
    struct analysis *analyses;
    const struct analysis *last;
};

static void tracker_free(void *data)
{
    struct tracker *tracker = data;
    struct analysis *analysis = tracker->analyses;

    HASH_CLEAR(hh, tracker->analyses);
    while (analysis) {
        AUTO_FREE struct analysis *done = analysis;

        analysis = done->hh.next;
        array_free(done->sites);
    }
    statics_free(tracker->statics);
    decoder_free(tracker->decoder);
    free(tracker);
}

static struct tracker *tracker_of(const struct arch *arch, struct module *module)
{
    struct module_slot *slot = &module->parts[PART_TRACKING];

    if (!slot->data) {
        const struct tracker tracker = {decoder_new(arch), statics_new(arch, module), .last = NULL};

        *slot = (struct module_slot){xmemdup(&tracker, sizeof(tracker)), tracker_free};
    }
    return slot->data;
}

static const struct analysis *analysis_of(struct tracker *tracker, struct module *module,
                                          Dwarf_Die *die)
{
    struct analysis *analysis;

    HASH_FIND_PTR(tracker->analyses, &die->addr, analysis);
    if (analysis)
        return analysis;
    AUTO(function_free)
    struct function *function = function_new(tracker->decoder, module, tracker->statics, die);
    analysis = NEW(struct analysis);
    analysis->function = die->addr;
    analysis->sites = ARRAY_NEW(struct named_site);
    analysis->otherwise = function ? REASON_UNDESCRIBED : REASON_TOO_LARGE;
    if (function)
        flow_analyse(function, analysis->sites);
    HASH_ADD_PTR(tracker->analyses, function, analysis);
    return analysis;
}

static int compare_sites(const void *first, const void *second)
{
    const struct named_site *a = first, *b = second;

    return a->pc != b->pc ? (a->pc > b->pc) - (a->pc < b->pc) : a->operand - b->operand;
}

static const struct named_site *find_site(const struct analysis *analysis,
                                          const struct named_site *wanted)
{
    return analysis && utarray_len(analysis->sites)
               ? utarray_find(analysis->sites, wanted, compare_sites)
               : NULL;
}

struct typed_access tracking_access(struct space *space, uint64_t pc, size_t operand)
{
    Dwarf_Die scopes[MODULE_MAX_SCOPES];
    struct loaded_module loaded;

    if (!space_module_at(space, pc, &loaded) || !loaded.module->image ||
        !module_dwarf(loaded.module))
        return (struct typed_access){.reason = REASON_NO_DEBUG_INFO};
    struct tracker *tracker = tracker_of(space_arch(space), loaded.module);
    const struct named_site wanted = {pc - loaded.bias, .operand = (int)operand};
    const struct named_site *site = find_site(tracker->last, &wanted);
    if (site)
        return site->access;

    const size_t count = module_scopes(loaded.module, wanted.pc, scopes);
    if (count && dwarf_srclang(&scopes[count - 1]) == DW_LANG_Mips_Assembler)
        return (struct typed_access){.reason = REASON_ASSEMBLY};
    if (count < 2)
        return (struct typed_access){.reason = REASON_NO_DEBUG_INFO};
    tracker->last = analysis_of(tracker, loaded.module, &scopes[count - 2]);
    site = find_site(tracker->last, &wanted);
    return site ? site->access : (struct typed_access){.reason = tracker->last->otherwise};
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

    layout_find(access->type, first_bytes, false, &place, &path);
    if (last && !place.scalar) {
        utstring_clear(&path);
        layout_find(access->type, last_byte, false, &place, &path);
    }
    utstring_printf(out, "%s", utstring_body(&path) + (*utstring_body(&path) == '.'));
}
