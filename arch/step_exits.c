/* Finds where a thread can be after one instruction, for single-stepping with breakpoints.
 *
 * A trap between a load-reserved and its store-conditional makes the store fail at every retry, so
 * such a sequence has to run whole. The sequence is every instruction on a path from the load to
 * such a store, however the paths are laid out. Its exits are the edges that leave it. */
#include "arch/decoder.h"
#include "arch/insn_builder.h"

/* RISC-V promises progress to sequences of 16 instructions, and arm64 to those of 32. The search
 * also visits some of the code around them. */
enum { MAX_NODES = 128, NO_NODE = -1 };

struct node {
    uint64_t address;
    struct insn insn;
    int successors[2];
    bool inside;
};

/* The first node is the load-reserved. */
struct graph {
    struct node nodes[MAX_NODES];
    int count;
};

struct exits {
    uint64_t *addresses;
    size_t count;
};

static int find_node(const struct graph *graph, uint64_t address)
{
    for (int i = 0; i < graph->count; i++)
        if (graph->nodes[i].address == address)
            return i;
    return NO_NODE;
}

static int add_node(struct graph *graph, uint64_t address)
{
    const int known = find_node(graph, address);

    if (known != NO_NODE || graph->count == MAX_NODES)
        return known;
    graph->nodes[graph->count] = (struct node){address, .successors = {NO_NODE, NO_NODE}};
    return graph->count++;
}

static bool falls_through(const struct insn *insn)
{
    return insn->flow == FLOW_NEXT || insn->flow == FLOW_BRANCH;
}

static bool may_jump(const struct insn *insn)
{
    return insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH;
}

static void explore(struct graph *graph, struct decoder *decoder, const struct memory *memory)
{
    for (int i = 0; i < graph->count; i++) {
        struct node *node = &graph->nodes[i];
        const struct insn *insn = &node->insn;

        if (!decoder_read(decoder, memory, node->address, &node->insn, NULL) ||
            (i > 0 && insn->load_reserved))
            continue;
        node->inside = insn->store_conditional;
        if (falls_through(insn) && !insn->store_conditional)
            node->successors[0] = add_node(graph, insn->address + insn->length);
        if (may_jump(insn) && insn->direct)
            node->successors[1] = add_node(graph, insn->target);
    }
}

/* A path back through the load starts a new attempt, so it does not count. */
static bool leads_inside(const struct graph *graph, int successor)
{
    return successor > 0 && graph->nodes[successor].inside;
}

static void mark_inside(struct graph *graph)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = graph->count - 1; i >= 0; i--) {
            struct node *node = &graph->nodes[i];

            if (!node->inside && (leads_inside(graph, node->successors[0]) ||
                                  leads_inside(graph, node->successors[1])))
                changed = node->inside = true;
        }
    }
}

static bool add_exit(struct exits *exits, const struct graph *graph, uint64_t address)
{
    const int node = find_node(graph, address);

    if (node != NO_NODE && graph->nodes[node].inside)
        return true;
    for (size_t i = 0; i < exits->count; i++)
        if (exits->addresses[i] == address)
            return true;
    if (exits->count == STEP_MAX_EXITS)
        return false;
    exits->addresses[exits->count++] = address;
    return true;
}

static bool find_exits(const struct graph *graph, const struct arch *arch,
                       struct registers unchanged, const struct memory *memory, struct exits *exits)
{
    const struct node *const end = graph->nodes + graph->count;

    for (const struct node *node = graph->nodes; node < end; node++)
        if (node->inside)
            unchanged.known &= ~node->insn.writes;

    for (const struct node *node = graph->nodes; node < end; node++) {
        const struct insn *insn = &node->insn;
        uint64_t target;

        if (!node->inside)
            continue;
        if (falls_through(insn) && !add_exit(exits, graph, insn->address + insn->length))
            return false;
        if (may_jump(insn) && !(insn_destination(arch, insn, &unchanged, memory, &target) &&
                                add_exit(exits, graph, target)))
            return false;
    }
    return true;
}

size_t decoder_step_exits(struct decoder *decoder, const struct insn *insn,
                          const struct registers *registers, const struct memory *memory,
                          uint64_t exits[STEP_MAX_EXITS])
{
    const struct arch *arch = decoder_arch(decoder);

    if (insn->load_reserved) {
        AUTO_FREE struct graph *graph = NEW(struct graph);
        struct exits found = {exits, 0};

        add_node(graph, insn->address);
        explore(graph, decoder, memory);
        mark_inside(graph);
        if (graph->nodes[0].inside)
            return find_exits(graph, arch, *registers, memory, &found) ? found.count : 0;
    }
    if (insn->flow == FLOW_NEXT || insn->flow == FLOW_SYSCALL || insn->flow == FLOW_TRAP) {
        exits[0] = insn->address + insn->length;
        return 1;
    }
    if (arch->next_pc(insn, registers, memory, &exits[0]))
        return 1;
    /* The general registers do not decide it, as with a branch on a floating-point value. */
    if (insn->flow != FLOW_BRANCH || !insn_destination(arch, insn, registers, memory, &exits[0]))
        return 0;
    exits[1] = insn->address + insn->length;
    return exits[0] == exits[1] ? 1 : 2;
}
