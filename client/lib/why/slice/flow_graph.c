/* Builds control-flow graphs. A function is decoded from end to end, since the cases of a switch
 * are reached by no direct jump. */
#include "client/lib/why/slice/flow_graph.h"

#include "base/hash.h"
#include "debuginfo/address_space/statements.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/disassembly/instruction.h"
#include "debuginfo/unwind/entries.h"
#include "debuginfo/unwind/unwind.h"

enum { PIECES_MAX = 16, NODES_MAX = 100000, STUB_LENGTH_MAX = 6 };

struct flow_graphs {
    struct process *process;
    struct decoder *decoder;
    struct flow_graph *table;
};

struct flow_graphs *flow_graphs_new(struct process *process)
{
    struct flow_graphs *graphs = NEW(struct flow_graphs);

    *graphs = (struct flow_graphs){process, .decoder = decoder_new(process->arch)};
    return graphs;
}

static void free_graph(struct flow_graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        free((void *)graph->nodes[i].predecessors);
        free(graph->nodes[i].callee_name);
    }
    free(graph->nodes);
    free(graph);
}

void flow_graphs_free(struct flow_graphs *graphs)
{
    if (!graphs)
        return;
    HASH_FREE(graphs->table, free_graph);
    decoder_free(graphs->decoder);
    free(graphs);
}

/* RISC-V calls a distant function by putting its address into a register first. */
static void join_far_jump(const struct insn *before, struct insn *insn)
{
    const struct register_sum *sum = &before->sums[0];

    if ((insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP) && !insn->direct &&
        before->is_relative && before->sum_count && sum->destination == insn->target_register &&
        sum->base == REGISTER_NONE && sum->index == REGISTER_NONE) {
        insn->direct = true;
        insn->target += sum->displacement;
        insn->target_register = REGISTER_NONE;
    }
}

static bool decode_node(struct flow_graphs *graphs, uint64_t pc, struct flow_node *node)
{
    const struct arch *arch = graphs->process->arch;
    const struct memory code = address_space_code(graphs->process->space);
    const size_t size = code.read(&code, pc, node->code, sizeof node->code);

    if (!arch->decode(graphs->decoder, node->code, size, pc, &node->insn))
        return false;
    node->effects = arch->data_flow && arch->data_flow->effects
                        ? arch->data_flow->effects(arch, node->code, &node->insn)
                        : (struct insn_effects){.width = arch->word_size};
    return true;
}

static bool ends_block(const struct insn *insn)
{
    return insn->flow == FLOW_JUMP || insn->flow == FLOW_RETURN || insn->flow == FLOW_TRAP;
}

/* A function, or one of its cold parts. It is empty if there is none. */
static struct address_range piece_at(struct address_space *space, uint64_t pc)
{
    struct loaded_module loaded;
    struct cfi_entry entry;
    struct symbol symbol;

    if (address_space_module_at(space, pc, &loaded) &&
        cfi_find_entry(loaded.module, pc - loaded.bias, &entry))
        return (struct address_range){entry.start + loaded.bias, entry.end + loaded.bias};
    if (symbols_at(space, pc, &symbol) && symbol.is_function)
        return (struct address_range){symbol.address, symbol.address + symbol.size};
    return (struct address_range){0};
}

static void read_piece(struct flow_graphs *graphs, struct address_range piece, UT_array *nodes)
{
    struct flow_node node = {0};

    for (uint64_t pc = piece.start; pc < piece.end && utarray_len(nodes) < NODES_MAX;
         pc += node.insn.length) {
        const struct insn before = node.insn;

        if (!decode_node(graphs, pc, &node))
            return;
        join_far_jump(&before, &node.insn);
        array_push(nodes, &node);
    }
}

/* A function starts with an empty frame, while a cold part goes on with that of its function. */
static bool starts_function(struct address_space *space, uint64_t pc)
{
    const struct arch *arch = address_space_arch(space);
    struct symbol symbol;
    int64_t offset;
    int base;

    if (statement_is_in_plt(space, pc))
        return true;
    if (symbols_at(space, pc, &symbol))
        return symbol.address == pc && !symbol.is_fragment;
    return piece_at(space, pc).start == pc && unwind_cfa_rule(space, pc, false, &base, &offset) &&
           base == arch->sp && offset <= arch->word_size;
}

