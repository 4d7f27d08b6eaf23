/* Following CPUs that come online, by the kernel's device events. */
#include "daemon/broker/hotplug.h"

#include <linux/filter.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <utlist.h>

#include "daemon/broker/lock.h"
#include "daemon/broker/client_state.h"

#define ONLINE_DEVICE "online@/devices/system/"
#define ONLINE ONLINE_DEVICE "cpu/cpu"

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

/* netlink(7): what does not fit is dropped, so other devices' events must not fill the socket. */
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

struct hotplug *hotplug_new(struct event_base *loop, struct ledger *ledger)
{
    const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_EVENTS};
    AUTO_CLOSE int events = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
    struct hotplug *hotplug = NEW(struct hotplug);

    hotplug->ledger = ledger;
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
