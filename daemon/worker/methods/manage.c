/* The Varlink methods that list and end the watches of every client. */
#include "daemon/worker/methods/handlers.h"

static json_t *slots_json(const struct watch_listing *watch)
{
    json_t *slots = json_array();

    for (const struct slot_listing *slot = watch->slots; slot < watch->slots + watch->slot_count;
         slot++) {
        json_t *json = json_pack("{sI}", "slot", (json_int_t)slot->identity);

        if (watch->id)
            json_object_update_new(json,
                                   json_pack("{sosIso*sb}", "address", json_word(slot->address),
                                             "size", (json_int_t)slot->size, "tid",
                                             slot->tid ? json_integer(slot->tid) : NULL,
                                             "kernelOnly", slot->is_kernel_only));
        json_array_append_new(slots, json);
    }
    return slots;
}

static json_t *watch_json(const struct watch_listing *watch)
{
    json_t *json = json_pack("{siso}", "pid", watch->pid, "slots", slots_json(watch));

    if (watch->id)
        json_object_update_new(
            json, json_pack("{sIsIsisosIssssso*so*}", "id", (json_int_t)watch->id, "user",
                            (json_int_t)watch->user, "client", watch->client, "address",
                            json_word(watch->address), "size", (json_int_t)watch->size, "access",
                            access_names[watch->access], "engine", engine_names[watch->engine],
                            "tid", watch->tid ? json_integer(watch->tid) : NULL, "label",
                            *watch->label ? json_text(watch->label) : NULL));
    return json;
}

static struct error *add_harts(int broker, json_t *reply)
{
    AUTO(fd_list_close) struct fd_list file = {0};
    AUTO(json_decref) json_t *harts = json_array();
    struct hart_listing hart;

    TRY(broker_call(broker, &(struct broker_request){.operation = BROKER_LIST_HARTS}, NULL, NULL,
                    &file));
    for (off_t at = 0; file.count && pread(file.fds[0], &hart, sizeof hart, at) == sizeof hart;
         at += sizeof hart)
        json_array_append_new(harts, json_pack("{sisisiso*}", "cpu", hart.cpu, "triggers",
                                               hart.triggers, "taken", hart.taken, "pid",
                                               hart.pid ? json_integer(hart.pid) : NULL));
    if (json_array_size(harts))
        json_object_set(reply, "harts", harts);
    return NULL;
}

struct error *method_list_watches(struct rpc_call *call)
{
    AUTO(fd_list_close) struct fd_list file = {0};
    struct watch_listing watch;

    TRY(broker_call(call->worker->host.broker, &(struct broker_request){.operation = BROKER_LIST},
                    NULL, NULL, &file));

    json_t *watches = json_array();
    for (off_t at = 0; file.count && pread(file.fds[0], &watch, sizeof watch, at) == sizeof watch;
         at += sizeof watch)
        json_array_append_new(watches, watch_json(&watch));
    call->reply = json_pack("{so}", "watches", watches);
    return arch_host()->slots.has_module ? add_harts(call->worker->host.broker, call->reply) : NULL;
}

struct error *method_end_watch(struct rpc_call *call)
{
    json_int_t id;

    TRY(json_take(call->parameters, "{sI}", "id", &id));
    return broker_call(call->worker->host.broker,
                       &(struct broker_request){BROKER_REMOVE, .address = id}, NULL, NULL, NULL);
}