static UT_array *read_nodes(struct flow_graphs *graphs, uint64_t entry)
{
    struct address_space *space = graphs->process->space;
    UT_array *nodes = ARRAY_NEW(struct flow_node);
    struct address_range pieces[PIECES_MAX] = {piece_at(space, entry)};
    size_t count = 1;

    read_piece(graphs, pieces[0], nodes);
    for (size_t scanned = 0; scanned < utarray_len(nodes); scanned++) {
        struct flow_node *node = ARRAY_DATA(struct flow_node, nodes) + scanned;
        const uint64_t target = node->insn.target;
        bool is_outside = node->insn.direct && node->insn.flow != FLOW_CALL;

        for (size_t i = 0; i < count; i++)
            is_outside &= !range_holds(pieces[i], target);
        node->is_tail_call = is_outside && starts_function(space, target);
        if (is_outside && !node->is_tail_call && count < PIECES_MAX) {
            pieces[count] = piece_at(space, target);
            read_piece(graphs, pieces[count++], nodes);
        }
    }
    return nodes;
}

static int compare_nodes(const void *a, const void *b)
{
    const uint64_t first = ((const struct flow_node *)a)->insn.address;
    const uint64_t second = ((const struct flow_node *)b)->insn.address;

    return (first > second) - (first < second);
}

static int compare_address(const void *address, const void *node)
{
    const struct insn *insn = &((const struct flow_node *)node)->insn;
    const uint64_t wanted = *(const uint64_t *)address;

    return (wanted >= insn->address + insn->length) - (wanted < insn->address);
}

const struct flow_node *flow_graph_node(const struct flow_graph *graph, uint64_t address)
{
    return graph ? bsearch(&address, graph->nodes, graph->count, sizeof *graph->nodes,
                           compare_address)
                 : NULL;
}

static void add_edge(struct flow_graph *graph, const struct flow_node *from, uint64_t address)
{
    struct flow_node *to = (struct flow_node *)flow_graph_node(graph, address);

    if (!to)
        return;
    to->predecessors = (const struct flow_node **)xreallocarray(
        (void *)to->predecessors, to->predecessor_count + 1, sizeof(const struct flow_node *));
    to->predecessors[to->predecessor_count++] = from;
}

static bool does_nothing(const struct flow_node *node)
{
    return node->insn.flow == FLOW_NEXT && !node->insn.writes && !node->insn.operand_count &&
           !node->effects.sets_flags && !node->effects.vectors_written;
}

/* It is a switch if the function has code that nothing else leads to, and otherwise a tail call. */
static bool is_indirect_jump(const struct flow_node *node)
{
    return node->insn.flow == FLOW_JUMP && !node->insn.direct;
}

static void add_edges(struct flow_graph *graph)
{
    AUTO(array_free) UT_array *jumps = ARRAY_NEW(struct flow_node *);
    struct flow_node *const end = graph->nodes + graph->count;
    bool has_cases = false;

    for (struct flow_node *node = graph->nodes; node < end; node++) {
        if (node->insn.direct && node->insn.flow != FLOW_CALL)
            add_edge(graph, node, node->insn.target);
        if (is_indirect_jump(node))
            array_push(jumps, &node);
    }
    for (struct flow_node *node = graph->nodes; node < end; node++) {
        const bool is_unreached = !node->predecessor_count && node->insn.address != graph->entry;

        if (is_unreached && does_nothing(node))
            continue; /* padding */
        has_cases |= is_unreached;
        ARRAY_FOREACH (struct flow_node *, jump, jumps)
            if (is_unreached)
                add_edge(graph, *jump, node->insn.address);
        if (!ends_block(&node->insn))
            add_edge(graph, node, node->insn.address + node->insn.length);
    }
    ARRAY_FOREACH (struct flow_node *, jump, jumps)
        (*jump)->is_tail_call = !has_cases;
    for (struct flow_node *node = graph->nodes; node < end; node++)
        graph->may_return |=
            node->insn.flow == FLOW_RETURN || node->is_tail_call || is_indirect_jump(node);
}

