/* Recognises library calls by the names that their callers use, so it needs no debug info of the
 * library. */
#include "client/lib/why/slice/call_site.h"

#include "client/lib/analysis/standard_library.h"
#include "debuginfo/address_space/symbols.h"

enum { LIBRARY_DEPTH_MAX = 24 };

static bool is_users_code(const struct snapshot *snapshot, size_t frame)
{
    const struct source_frame *sources;
    const size_t count = lines_at(
        snapshot->space, snapshot_pc(snapshot, frame) - snapshot->frames[frame].is_return_address,
        &sources);

    return sources[count - 1].line && !frame_is_standard_library(&sources[count - 1]);
}

/* A function that was reached through a pointer is known by its own symbol. Its first instruction
 * then stands for the call. */
static void take_entry_for_call(struct snapshot *snapshot, struct call_site *call)
{
    struct cursor *cursor = &call->cursor;
    struct symbol symbol;

    if (!cursor_at_frame(snapshot, call->frame, cursor) ||
        !symbols_at(snapshot->space, cursor->graph->entry, &symbol))
        return;
    call->callee = library_call_find(snapshot->subject->evidence, symbol.name);
    if (call->callee.kind == CALL_OTHER)
        return;
    cursor->registers = walk_to_entry(snapshot, cursor);
    cursor->node = flow_graph_node(cursor->graph, cursor->graph->entry);
}

bool call_site_find(struct snapshot *snapshot, struct call_site *call)
{
    const bool has_own_allocator = snapshot->subject->evidence->allocator_count;
    bool is_found = false;

    for (size_t frame = 0; frame < MIN(snapshot->frame_count - 1, LIBRARY_DEPTH_MAX); frame++) {
        struct call_site candidate = {.frame = frame};

        if (cursor_at_call_of(snapshot, frame, &candidate.cursor))
            candidate.callee = cursor_callee(snapshot, &candidate.cursor);
        if (candidate.callee.kind == CALL_OTHER)
            take_entry_for_call(snapshot, &candidate);
        if (candidate.callee.kind != CALL_OTHER) {
            *call = candidate;
            is_found = true;
        }
        if (is_found && !has_own_allocator && is_users_code(snapshot, frame + 1))
            break;
    }
    return is_found;
}

struct location location_of_argument(const struct arch *arch, size_t position)
{
    return location_of_register(arch->arguments[position], arch->word_size);
}

struct estimate call_site_argument(struct snapshot *snapshot, const struct call_site *call,
                                   size_t position)
{
    const struct location location = location_of_argument(snapshot->arch, position);
    const struct estimate outside = evaluate_location(snapshot, &call->cursor, location);
    struct cursor inside;

    if ((outside.is_known && !outside.used_memory) ||
        !cursor_at_frame(snapshot, call->frame, &inside))
        return outside;

    const struct registers entry = walk_to_entry(snapshot, &inside);
    return register_known(&entry, location.number)
               ? (struct estimate){.is_known = true, .value = entry.value[location.number]}
               : outside;
}
