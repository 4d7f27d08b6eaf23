/* The Varlink method Monitor, which streams events as JSON for general Varlink clients. */
#include "daemon/worker/lifecycle.h"
#include "daemon/worker/methods/handlers.h"
#include "daemon/worker/pid_namespace.h"
#include "daemon/worker/queue.h"
#include "daemon/worker/rpc_server.h"

/* JSON takes longer to make than a hit does, and the ring of hits is not read meanwhile. */
enum { EVENTS_PER_TURN = 64 };

static void add_drops(json_t *json, const struct drop_counts *drops)
{
    json_object_update_new(json,
                           json_pack("{sIsIsIsI}", "neighbours", (json_int_t)drops->neighbours,
                                     "filtered", (json_int_t)drops->filtered, "merged",
                                     (json_int_t)drops->merged, "lost", (json_int_t)drops->lost));
}

static json_t *hit_json(const struct arch *arch, const struct hit_event *hit)
{
    const bool is_hit = hit->event.type == EVENT_HIT, has_stack = hit->stacks[0].size;
    AUTO_FREE char *name = xstrndup(hit->thread, sizeof hit->thread);
    json_t *json =
        json_pack("{sssisosisosbsoso*so*}", "event", is_hit ? "hit" : "thread", "tid", hit->tid,
                  "thread", json_text(name), "cpu", hit->cpu, "pc", json_word(hit->pc), "exact",
                  hit->flags & HIT_EXACT, "registers", json_registers(arch, &hit->registers),
                  "stackAddress", has_stack ? json_word(hit->stacks[0].address) : NULL, "stack",
                  has_stack ? json_bytes(hit->stack_bytes, hit->stacks[0].size) : NULL);

    if (!is_hit)
        return json;
    add_drops(json, &hit->drops);
    if (hit->flags & HIT_LARGE)
        json_object_update_new(json, json_pack("{sosI}", "touchedAddress",
                                               json_word(hit_large_values(hit)->touched_address),
                                               "touchedSize",
                                               (json_int_t)hit_large_values(hit)->touched_size));
    json_object_update_new(
        json,
        json_pack("{sosiso?so?sbso*}", "address", json_word(hit->address), "size", (int)hit->size,
                  "old", hit->flags & HIT_NO_OLD ? NULL : json_bytes(hit_old(hit), hit->size),
                  "new", hit->flags & HIT_NO_NEW ? NULL : json_bytes(hit_new(hit), hit->size),
                  "uncertain", hit->flags & HIT_UNCERTAIN, "syscall",
                  hit->flags & HIT_KERNEL ? json_integer(hit->syscall) : NULL));
    if (hit->flags & HIT_NEARBY)
        json_object_update_new(
            json, json_pack("{sbsb}", "nearby", true, "rejected", hit->flags & HIT_REJECTED));
    if (hit->repeats)
        json_object_set_new(json, "repeats", json_integer((json_int_t)hit->repeats));
    if (hit->flags & HIT_IN_KERNEL)
        json_object_set_new(json, "inKernel", json_true());
    return json;
}

static json_t *crash_json(const struct arch *arch, const struct hit_event *record)
{
    const struct signal_cause *cause = &hit_crash_details(record)->cause;
    const bool has_address = cause->code > SI_USER && cause->code != SI_KERNEL;
    json_t *json = hit_json(arch, record);

    json_object_update_new(json, json_pack("{sssisiso*}", "event", "crash", "signal", cause->signal,
                                           "code", cause->code, "address",
                                           has_address ? json_word(cause->detail) : NULL));
    return json;
}

static json_t *text_json(const char *kind, const struct watch_event *event)
{
    json_t *json = json_pack("{ssso}", "event", kind, "message", json_text(event->text));

    add_drops(json, &event->drops);
    return json;
}

static json_t *samples_json(const struct samples_event *samples)
{
    json_t *pcs = json_array();

    for (size_t i = 0; i < samples->count; i++)
        json_array_append_new(pcs, json_word(samples->pcs[i]));
    return json_pack("{sssosIsb}", "event", "samples", "pcs", pcs, "lost",
                     (json_int_t)samples->lost, "last", samples->is_last);
}

