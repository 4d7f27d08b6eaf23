/* Following CPUs that come online, by the kernel's device events. */
#include "daemon/broker/hotplug.h"

#include <linux/netlink.h>
#include <sys/socket.h>
#include <utlist.h>

#include "daemon/broker/lock.h"
#include "daemon/broker/tenant.h"

#define ONLINE "online@/devices/system/cpu/cpu"

enum { KERNEL_EVENTS = 1 };

struct hotplug {
    struct ledger *ledger;
    struct source *events;
};

static void tell_tenants(struct ledger *ledger, const struct broker_news *news)
{
    HOLD(&ledger->lock);

    for (const struct tenant *tenant = ledger->tenants; tenant; tenant = tenant->next)
        if (tenant->peer.is_admin)
            tenant_tell(tenant, news);
}

static void on_event(void *context)
{
    const struct hotplug *hotplug = context;
    char text[sizeof ONLINE + 16] = "";

    if (recv(source_fd(hotplug->events), text, sizeof text - 1, 0) < 0 ||
        strncmp(text, ONLINE, strlen(ONLINE)) != 0)
        return;

    const int cpu = (int)strtol(text + strlen(ONLINE), NULL, 10);
    struct bank *machine = bank_open(hotplug->ledger, WHOLE_MACHINE);
    const bool is_armed = bank_arm_cpu(machine, cpu);
    bank_close(machine);
    tell_tenants(hotplug->ledger, &(struct broker_news){NEWS_CPU_ONLINE, is_armed, cpu});
}

struct hotplug *hotplug_new(struct event_base *loop, struct ledger *ledger)
{
    const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_EVENTS};
    AUTO_CLOSE int events = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
    struct hotplug *hotplug = NEW(struct hotplug);

    hotplug->ledger = ledger;
    if (events >= 0 && !bind(events, (const struct sockaddr *)&address, sizeof address))
        hotplug->events = source_readable(loop, TAKE_FD(events), on_event, hotplug);
    return hotplug;
}

void hotplug_free(struct hotplug *hotplug)
{
    source_free(hotplug->events);
    free(hotplug);
}
