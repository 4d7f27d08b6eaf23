/* Finds and runs the handler of a Varlink call, and answers the methods that every Varlink service
 * has. */
#include "daemon/worker/methods/dispatch.h"

#include "daemon/worker/methods/handlers.h"
#include "daemon/worker/pid_namespace.h"
#include "proto/varlink.h"

#define SERVICE "org.varlink.service"

static const char description[] =
#include "varlink.h"
    ;

static const char service_description[] =
    "interface " SERVICE "\n"
    "method GetInfo() -> (vendor: string, product: string, version: string, url: string,\n"
    "  interfaces: []string)\n"
    "method GetInterfaceDescription(interface: string) -> (description: string)\n"
    "error InterfaceNotFound (interface: string)\n"
    "error MethodNotFound (method: string)\n"
    "error MethodNotImplemented (method: string)\n"
    "error InvalidParameter (parameter: string)\n"
    "error PermissionDenied ()\n"
    "error ExpectedMore ()\n";

static bool is_our_interface(const char *name)
{
    return !strcmp(name, VARLINK_INTERFACE) || !strcmp(name, SERVICE);
}

static struct error *get_info(struct rpc_call *call)
{
    call->reply =
        json_pack("{sssssssss[ss]}", "vendor", "debugd", "product", "debugd", "version",
                  DEBUGD_VERSION, "url", "man:debugd(8)", "interfaces", SERVICE, VARLINK_INTERFACE);
    return NULL;
}

static struct error *get_interface_description(struct rpc_call *call)
{
    const char *name;

    TRY(json_take(call->parameters, "{ss}", "interface", &name));
    call->reply =
        json_pack("{ss}", "description", strcmp(name, SERVICE) ? description : service_description);
    return NULL;
}

static const struct entry {
    const char *name;
    method *run;
    bool takes_fds;
    bool streams; /* it sends its replies by itself */
} entries[] = {
    {SERVICE ".GetInfo", .run = get_info},
    {SERVICE ".GetInterfaceDescription", .run = get_interface_description},
    {VARLINK_INTERFACE ".OpenEvents", method_open_events, .takes_fds = true},
    {VARLINK_INTERFACE ".Monitor", method_monitor, .takes_fds = true, .streams = true},
    {VARLINK_INTERFACE ".Attach", method_attach, .takes_fds = true},
    {VARLINK_INTERFACE ".Detach", .run = method_detach},
    {VARLINK_INTERFACE ".AddWatch", .run = method_add_watch},
    {VARLINK_INTERFACE ".RemoveWatch", .run = method_remove_watch},
    {VARLINK_INTERFACE ".ListWatches", .run = method_list_watches},
    {VARLINK_INTERFACE ".EndWatch", .run = method_end_watch},
    {VARLINK_INTERFACE ".Seize", .run = method_seize},
    {VARLINK_INTERFACE ".Unseize", .run = method_unseize},
    {VARLINK_INTERFACE ".Interrupt", .run = method_interrupt},
    {VARLINK_INTERFACE ".Resume", .run = method_resume},
    {VARLINK_INTERFACE ".Release", .run = method_release},
    {VARLINK_INTERFACE ".ListThreads", .run = method_list_threads},
    {VARLINK_INTERFACE ".GetRegisters", .run = method_get_registers},
    {VARLINK_INTERFACE ".SetRegisters", .run = method_set_registers},
    {VARLINK_INTERFACE ".ReadMemory", .run = method_read_memory},
    {VARLINK_INTERFACE ".OpenMemory", method_open_memory, .takes_fds = true},
    {VARLINK_INTERFACE ".WriteMemory", .run = method_write_memory},
    {VARLINK_INTERFACE ".CaptureStacks", .run = method_capture_stacks},
    {VARLINK_INTERFACE ".TrimStacks", .run = method_trim_stacks},
    {VARLINK_INTERFACE ".StartSampling", .run = method_start_sampling},
    {VARLINK_INTERFACE ".StopSampling", .run = method_stop_sampling},
};

static json_t *run(const struct entry *entry, struct rpc_call *call)
{
    pid_namespace_take_parameters(call->worker, call->parameters);

    AUTO(error_free) struct error *error = entry->run(call);
    pid_namespace_give_reply(call->worker, call->reply);
    if (entry->takes_fds)
        fd_list_close(call->fds);
    if (error)
        return varlink_error_reply(error);
    return entry->streams ? NULL : json_pack("{so}", "parameters", call->reply ?: json_object());
}

static const struct entry *find_entry(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (!strcmp(name, entries[i].name))
            return &entries[i];
    return NULL;
}

/* The errors that Varlink itself defines, which general clients know how to explain. */
static json_t *standard_error(const char *name, const char *key, const char *value)
{
    return json_pack("{ssso}", "error", name, "parameters",
                     key ? json_pack("{ss}", key, value) : json_object());
}

static json_t *answer(const char *name, bool wants_more, struct rpc_call *call)
{
    const struct entry *entry = find_entry(name);
    const char *asked = json_string_value(json_object_get(call->parameters, "interface"));

    if (!entry) {
        const char *dot = strrchr(name, '.');
        AUTO_FREE char *interface = xstrndup(name, dot ? (size_t)(dot - name) : 0);

        return dot && !is_our_interface(interface)
                   ? standard_error(SERVICE ".InterfaceNotFound", "interface", interface)
                   : standard_error(SERVICE ".MethodNotFound", "method", name);
    }
    if (!json_is_object(call->parameters))
        return standard_error(SERVICE ".InvalidParameter", "parameter", "parameters");
    if (entry->run == get_interface_description && !asked)
        return standard_error(SERVICE ".InvalidParameter", "parameter", "interface");
    if (entry->run == get_interface_description && !is_our_interface(asked))
        return standard_error(SERVICE ".InterfaceNotFound", "interface", asked);
    if (entry->streams && !wants_more)
        return standard_error(SERVICE ".ExpectedMore", NULL, NULL);
    return run(entry, call);
}

static json_t *answer_message(struct worker *worker, json_t *message, struct fd_list *fds)
{
    AUTO(json_decref) json_t *no_parameters = json_object();
    struct rpc_call call = {.worker = worker, .parameters = no_parameters, .fds = fds};
    const char *name;
    int more = false, oneway = false, upgrade = false;

    /* Varlink may spell an absent value as null. */
    json_drop_nulls(message, NULL);
    AUTO(error_free)
    struct error *error =
        json_take(message, "{sss?os?bs?bs?b}", "method", &name, "parameters", &call.parameters,
                  "more", &more, "oneway", &oneway, "upgrade", &upgrade);
    if (error)
        return varlink_error_reply(error);
    /* Any other reply would confirm that the connection has left Varlink. */
    if (upgrade)
        return standard_error(SERVICE ".InvalidParameter", "parameter", "upgrade");
    return answer(name, more && !oneway, &call);
}

json_t *rpc_dispatch(struct worker *worker, json_t *message, struct fd_list *fds)
{
    AUTO(json_decref) json_t *reply = answer_message(worker, message, fds);

    /* A oneway call gets no reply, not even an error: the client would take that for the reply to
     * its next call. */
    return json_is_true(json_object_get(message, "oneway")) ? NULL : TAKE(reply);
}
