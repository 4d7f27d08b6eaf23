/* The control-flow graph of a function, with its edges pointing backwards. It is read from the
 * machine code alone, so it needs no debug info. */
#pragma once

#include "arch/data_flow.h"
#include "arch/decoder.h"
#include "client/lib/target/process.h"

struct address_range {
    uint64_t start, end;
};

static inline bool range_holds(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

struct flow_node {
    struct insn insn;
    struct insn_effects effects;
    uint8_t code[INSN_MAX_LENGTH];
    bool is_tail_call; /* a jump to another function */
    size_t predecessor_count;
    const struct flow_node **predecessors;

    /* Caches: use flow_graphs_target and flow_graphs_callee_name. */
    uint64_t callee;
    char *callee_name;
};

struct flow_graph {
    uint64_t entry;
    size_t count;
    struct flow_node *nodes; /* by address; with the parts that the compiler moved away as cold */
    bool may_return;
    UT_hash_handle hh;
};

/* The graphs of one process, until it ends or calls exec. */
struct flow_graphs;

NEVER_NULL struct flow_graphs *flow_graphs_new(struct process *process);
void flow_graphs_free(struct flow_graphs *graphs);
DEFINE_CLEANUP(struct flow_graphs *, flow_graphs_free)

/* The graph of the function that starts at `entry`, or of the one that holds `pc`. These return
 * NULL if there is no code. */
const struct flow_graph *flow_graph_from(struct flow_graphs *graphs, uint64_t entry);
const struct flow_graph *flow_graph_around(struct flow_graphs *graphs, uint64_t pc);

/* The instruction that holds the byte at `address`, or NULL. */
const struct flow_node *flow_graph_node(const struct flow_graph *graph, uint64_t address);

/* Where a call to `target` arrives, past a stub of the procedure linkage table. Returns 0 if the
 * dynamic linker has yet to bind the stub, so that it cannot have been called. */
uint64_t flow_graphs_resolve(struct flow_graphs *graphs, uint64_t target);
/* The same, for the target of a call or jump. It is 0 for an indirect one. */
uint64_t flow_graphs_target(struct flow_graphs *graphs, const struct flow_node *call);

/* The name by which a call or jump refers to its target, or "" if it has none. */
const char *flow_graphs_callee_name(struct flow_graphs *graphs, const struct flow_node *call);
