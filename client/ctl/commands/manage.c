/* The commands `list`, `slots` and `remove`, which deal with the watches of all the daemon's
 * clients. */
#include <inttypes.h>

#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/options.h"
#include "client/ctl/output/json_lines.h"
#include "client/ctl/output/text.h"
#include "client/lib/rpc/rpc_client.h"

struct manager {
    struct common_options options;
    struct output output;
    struct json_lines *lines; /* NULL for text */
    struct rpc_client *rpc;
    UT_array *ids;
};

static json_int_t number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void write_line(const struct manager *manager, const char *event, json_t *members)
{
    const char *key;
    json_t *value;

    line_open(manager->lines, event);
    json_object_foreach (members, key, value)
        line_json(manager->lines, key, json_incref(value));
    line_close(manager->lines);
}

static char *name_process(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/status", pid);
    AUTO_FREE char *name = proc_field(-1, path, "Name"), *shown = text_printable(name ?: "?");

    return pid ? xasprintf("%d \"%s\"", pid, shown) : xstrdup("every CPU");
}

static char *name_bytes(const json_t *object)
{
    const json_int_t size = number_of(object, "size");

    return size ? xasprintf("%s/%lld", text_of(object, "address"), size)
                : xstrdup(text_of(object, "address"));
}

static void put_watch(struct output *output, const json_t *watch)
{
    AUTO_FREE char *user = user_name(number_of(watch, "user")), *bytes = name_bytes(watch);
    AUTO_FREE char *process = name_process(number_of(watch, "pid"));

    put_format(output, "%-5lld %-10s %-8lld %-22s %-7s %-6s %-20s ", number_of(watch, "id"), user,
               number_of(watch, "client"), process, text_of(watch, "access"),
               text_of(watch, "engine"), bytes);
    put_printable(output, text_of(watch, "label") ?: "");
    put(output, "\n");
}

static void list_watches(struct manager *manager, json_t *reply)
{
    json_t *watches = json_object_get(reply, "watches");
    size_t index, count = 0;
    json_t *watch;

    json_array_foreach (watches, index, watch) {
        if (!number_of(watch, "id"))
            continue;
        if (!count++ && !manager->lines)
            put_format(&manager->output, "%-5s %-10s %-8s %-22s %-7s %-6s %-20s %s\n", "ID", "USER",
                       "CLIENT", "PROCESS", "ACCESS", "ENGINE", "ADDRESS", "WATCH");
        json_object_set(watch, "watch", json_object_get(watch, "label") ?: json_null());
        if (manager->lines)
            write_line(manager, "watch", watch);
        else
            put_watch(&manager->output, watch);
    }
    if (manager->lines)
        line_summary(manager->lines, "watches", count);
    else if (!count)
        put(&manager->output, "no watches\n");
}

/* Turns the list of watches into a table of slots. Each slot has its `pid`, the `watches` that this
 * user may see, and the number of `others`. */
static json_t *gather_slots(json_t *watches)
{
    json_t *slots = json_object(), *watch, *slot_use;
    size_t i, j;

    json_array_foreach (watches, i, watch)
        json_array_foreach (json_object_get(watch, "slots"), j, slot_use) {
            AUTO_FREE char *key = xasprintf("%lld", number_of(slot_use, "slot"));

            if (!json_object_get(slots, key))
                json_object_set_new(
                    slots, key,
                    json_pack("{sIs[]si}", "pid", number_of(watch, "pid"), "watches", "others", 0));

            json_t *slot = json_object_get(slots, key);
            json_object_update(slot, slot_use);
            if (number_of(watch, "id"))
                json_array_append(json_object_get(slot, "watches"), watch);
            else
                json_object_set_new(slot, "others", json_integer(number_of(slot, "others") + 1));
        }
    return slots;
}

static void put_slot(struct output *output, const json_t *slot)
{
    AUTO_FREE char *bytes = text_of(slot, "address") ? name_bytes(slot) : xstrdup("?");
    const char *separator = " ";
    const json_t *watch;
    size_t index;

    put_format(output, "  [%-20s]", bytes);
    if (number_of(slot, "tid"))
        put_format(output, " thread %lld only:", number_of(slot, "tid"));
    if (json_is_true(json_object_get(slot, "kernelOnly")))
        put(output, " the kernel's writes for");
    json_array_foreach (json_object_get(slot, "watches"), index, watch) {
        AUTO_FREE char *user = user_name(number_of(watch, "user"));

        put_format(output, "%swatch %lld ", TAKE_AS(separator, ", "), number_of(watch, "id"));
        put_styled(output, STYLE_STRONG, text_of(watch, "label") ?: text_of(watch, "address"));
        put_format(output, " (%s, %s)", text_of(watch, "access"), user);
    }
    if (number_of(slot, "others")) {
        put(output, separator);
        put_count(output, number_of(slot, "others"), "watch", "watches");
        put(output, " of other users");
    }
    put(output, "\n");
}

/* Counts the slots that are taken in every thread of a process. System-wide slots (pid 0) count for
 * each process too. */
static size_t count_common_slots(json_t *slots, json_int_t pid)
{
    const char *key;
    const json_t *slot;
    size_t count = 0;

    json_object_foreach (slots, key, slot)
        count +=
            !number_of(slot, "tid") && (number_of(slot, "pid") == pid || !number_of(slot, "pid"));
    return count;
}

