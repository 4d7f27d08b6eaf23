/* Translates process and thread ids for a client in a pid namespace below ours. */
#include "daemon/worker/pid_namespace.h"

#include "daemon/worker/queue.h"

/* Stands for an id that is not found. No process has it, and unlike 0 it does not mean "all". */
enum { NOBODY = INT32_MAX };

static const struct attachment *find_by_client_pid(const struct worker *worker, json_int_t pid)
{
    const struct attachment *process = worker->processes;

    while (process && process->client_pid != pid)
        process = process->hh.next;
    return process;
}

static pid_t find_thread(const struct attachment *process, json_int_t client_tid)
{
    AUTO(array_free) UT_array *tids = proc_threads(process->target.dir);

    ARRAY_FOREACH (const pid_t, tid, tids)
        if (host_client_number(process->target.host, *tid) == client_tid)
            return *tid;
    return NOBODY;
}

static void take_tid(const struct attachment *process, json_t *object)
{
    json_t *tid = json_object_get(object, "tid");

    if (json_integer_value(tid))
        json_integer_set(tid, process ? find_thread(process, json_integer_value(tid)) : NOBODY);
}

void pid_namespace_take_thread(const struct attachment *process, json_t *parameters)
{
    if (process->worker->host.pid_depth)
        take_tid(process, parameters);
}

void pid_namespace_take_parameters(struct worker *worker, json_t *parameters)
{
    json_t *pid = json_object_get(parameters, "pid"), *action;
    size_t index;

    if (!worker->host.pid_depth || !pid)
        return;

    const struct attachment *process = find_by_client_pid(worker, json_integer_value(pid));
    json_integer_set(pid, process ? process->target.pid : NOBODY);
    take_tid(process, parameters);
    json_array_foreach (json_object_get(parameters, "actions"), index, action)
        take_tid(process, action);
}

/* An attached process that has exited has no /proc entry, so its id is taken from the
 * attachment. */
static pid_t client_id(const struct worker *worker, pid_t id)
{
    const struct attachment *process = attachment_find(worker, id);

    return process ? process->client_pid : host_client_number(&worker->host, id);
}

void pid_namespace_give_reply(const struct worker *worker, json_t *parameters)
{
    const char *key;
    json_t *value;
    size_t index;

    if (!worker->host.pid_depth)
        return;
    json_array_foreach (parameters, index, value)
        pid_namespace_give_reply(worker, value);
    json_object_foreach (parameters, key, value)
        if (!strcmp(key, "pid") || !strcmp(key, "tid") || !strcmp(key, "client") ||
            !strcmp(key, "worker"))
            json_integer_set(value, client_id(worker, (pid_t)json_integer_value(value)));
        else
            pid_namespace_give_reply(worker, value);
}

bool pid_namespace_queue_event(const struct worker *worker, const struct event *event)
{
    if (!worker->host.pid_depth)
        return queue_add(worker->queue, event);

    AUTO_FREE struct event *copy = xmemdup(event, event->size);
    struct hit_event *hit = (void *)copy;
    struct stop_event *stop = (void *)copy;
    struct step_event *step = (void *)copy;

    copy->pid = client_id(worker, copy->pid);
    if (copy->type == EVENT_HIT || copy->type == EVENT_THREAD || copy->type == EVENT_CRASH)
        hit->tid = hit->client_tid ?: client_id(worker, hit->tid);
    if (copy->type == EVENT_STEP)
        step->tid = client_id(worker, step->tid);
    if (copy->type == EVENT_STOP) {
        stop->tid = client_id(worker, stop->tid);
        if (stop->reason == STOPPED_AT_FORK || stop->reason == STOPPED_AT_VFORK)
            stop->detail = client_id(worker, (pid_t)stop->detail);
    }
    return queue_add(worker->queue, copy);
}
