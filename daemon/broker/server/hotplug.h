/* Arms system-wide watches again on a CPU that comes online, and notifies the workers. The kernel
 * drops a CPU's perf events when it goes offline. */
#pragma once

#include "daemon/broker/registry.h"
#include "daemon/ipc/loop.h"

struct hotplug;

struct hotplug *hotplug_new(struct event_base *loop, struct registry *registry);
void hotplug_free(struct hotplug *hotplug);
DEFINE_CLEANUP(struct hotplug *, hotplug_free)