/* `all` is 0 if it is not known. */
static void put_taken(struct output *output, const char *name, size_t taken, size_t all)
{
    put_styled(output, STYLE_STRONG, name);
    put(output, "  ");
    for (size_t i = 0; i < MAX(taken, all); i++)
        put(output, i < taken ? "[#]" : "[ ]");
    put_format(output, "  %zu", taken);
    if (all)
        put_format(output, " of %zu", all);
    put(output, " taken");
}

static void put_slot_heading(struct output *output, json_t *slots, json_int_t pid, size_t all)
{
    AUTO_FREE char *process = name_process((pid_t)pid);

    put_taken(output, process, count_common_slots(slots, pid), all);
    put(output, pid ? " in each thread\n" : "\n");
}

static void put_hart(struct output *output, const json_t *hart)
{
    AUTO_FREE char *name = xasprintf("hart %lld", number_of(hart, "cpu"));
    AUTO_FREE char *process = name_process((pid_t)number_of(hart, "pid"));

    put_taken(output, name, number_of(hart, "taken"), number_of(hart, "triggers"));
    put_format(output, number_of(hart, "pid") ? " now, while it runs %s\n" : " now\n", process);
}

static void list_slots(struct manager *manager, json_t *reply)
{
    AUTO(json_decref) json_t *slots = gather_slots(json_object_get(reply, "watches"));
    json_t *harts = json_object_get(reply, "harts"), *hart;
    const size_t all =
        harts ? (size_t)number_of(json_array_get(harts, 0), "triggers") : arch_host()->slots.count;
    size_t index;
    json_int_t pid = -1;
    const char *key;
    json_t *slot;

    json_object_foreach (slots, key, slot) {
        if (manager->lines) {
            write_line(manager, "slot", slot);
            continue;
        }
        if (TAKE_AS(pid, number_of(slot, "pid")) != pid)
            put_slot_heading(&manager->output, slots, pid, all);
        put_slot(&manager->output, slot);
    }
    json_array_foreach (harts, index, hart) {
        if (manager->lines)
            write_line(manager, "hart", hart);
        else
            put_hart(&manager->output, hart);
    }
    if (manager->lines)
        line_summary(manager->lines, "slots", json_object_size(slots));
    else if (!json_object_size(slots))
        put(&manager->output, "no watch holds a slot\n");
}

static struct error *show(struct manager *manager,
                          void (*view)(struct manager *manager, json_t *reply))
{
    AUTO(json_decref) json_t *reply = NULL;

    TRY(rpc_client_call(manager->rpc, "ListWatches", json_object(), NULL, &reply));
    view(manager, reply);
    return NULL;
}

static struct error *remove_watches(const struct manager *manager)
{
    ARRAY_FOREACH (const json_int_t, id, manager->ids) {
        AUTO(json_decref) json_t *which = json_pack("{sI}", "id", *id);

        TRY(rpc_client_call(manager->rpc, "EndWatch", json_incref(which), NULL, NULL));
        if (manager->lines)
            write_line(manager, "removed", which);
    }
    if (manager->lines)
        line_summary(manager->lines, "removed", utarray_len(manager->ids));
    return NULL;
}

static error_t parse_id(int key, char *argument, struct argp_state *state) // NOLINT: argp's type
{
    const struct manager *manager = state->input;

    if (key == ARGP_KEY_NO_ARGS)
        options_refuse(state, "say which watch: `debugdctl list` shows their IDs");
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    array_push(manager->ids, &(json_int_t){options_number(state, "ID", argument, 1, INT64_MAX)});
    return 0;
}

/* The body of all three commands. `view` prints the watches; it is NULL for `remove`. */
static int manage(const struct argp *parser, int argc, char **argv,
                  void (*view)(struct manager *manager, json_t *reply))
{
    AUTO(array_free) UT_array *ids = ARRAY_NEW(json_int_t);
    struct manager manager = {.ids = ids};

    options_parse(parser, &manager, false, argc, argv, &manager.options);

    struct error *error = output_open(&manager.output, manager.options.output)
                              ?: rpc_client_open(manager.options.socket, false, &manager.rpc);
    if (!error && rpc_client_is_private(manager.rpc))
        say("no system daemon is in use, so the watches of other clients cannot be seen");
    if (!error && manager.options.json)
        manager.lines = json_lines_new(&manager.output);
    if (!error)
        error = view ? show(&manager, view) : remove_watches(&manager);
    json_lines_free(manager.lines);
    rpc_client_free(manager.rpc);
    output_close(&manager.output);
    return say_error(error ?: output_error(&manager.output));
}

int command_list(int argc, char **argv)
{
    static const struct argp parser = {
        .doc = "List your watches, from all your clients. root sees those of all users."};

    return manage(&parser, argc, argv, list_watches);
}

int command_slots(int argc, char **argv)
{
    static const struct argp parser = {.doc =
                                           "Show which watches use the hardware slots (debug "
                                           "registers). Slots that other tools use are not shown."};

    return manage(&parser, argc, argv, list_slots);
}

int command_remove(int argc, char **argv)
{
    static const struct argp parser = {NULL, parse_id, "ID...",
                                       .doc = "End watches, by the IDs that `list` shows."};

    return manage(&parser, argc, argv, NULL);
}
