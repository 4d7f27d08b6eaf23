/* Keeps a target's patches, and the trampolines that they jump to. */
#include "daemon/engine/inline/patches.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { AREAS_MAX = 24, COPIES_MAX = 1200 };

struct code_context {
    const UT_array *areas;
    const struct target *target;
};

void areas_clear(UT_array *areas)
{
    ARRAY_FOREACH (struct area, area, areas) {
        plan_done(&area->plan);
        trampolines_done(&area->trampolines);
    }
    utarray_clear(areas);
}

void areas_hide_patches(const UT_array *areas, uint64_t address, uint8_t *bytes, size_t size)
{
    ARRAY_FOREACH (const struct area, area, areas) {
        if (!area->trampolines.patches || !ranges_overlap(address, size, area->segment.start,
                                                          area->segment.end - area->segment.start))
            continue;
        ARRAY_FOREACH (const struct patch, patch, area->trampolines.patches)
            for (size_t i = 0; i < patch->size; i++)
                if (patch->address + i - address < size)
                    bytes[patch->address + i - address] = patch->original[i];
    }
}

static size_t read_unpatched(const struct memory *memory, uint64_t address, void *buffer,
                             size_t size)
{
    const struct code_context *context = memory->context;
    const struct memory patched = target_memory(context->target);
    const size_t got = patched.read(&patched, address, buffer, size);

    areas_hide_patches(context->areas, address, buffer, got);
    return got;
}

static bool is_in_hook(const UT_array *areas, uint64_t address, uint64_t size)
{
    ARRAY_FOREACH (const struct area, area, areas)
        if (area->has_hooks)
            ARRAY_FOREACH (const struct copy, copy, area->plan.copies)
                if (ranges_overlap(address, size, copy->insn.address, copy->insn.length))
                    return true;
    return false;
}

/* A copy of an instruction would pass a breakpoint of any kind unseen. */
static bool is_taken(const struct code_source *source, uint64_t address, uint64_t size)
{
    const struct code_context *context = source->memory.context;

    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (probe, context->target, engine_id)
            if (ranges_overlap(address, size, probe->state->address, MAX(probe->state->size, 1)))
                return true;
    return is_in_hook(context->areas, address, size);
}

static struct code_source source_of(const struct code_context *context,
                                    const struct segment *segment)
{
    return (struct code_source){{read_unpatched, context}, segment->start, segment->end, is_taken};
}

/* NULL if there are too many. */
static struct area *area_for(UT_array *areas, const struct segment *segment, bool has_hooks)
{
    ARRAY_FOREACH (struct area, area, areas)
        if (area->segment.start == segment->start && area->has_hooks == has_hooks)
            return area;
    if (utarray_len(areas) == AREAS_MAX)
        return NULL;

    struct area *area =
        array_push(areas, &(struct area){.segment = *segment, .has_hooks = has_hooks});
    plan_init(&area->plan);
    return area;
}

const char *areas_plan_store(UT_array *areas, const struct target *target,
                             const struct images *images, uint64_t trap_pc)
{
    const struct segment *segment = images_segment_at(images, trap_pc - 1, 1);
    const struct code_context context = {areas, target};

    if (!segment || !segment->is_code ||
        (images_mapping_at(images, trap_pc - 1)->protection & PROT_WRITE))
        return "its code is made or changed while the program runs";

    const struct code_source source = source_of(&context, segment);
    struct area *area = area_for(areas, segment, false);
    if (!area || utarray_len(area->plan.copies) >= COPIES_MAX)
        return "too many stores are patched already";

    const char *refusal = plan_store(&area->plan, &source, trap_pc);
    area->is_outdated |= !refusal;
    return refusal;
}

bool areas_plan_hooks(UT_array *areas, const struct target *target, const struct images *images)
{
    const struct code_context context = {areas, target};

    ARRAY_FOREACH (const struct segment, segment, images->segments) {
        if (!segment->makes_calls || images_segment_at(images, segment->start, 1) != segment)
            continue;

        const struct code_source source = source_of(&context, segment);
        struct area *area = area_for(areas, segment, true);
        if (!area || !plan_hooks(&area->plan, &source))
            return false;
        area->is_outdated = utarray_len(area->plan.entries);
    }
    return true;
}

/* Code that is no longer ours is left alone: its library may have been unloaded. A uprobe may have
 * taken the first byte, and will put the file's back. */
static void unpatch(const struct area *area, const struct tracee *tracee)
{
    const UT_array *patches = area->trampolines.patches;

    for (size_t i = patches ? utarray_len(patches) : 0; i-- > 0;) {
        const struct patch *patch = &ARRAY_DATA(const struct patch, patches)[i];
        uint8_t now[PATCH_MAX];

        if (!tracee_peek(tracee, patch->address, now, patch->size) ||
            memcmp(now + 1, patch->bytes + 1, patch->size - 1) != 0)
            continue;

        const size_t first = now[0] != patch->bytes[0];
        tracee_poke(tracee, patch->address + first, patch->original + first, patch->size - first);
    }
}

static struct error *map_area(struct area *area, struct region *region, struct service *service,
                              struct images *images)
{
    const uint64_t address = images_claim_near(images, &area->segment, TRAMPOLINES_AREA_SIZE);