const struct flow_graph *flow_graph_from(struct flow_graphs *graphs, uint64_t entry)
{
    struct flow_graph *graph;

    HASH_FIND(hh, graphs->table, &entry, sizeof entry, graph);
    if (!graph) {
        AUTO(array_free) UT_array *nodes = read_nodes(graphs, entry);

        graph = NEW(struct flow_graph);
        graph->entry = entry;
        graph->count = utarray_len(nodes);
        graph->nodes = (struct flow_node *)TAKE(nodes->d);
        nodes->i = nodes->n = 0;
        if (graph->count)
            qsort(graph->nodes, graph->count, sizeof *graph->nodes, compare_nodes);
        add_edges(graph);
        HASH_ADD(hh, graphs->table, entry, sizeof entry, graph);
    }
    return graph->count ? graph : NULL;
}

/* The function that a cold part belongs to has the same name, without ".cold". */
static uint64_t owner_of_fragment(struct address_space *space, const struct symbol *fragment)
{
    const char *suffix = strstr(fragment->name, " [clone .cold") ?: strstr(fragment->name, ".cold");
    AUTO_FREE char *name =
        xstrndup(fragment->name, suffix ? (size_t)(suffix - fragment->name) : SIZE_MAX);
    struct symbol owner;
    AUTO(error_free) struct error *error = symbols_find(space, name, &owner);

    return error ? 0 : owner.address;
}

const struct flow_graph *flow_graph_around(struct flow_graphs *graphs, uint64_t pc)
{
    struct address_space *space = graphs->process->space;
    const uint64_t start = piece_at(space, pc).start;
    struct symbol symbol;

    if (!start)
        return NULL;
    if (symbols_at(space, pc, &symbol) && symbol.is_fragment) {
        const struct flow_graph *whole = flow_graph_from(graphs, owner_of_fragment(space, &symbol));

        if (flow_graph_node(whole, pc))
            return whole;
    }
    return flow_graph_from(graphs, start);
}

/* A stub computes the address of its table entry, loads that, and jumps there. */
static uint64_t run_stub(struct flow_graphs *graphs, uint64_t pc)
{
    const struct process *process = graphs->process;
    const struct arch *arch = process->arch;
    struct registers registers = {0};
    struct flow_node node;

    for (int i = 0; i < STUB_LENGTH_MAX && decode_node(graphs, pc, &node); i++) {
        const struct insn *insn = &node.insn;
        uint8_t entry[sizeof(uint64_t)];
        uint64_t address;

        if (insn->operand_count)
            return insn_operand_address(arch, insn, insn->operands, &registers, REGISTERS_BEFORE,
                                        &address) &&
                           memory_read(&process->memory, address, entry, arch->word_size)
                       ? bytes_load(entry, arch->word_size, arch->big_endian)
                       : 0;
        if (insn->sum_count && insn->sums[0].base == REGISTER_NONE)
            register_set(&registers, insn->sums[0].destination, insn->sums[0].displacement);
        pc += insn->length;
    }
    return 0;
}

uint64_t flow_graphs_resolve(struct flow_graphs *graphs, uint64_t target)
{
    struct address_space *space = graphs->process->space;

    if (!statement_is_in_plt(space, target))
        return target;
    target = run_stub(graphs, target);
    return statement_is_in_plt(space, target) ? 0 : target;
}

uint64_t flow_graphs_target(struct flow_graphs *graphs, const struct flow_node *call)
{
    if (!call->callee && call->insn.direct)
        ((struct flow_node *)call)->callee = flow_graphs_resolve(graphs, call->insn.target);
    return call->callee;
}

static char *find_callee_name(struct flow_graphs *graphs, const struct flow_node *call)
{
    char name[INSN_TEXT_MAX];
    struct address_space *space = graphs->process->space;
    const struct memory code = address_space_code(space);
    struct symbol symbol;
    struct insn insn;

    if (instruction_read(space, graphs->decoder, &code, call->insn.address, &insn, name) &&
        strchr(name, '<') && !strstr(name, "*ABS*")) {
        const char *start = strchr(name, '<') + 1;

        return xstrndup(start, MIN(strcspn(start, "@"), strlen(start) - 1));
    }
    /* A static program's stub for an ifunc has no name, but the function that it chose has. */
    return xstrdup(symbols_at(space, flow_graphs_target(graphs, call), &symbol) ? symbol.name : "");
}

const char *flow_graphs_callee_name(struct flow_graphs *graphs, const struct flow_node *call)
{
    if (!call->callee_name)
        ((struct flow_node *)call)->callee_name = find_callee_name(graphs, call);
    return call->callee_name;
}
