/* Listens to the kernel's device events, to learn when a CPU comes online. */
#include "daemon/broker/server/hotplug.h"

#include <linux/filter.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <utlist.h>

#include "daemon/broker/client_state.h"
#include "daemon/broker/kernel_traps.h"
#include "daemon/broker/lock.h"

#define ONLINE_DEVICE "online@/devices/system/"
#define ONLINE ONLINE_DEVICE "cpu/cpu"

enum { KERNEL_EVENTS = 1 };

struct hotplug {
    struct registry *registry;
    struct source *events;
};

static void notify_admins(struct registry *registry, const struct broker_notification *notification)
{
    HOLD(&registry->lock);

    for (const struct client_state *client = registry->clients; client; client = client->next)
        if (client->peer.is_admin)
            client_notify(client, notification);
}

static void on_event(void *context)
{
    const struct hotplug *hotplug = context;
    char text[sizeof ONLINE + 16] = "";

    if (recv(source_fd(hotplug->events), text, sizeof text - 1, 0) < 0 ||
        strncmp(text, ONLINE, strlen(ONLINE)) != 0)
        return;

    const int cpu = (int)strtol(text + strlen(ONLINE), NULL, 10);
    struct slot_pool *machine = slot_pool_open(hotplug->registry, WHOLE_MACHINE);
    const bool has_kernel_traps = kernel_traps_arm_cpu(hotplug->registry->kernel_traps, cpu);
    const bool is_armed = slot_pool_arm_cpu(machine, cpu) && has_kernel_traps;
    slot_pool_close(machine);
    notify_admins(hotplug->registry,
                  &(struct broker_notification){NOTIFICATION_CPU_ONLINE, is_armed, cpu});
}

/* The kernel drops netlink messages that do not fit, so other devices' events must not fill the
 * socket. */
static void ignore_other_devices(int events)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, sizeof ONLINE_DEVICE - 1),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 'c' << 24 | 'p' << 16 | 'u' << 8 | '/', 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    const struct sock_fprog filter = {COUNT_OF(code), code};

    setsockopt(events, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
}

struct hotplug *hotplug_new(struct event_base *loop, struct registry *registry)
{
    const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_EVENTS};
    AUTO_CLOSE int events = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
    struct hotplug *hotplug = NEW(struct hotplug);

    hotplug->registry = registry;
    ignore_other_devices(events);
    if (events >= 0 && !bind(events, (const struct sockaddr *)&address, sizeof address))
        hotplug->events = source_readable(loop, TAKE_FD(events), on_event, hotplug);
    return hotplug;
}

void hotplug_free(struct hotplug *hotplug)
{
    source_free(hotplug->events);
    free(hotplug);
}