    if (address && INJECT(&service->injection, "mmap", address, TRAMPOLINES_AREA_SIZE,
                          PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
                          UINT64_MAX, 0) == (int64_t)address)
        area->address = address;
    return area->address && region_guard(region, area->address, TRAMPOLINES_AREA_SIZE) &&
                   region_guard(region, area->segment.start,
                                area->segment.end - area->segment.start)
               ? NULL
               : error_new(ERROR_UNSUPPORTED, "there is no room for trampolines near the code");
}

/* The program may have changed its code since the earlier parts of the plan were made. */
static bool is_as_planned(const struct area *area, const struct tracee *tracee)
{
    uint8_t code[INSN_MAX_LENGTH];

    ARRAY_FOREACH (const struct copy, copy, area->plan.copies)
        if (!tracee_peek(tracee, copy->insn.address, code, copy->insn.length) ||
            memcmp(code, copy->insn.bytes, copy->insn.length) != 0)
            return false;
    return true;
}

/* Whether the kernel still has the file's own page there. It must have been read. */
static bool is_file_page(const struct target *target, uint64_t page)
{
    enum { FILE_PAGE_BIT = 61 };
    AUTO_CLOSE int live = proc_open_live(target->dir);
    AUTO_CLOSE int pagemap = openat(live, "pagemap", O_RDONLY | O_CLOEXEC);
    uint64_t entry;

    return pread(pagemap, &entry, sizeof entry, (off_t)(page / INLINE_PAGE * sizeof entry)) ==
               sizeof entry &&
           (entry >> FILE_PAGE_BIT & 1);
}

/* A thread between a short jump and its hole would be lost if the page went back to the file's. */
static bool has_short_jump(const struct area *area, uint64_t page)
{
    ARRAY_FOREACH (const struct entry, entry, area->plan.entries)
        if (entry->hole &&
            (entry->address - page < INLINE_PAGE || entry->hole - page < INLINE_PAGE))
            return true;
    return false;
}

/* Call before the area's new patches are applied. */
static void update_clean_pages(const struct area *area, struct region *region)
{
    struct inline_config *config = &region->config;
    uint64_t previous = 0;

    ARRAY_FOREACH (const struct copy, copy, area->plan.copies) {
        const uint64_t page = copy->insn.address & -INLINE_PAGE;
        uint64_t index = 0;

        while (index < config->clean_page_count && config->clean_pages[index] != page)
            index++;
        if (TAKE_AS(previous, page) != page && index == config->clean_page_count &&
            index < INLINE_CLEAN_PAGES_MAX && is_file_page(region->target, page))
            config->clean_pages[config->clean_page_count++] = page;
    }
    for (uint64_t i = config->clean_page_count; i-- > 0;)
        if (has_short_jump(area, config->clean_pages[i]))
            config->clean_pages[i] = config->clean_pages[--config->clean_page_count];
}

static bool apply(struct area *area, struct region *region)
{
    const struct tracee *tracee = region->target->tracee;
    struct trampolines *trampolines = &area->trampolines;
    const UT_string *code = &trampolines->assembler.code;

    unpatch(area, tracee);
    trampolines_done(trampolines);

    bool is_done = is_as_planned(area, tracee) &&
                   trampolines_write(trampolines, &area->plan, area->address, region->address,
                                     &region->config) &&
                   tracee_poke(tracee, trampolines->assembler.address, utstring_body(code),
                               utstring_len(code));
    if (is_done)
        ARRAY_FOREACH (struct patch, patch, trampolines->patches)
            is_done &= tracee_peek(tracee, patch->address, patch->original, patch->size);
    if (!area->has_hooks)
        update_clean_pages(area, region);
    if (!is_done || !region_send_config(region)) {
        trampolines_done(trampolines);
        return false;
    }
    ARRAY_FOREACH (const struct patch, patch, trampolines->patches)
        if (!tracee_poke(tracee, patch->address, patch->bytes, patch->size))
            return false;
    return true;
}

struct error *areas_apply(UT_array *areas, struct region *region, struct service *service,
                          struct images *images)
{
    ARRAY_FOREACH (struct area, area, areas)
        if (area->is_outdated && !area->address)
            TRY(map_area(area, region, service, images));

    bool is_done = region_send_config(region);
    ARRAY_FOREACH (struct area, area, areas)
        is_done = is_done && (!TAKE_AS(area->is_outdated, false) || apply(area, region));
    return is_done ? NULL : error_new(ERROR_UNSUPPORTED, "the code could not be patched");
}

void areas_unpatch(const UT_array *areas, const struct tracee *tracee, bool hooks_too)
{
    ARRAY_FOREACH (const struct area, area, areas)
        if (hooks_too || !area->has_hooks)
            unpatch(area, tracee);
}

void areas_unmap(const UT_array *areas, struct service *service)
{
    ARRAY_FOREACH (const struct area, area, areas)
        if (area->address)
            INJECT(&service->injection, "munmap", area->address, TRAMPOLINES_AREA_SIZE);
}

bool areas_find_mark(const UT_array *areas, uint64_t pc, struct mark *mark)
{
    ARRAY_FOREACH (const struct area, area, areas) {
        const struct mark *found = trampolines_find(&area->trampolines, pc);

        if (found) {
            *mark = *found;
            return true;
        }
    }
    return false;
}

bool areas_have_hook(const UT_array *areas, uint64_t address)
{
    return is_in_hook(areas, address, 1);
}
