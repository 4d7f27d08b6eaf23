/* Acts on the messages that the broker sends without being asked: a watch has been removed, a CPU
 * has come online, or another client has armed a slot. */
#include "daemon/worker/notifications.h"

#include "base/text.h"
#include "daemon/engine/mappings.h"
#include "daemon/worker/control.h"
#include "daemon/worker/watchpoint.h"

static void remove_watch(struct worker *worker, const struct broker_notification *notification)
{
    struct watchpoint *watch = watchpoint_find(worker, notification->watch);
    AUTO_FREE char *user = user_name(notification->detail),
                   *reason = xasprintf("%s removed it", user);

    if (watch)
        watchpoint_end(watch, reason);
    control_run(worker);
}

static void follow_cpu(const struct worker *worker, const struct broker_notification *notification)
{
    struct attachment *machine = attachment_find(worker, WHOLE_MACHINE);

    if (!machine || !machine->watches)
        return;
    mappings_retrack(machine->target.mappings);
    for (const struct watchpoint *watch = machine->watches; watch; watch = watch->next)
        probe_notice(watchpoint_first_probe(watch),
                     notification->watch
                         ? "CPU %u came online, and is watched from now on; its accesses "
                           "in the moment before were not seen"
                         : "CPU %u came online, and has no free slot: it is not watched",
                     notification->detail);
}

static void expect_slot(const struct worker *worker, pid_t pid)
{
    struct attachment *process = attachment_find(worker, pid);

    if (process)
        process->target.has_rival_slots = true;
}

void notification_take(void *context)
{
    struct worker *worker = context;
    struct broker_notification notification;

    if (read(source_fd(worker->notification), &notification, sizeof notification) !=
        sizeof notification)
        loop_quit(worker->host.loop);
    else if (notification.kind == NOTIFICATION_REMOVED)
        remove_watch(worker, &notification);
    else if (notification.kind == NOTIFICATION_RIVAL_SLOT)
        expect_slot(worker, (pid_t)notification.detail);
    else
        follow_cpu(worker, &notification);
}
