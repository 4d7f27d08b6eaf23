/* Looks for signs of a merged store in the line table and in the control-flow graph. */
#include "client/lib/why/slice/store_line.h"

#include <string.h>

#include "client/lib/analysis/standard_library.h"
#include "debuginfo/address_space/statements.h"

enum { LINELESS_INSNS_MAX = 8, STRAIGHT_INSNS_MAX = 64 };

static struct source_frame source_of(struct address_space *space, const struct flow_node *node)
{
    const struct source_frame *sources;

    lines_at(space, node->insn.address, &sources);
    return sources[0];
}

/* Whether the instruction is in one of the program's functions, even if inlined from a library. */
static bool is_in_own_code(struct address_space *space, const struct flow_node *node)
{
    const struct source_frame *sources;
    const size_t count = lines_at(space, node->insn.address, &sources);

    return !frame_is_standard_library(&sources[count - 1]);
}

static bool is_same_function(const struct source_frame *a, const struct source_frame *b)
{
    return a->function && b->function && a->file && b->file && !strcmp(a->function, b->function) &&
           !strcmp(a->file, b->file);
}

/* The instruction itself if it has a line, or else one shortly before it that has. May be NULL. */
static const struct flow_node *nearest_with_line(struct address_space *space,
                                                 const struct flow_node *node)
{
    for (int i = 0; node && i < LINELESS_INSNS_MAX; i++) {
        if (source_of(space, node).line)
            return node;
        node = node->predecessor_count ? node->predecessors[0] : NULL;
    }
    return NULL;
}

/* gcc leaves the mark for the start of each statement in its own branch. So a store has the line of
 * another branch if a later statement starts before it, and its own does not. */
static bool follows_later_statement(struct address_space *space, const struct flow_node *node,
                                    const struct source_frame *store)
{
    bool has_later = false;

    for (int i = 0; node && i < STRAIGHT_INSNS_MAX; i++) {
        const struct source_frame source = source_of(space, node);
        const unsigned line =
            statement_line_from(space, node->insn.address, store->file, store->line);

        if (line == store->line)
            return false;
        has_later |= line && is_same_function(&source, store);
        node = node->predecessor_count == 1 ? node->predecessors[0] : NULL;
    }
    return has_later;
}

/* Whether branches join at the store's line, and one of them comes from a later line. A jump from a
 * higher address is left out, since that is how a loop repeats. */
static bool joins_later_branch(struct address_space *space, const struct flow_node *node,
                               const struct source_frame *store)
{
    for (int i = 0; i < STRAIGHT_INSNS_MAX && node->predecessor_count == 1 &&
                    source_of(space, node->predecessors[0]).line == store->line;
         i++)
        node = node->predecessors[0];
    for (size_t i = 0; node->predecessor_count > 1 && i < node->predecessor_count; i++) {
        const struct flow_node *branch = nearest_with_line(space, node->predecessors[i]);

        if (!branch || node->predecessors[i]->insn.address > node->insn.address)
            continue;

        const struct source_frame source = source_of(space, branch);
        if (is_same_function(&source, store) && source.line > store->line)
            return true;
    }
    return false;
}

struct store_line store_line_find(const struct snapshot *snapshot, uint64_t pc)
{
    struct address_space *space = snapshot->space;
    const struct flow_node *node =
        flow_graph_node(flow_graph_around(snapshot->subject->graphs, pc), pc);
    const struct flow_node *shown = nearest_with_line(space, node);

    if (!shown)
        return (struct store_line){.pc = pc};
    if (shown != node)
        return (struct store_line){shown->insn.address, is_in_own_code(space, shown)};

    const struct source_frame source = source_of(space, node);
    return (struct store_line){pc, source.file && !frame_is_standard_library(&source) &&
                                       (follows_later_statement(space, node, &source) ||
                                        joins_later_branch(space, node, &source))};
}
