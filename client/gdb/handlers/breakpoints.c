/* Handles the Z and z packets, which insert and remove breakpoints and watchpoints. */
#include "client/gdb/agent.h"
#include "client/gdb/console.h"
#include "client/gdb/dispatch.h"

static struct z_point_key parse_point(struct parser *parser)
{
    struct z_point_key key = {.type = parse_number(parser)};

    parse_expect(parser, ",");
    parse_range(parser, &key.address, &key.size);
    if (key.type < POINT_WRITE) /* the daemon knows the size of a breakpoint instruction */
        key.size = 0;
    return key;
}

/* If the hardware cannot trap reads alone, a read watchpoint also stops at writes. gdb can be made
 * to ignore those only with the `hwbreak` stop reason. For a gdb without it we refuse, and it falls
 * back to an access watchpoint and compares values. */
static bool is_supported(const struct request *request, const struct inferior *inferior,
                         struct z_point_key key)
{
    const struct debugger *debugger = &request->server->debugger;
    const struct slot_rules *slots = &inferior->process->arch->slots;

    return key.type == POINT_READ ? slots->has_read_only || !slots->max_size ||
                                        debugger->knows_hwbreak || debugger->is_lldb
                                  : key.type <= POINT_ACCESS;
}

static struct error *insert(struct request *request)
{
    const struct z_point_key key = parse_point(&request->in);
    struct condition condition;
    struct inferior *inferior;

    TRY(server_current(request->server, &inferior, NULL));
    agent_translate(&request->in, inferior_regmap(inferior), &condition);
    TRY(parse_end(&request->in));
    if (!is_supported(request, inferior, key))
        return NULL;
    /* The program has its own breakpoint instruction here. If the condition is false, gdb skips
     * that instruction, but the daemon would run it. So leave the condition to gdb. */
    if (condition.length && inferior_has_trap_at(inferior, key.address))
        condition.length = 0;
    /* In non-stop mode, busy threads could delay the loading of BPF beyond gdb's timeout. */
    if (condition.length || key.type != POINT_SOFTWARE)
        TRY(server_hold(request->server, inferior));
    if (!inferior->process)
        return error_new(ERROR_GONE, "the program has ended");
    struct error *error = z_points_insert(&inferior->points, inferior->process, key, &condition);
    /* Print the cause, since gdb would only guess that there are too many watchpoints. */
    if (error && key.type != POINT_SOFTWARE && error->code != ERROR_NO_SLOT)
        console_print_error(error);
    return error ?: reply_ok(request);
}

static struct error *remove_point(struct request *request)
{
    const struct z_point_key key = parse_point(&request->in);
    struct inferior *inferior;

    TRY(parse_end(&request->in));
    TRY(server_current(request->server, &inferior, NULL));
    if (!is_supported(request, inferior, key))
        return NULL;
    z_points_remove(&inferior->points, key);
    /* gdb removes its breakpoints at each stop that the user sees, so the run of steps is over. */
    inferior->range_step.streak = 0;
    return reply_ok(request);
}

const struct handler breakpoint_handlers[] = {{"Z", insert}, {"z", remove_point}, {0}};