static json_t *body_json(const struct arch *arch, const struct event *event)
{
    const struct mapping_event *mapping = (const void *)event;
    const struct stop_event *stop = (const void *)event;
    const struct step_event *step = (const void *)event;

    switch (event->type) {
    case EVENT_MAPPING:
        return json_pack("{sssosIsIso}", "event", "mapping", "address", json_word(mapping->start),
                         "size", (json_int_t)(mapping->end - mapping->start), "offset",
                         (json_int_t)mapping->offset, "path", json_text(mapping->path));
    case EVENT_CRASH:
        return crash_json(arch, (const void *)event);
    case EVENT_MAPPED:
        return json_pack("{ss}", "event", "mapped");
    case EVENT_DROPS:
        return text_json("tally", (const void *)event);
    case EVENT_NOTICE:
        return text_json("notice", (const void *)event);
    case EVENT_ENDED:
        return text_json("ended", (const void *)event);
    case EVENT_STOP:
        return json_pack("{sssisssIso}", "event", "stop", "tid", stop->tid, "reason",
                         stop_reason_names[stop->reason], "detail", (json_int_t)stop->detail,
                         "registers", json_registers(arch, &stop->registers));
    case EVENT_SAMPLES:
        return samples_json((const void *)event);
    case EVENT_STEP:
        return json_pack("{sssisoso}", "event", "step", "tid", step->tid, "pc", json_word(step->pc),
                         "registers", json_registers(arch, &step->registers));
    default:
        return hit_json(arch, (const void *)event);
    }
}

static void on_room(void *context)
{
    struct worker *worker = context;
    struct monitor *monitor = &worker->monitor;
    unsigned left = EVENTS_PER_TURN;

    for (const struct event *event; monitor->is_open && rpc_server_has_room(worker->rpc) &&
                                    (event = queue_peek(worker->queue));
         queue_drop(worker->queue)) {
        const struct attachment *process = attachment_find(worker, event->pid);

        if (!left--) {
            queue_wake_reader(worker->queue);
            return;
        }
        /* The last hits are read after their process has gone, so its architecture is
         * remembered. */
        monitor->arch = process ? process->target.arch : monitor->arch;
        monitor->is_open = event->type != EVENT_ENDED || event->watch != monitor->ends_with;

        json_t *json = body_json(monitor->arch, event);
        json_object_update_new(json, json_pack("{sisIso*}", "pid", event->pid, "time",
                                               (json_int_t)event->time, "watch",
                                               event->watch ? json_integer(event->watch) : NULL));
        rpc_server_reply(worker->rpc, json_pack("{so}", "event", json), monitor->is_open);
    }
}

static struct error *attach_and_watch(const struct rpc_call *call, json_t *parameters)
{
    struct rpc_call inner = {.worker = call->worker, .parameters = parameters, .fds = call->fds};
    struct attachment *process;

    TRY(method_attach(&inner));
    json_object_update_new(parameters, TAKE(inner.reply));
    TRY(rpc_call_process(&inner, &process));
    pid_namespace_take_thread(process, parameters);

    struct error *error = method_add_watch(&inner);
    json_decref(inner.reply);
    call->worker->monitor.arch = process->target.arch;
    call->worker->monitor.ends_with = call->worker->last_watch;
    if (error)
        attachment_close(process, "removed", false);
    return error;
}

struct error *method_monitor(struct rpc_call *call)
{
    struct worker *worker = call->worker;
    json_t *add = NULL;

    TRY(json_take(call->parameters, "{s?o}", "add", &add));
    if (queue_has_socket(worker->queue))
        return error_new(ERROR_INVALID, "this connection's events have a reader already");
    worker->monitor = (struct monitor){.arch = arch_host()};
    if (add)
        TRY(attach_and_watch(call, add));
    worker->monitor.is_open = true;
    rpc_server_stream(worker->rpc, on_room, worker);
    queue_notify(worker->queue, on_room, worker);
    return NULL;
}
