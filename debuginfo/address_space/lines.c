/* Maps a code address to its function, file and line, including the calls that are inlined
 * there. */
#include "debuginfo/address_space/lines.h"

#include <ctype.h>
#include <dwarf.h>

#include "base/hash.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/address_space/symbol_query.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/line_table.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/names/names.h"

struct place {
    uint64_t pc;
    UT_hash_handle hh;
    size_t count;
    struct source_frame frames[];
};

static void places_free(void *data)
{
    struct place *table = data;

    HASH_FREE(table, free);
}

/* Fills in the frames at `address`, innermost first, and returns their count. If DWARF has no
 * function there, the last frame has no name. */
static size_t frames_from_dwarf(struct module *module, uint64_t address,
                                struct source_frame frames[MODULE_MAX_SCOPES])
{
    struct line_table *table = line_table_at(module, address);
    const struct line_row *row = table ? line_table_find(table, address) : NULL;
    Dwarf_Die scopes[MODULE_MAX_SCOPES];
    const size_t count = module_scopes(module, address, scopes);
    struct source_frame *frame = frames;
    uint64_t file;

    *frame = (struct source_frame){.module = module->path};
    if (row) {
        frame->file = line_table_file_path(table, row->file);
        frame->line = row->line;
    }
    for (size_t i = 0; i + 1 < count; i++) {
        const int tag = dwarf_tag(&scopes[i]);

        if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
            continue;
        char *name = die_function_name(module, &scopes[i]);
        frame->function = name ? module_keep(module, name) : NULL;
        if (tag == DW_TAG_subprogram)
            break;
        frame->inlined = true;
        *++frame = (struct source_frame){.module = module->path,
                                         .line = die_constant(&scopes[i], DW_AT_call_line)};
        if (table && die_number(&scopes[i], DW_AT_call_file, &file))
            frame->file = line_table_file_path(table, file);
    }
    return frame - frames + 1;
}

static struct place *place_new(struct address_space *space, uint64_t pc)
{
    struct source_frame frames[MODULE_MAX_SCOPES] = {0};
    struct loaded_module loaded;
    struct symbol symbol;
    size_t count = 1;

    if (address_space_module_at(space, pc, &loaded))
        count = frames_from_dwarf(loaded.module, pc - loaded.bias, frames);
    if (!frames[count - 1].function && symbols_at(space, pc, &symbol))
        frames[count - 1].function = symbol.name;

    struct place *place = xcalloc(1, sizeof(*place) + count * sizeof(frames[0]));
    place->pc = pc;
    place->count = count;
    memcpy(place->frames, frames, count * sizeof(frames[0]));
    return place;
}

size_t lines_at(struct address_space *space, uint64_t pc, const struct source_frame **frames)
{
    struct place *table = space->parts[PART_FRAMES].data, *place;
    struct symbol symbol;

    HASH_FIND(hh, table, &pc, sizeof(pc), place);
    if (!place) {
        place = place_new(space, pc);
        HASH_ADD(hh, table, pc, sizeof(pc), place);
        space->parts[PART_FRAMES] = (struct cached_part){table, places_free};
    } else if (!place->frames[0].module && symbols_at(space, pc, &symbol)) {
        place->frames[0].function = symbol.name; /* a JIT compiler may have named it since */
    }
    *frames = place->frames;
    return place->count;
}

bool lines_frame_is(struct address_space *space, uint64_t pc, const char *function)
{
    AUTO(symbol_query_done) struct symbol_query query;
    AUTO(array_free) UT_array *aliases = ARRAY_NEW(struct symbol_match);
    const struct source_frame *frames;
    const size_t count = lines_at(space, pc, &frames);
    struct loaded_module loaded;
    struct symbol symbol;

    symbol_query_parse(function, &query);
    const bool in_module = address_space_module_at(space, pc, &loaded);
    for (size_t i = 0; i < count; i++)
        if (frames[i].function && scoped_name_fit(&query.scoped, frames[i].function) &&
            (!query.qualifier || path_ends_with(frames[i].file ?: "", query.qualifier) ||
             (in_module && module_is_called(loaded.module, query.qualifier))))
            return true;
    for (enum symbol_source source = 0; in_module && source < SYMBOLS_SOURCE_COUNT; source++)
        symbol_query_collect(&query, &loaded, source, aliases);
    ARRAY_FOREACH (const struct symbol_match, alias, aliases)
        if (pc - loaded.bias - alias->symbol->address < alias->symbol->size)
            return true;
    return !query.qualifier && symbols_at(space, pc, &symbol) &&
           name_is_redirected(query.name, symbol.name);
}

unsigned lines_location_depth(struct address_space *space, uint64_t pc, const char *location)
{
    AUTO(symbol_query_done) struct symbol_query query;
    const struct source_frame *frames;
    const size_t count = lines_at(space, pc, &frames);

    symbol_query_parse(location + strspn(location, " *"), &query);
    const bool is_number = isdigit((unsigned char)query.name[0]);
    for (size_t i = 0; i < count; i++)
        if (is_number ? query.qualifier && frames[i].line == strtoul(query.name, NULL, 10) &&
                            path_ends_with(frames[i].file ?: "", query.qualifier)
                      : frames[i].function && scoped_name_fit(&query.scoped, frames[i].function))
            return i;
    /* No frame has that name, so it is a symbol alias. Only the outermost function can have one. */
    return is_number ? 0 : count - 1;
}
