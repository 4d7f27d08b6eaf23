/* Runs the broker's main thread, which accepts clients and shuts the daemon down. It parses no
 * JSON, never traces, and never waits for a worker: each worker's requests are served by another
 * thread. */
#include "daemon/broker/server/broker.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <utlist.h>

#include "base/clock.h"
#include "daemon/broker/bpf_dispatch.h"
#include "daemon/broker/lock.h"
#include "daemon/broker/server/hotplug.h"
#include "daemon/broker/server/worker_channel.h"
#include "daemon/ipc/loop.h"
#include "proto/varlink.h"

/* How long workers get to end at shutdown. One that takes longer has been stopped by its user, or
 * is waiting for a thread that hangs. */
#define SHUTDOWN_LIMIT (5 * SECOND)
#define ACCEPT_PAUSE (100 * MILLISECOND)

struct broker {
    const struct broker_settings *settings;
    struct event_base *loop;
    struct registry *registry;
    struct worker_channel *channels;
    int spawner; /* -1 in a private daemon */
    struct source *connections, *pause, *channel_ends, *idle, *watchdog, *shutdown_timer;
    uint64_t watchdog_interval;
    bool is_stopping, lost_spawner;
};

/* Sends the error at once. The client reads it as the reply to its first call. */
static void refuse(int client, const struct error *error)
{
    AUTO(json_decref) json_t *reply = varlink_error_reply(error);
    size_t size;
    AUTO_FREE char *bytes = varlink_encode(reply, &size);

    send(client, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static struct error *serve_client(struct broker *broker, int client)
{
    AUTO(fd_list_close) struct fd_list sockets = {.fds = {client}, .count = 1};
    AUTO(worker_channel_free) struct worker_channel *channel = NULL;
    struct peer peer;
    struct error *error = peer_examine(client, broker->spawner < 0, &peer)
                              ? worker_channel_new(broker->registry, &peer, &sockets, &channel)
                              : error_errno("cannot tell who the client is");

    if (!error)
        error = broker->spawner < 0 ? spawn_worker(broker->settings->worker, &peer, &sockets)
                                    : spawner_ask(broker->spawner, &peer, &sockets);
    if (!error)
        error = worker_channel_start(channel, source_fd(broker->channel_ends));
    if (error) {
        refuse(client, error);
        return error;
    }
    DL_APPEND(broker->channels, channel);
    channel = NULL;
    source_pause(broker->idle);
    return NULL;
}

static void on_connection(void *context)
{
    struct broker *broker = context;
    const int client = accept4(source_fd(broker->connections), NULL, NULL, SOCK_CLOEXEC);

    if (client >= 0) {
        error_free(serve_client(broker, client));
    } else if (errno == EMFILE || errno == ENFILE) {
        source_pause(broker->connections);
        source_start(broker->pause, ACCEPT_PAUSE);
    }
}

static void on_pause_over(void *context)
{
    const struct broker *broker = context;

    if (!broker->is_stopping)
        source_start(broker->connections, 0);
}

static void check_idleness(const struct broker *broker)
{
    if (broker->channels)
        return;
    if (broker->is_stopping || !broker->connections)
        loop_quit(broker->loop);
    else if (broker->settings->idle_limit)
        source_start(broker->idle, broker->settings->idle_limit);
}

static void on_channel_ends(void *context)
{
    struct broker *broker = context;
    struct worker_channel *channel, *next;

    eventfd_read(source_fd(broker->channel_ends), &(eventfd_t){0});
    DL_FOREACH_SAFE (broker->channels, channel, next)
        if (channel->is_over) {
            DL_DELETE(broker->channels, channel);
            worker_channel_free(channel);
        }
    check_idleness(broker);
}

static void on_stop(void *context)
{
    struct broker *broker = context;

    broker->is_stopping = true;
    if (broker->connections) {
        sd_notify(false, "STOPPING=1");
        source_pause(broker->connections);
    }
    for (const struct worker_channel *channel = broker->channels; channel; channel = channel->next)
        worker_channel_request_exit(channel);
    source_start(broker->shutdown_timer, SHUTDOWN_LIMIT);
    check_idleness(broker);
}

static void on_shutdown_timeout(void *context)
{
    const struct broker *broker = context;

    for (const struct worker_channel *channel = broker->channels; channel; channel = channel->next)
        worker_channel_stop_serving(channel);
}

static void on_spawner_end(void *context)
{
    struct broker *broker = context;

    /* SIGCHLD also comes when the spawner is stopped or continued. */
    if (waitpid(broker->registry->spawner, NULL, WNOHANG) <= 0)
        return;
    broker->lost_spawner = !broker->is_stopping;
    on_stop(broker);
}

/* Taking the registry's lock lets systemd's watchdog notice a deadlock in another thread too. */
static void on_watchdog(void *context)
{
    const struct broker *broker = context;
    HOLD(&broker->registry->lock);

    sd_notify(false, "WATCHDOG=1");
    source_start(broker->watchdog, broker->watchdog_interval);
}

static struct error *serve_listening_socket(struct broker *broker, int listener)
{
    AUTO(source_free)
    struct source *connections = source_readable(broker->loop, listener, on_connection, broker);
    AUTO_CLOSE int spawner = -1;
    uint64_t microseconds;

    TRY(spawner_start(broker->settings->worker, &spawner, &broker->registry->spawner));
    AUTO(source_free) struct source *end = source_children(broker->loop, on_spawner_end, broker);
    broker->connections = connections;
    broker->spawner = spawner;
    broker->registry->is_shared = true;
    if (sd_watchdog_enabled(true, &microseconds) > 0) {
        broker->watchdog_interval = microseconds * 1000 / 3;
        on_watchdog(broker);
    }
    sd_notify(false, "READY=1");
    check_idleness(broker);
    loop_run(broker->loop);
    return broker->lost_spawner ? error_new(ERROR_FAILED, "the process that starts workers was "
                                                          "killed: start debugd again")
                                : NULL;
}

struct error *broker_run(int socket, const struct broker_settings *settings)
{
    AUTO(loop_free) struct event_base *loop = loop_new();
    AUTO(registry_free) struct registry *registry = registry_new(settings->quotas);
    struct broker broker = {
        .settings = settings, .loop = loop, .registry = registry, .spawner = -1};
    AUTO(source_free) struct source *termination = source_termination(loop, on_stop, &broker);
    AUTO(hotplug_free) struct hotplug *hotplug = hotplug_new(loop, registry);
    struct source *const sources[] = {
        broker.channel_ends =
            source_readable(loop, eventfd(0, EFD_CLOEXEC), on_channel_ends, &broker),
        broker.pause = source_timer(loop, on_pause_over, &broker),
        broker.idle = source_timer(loop, on_stop, &broker),
        broker.watchdog = source_timer(loop, on_watchdog, &broker),
        broker.shutdown_timer = source_timer(loop, on_shutdown_timeout, &broker),
        dispatch_add_timer(registry->dispatch, loop),
    };
    const bool listening = socket_option(socket, SO_ACCEPTCONN) == 1;
    struct error *error =
        listening ? serve_listening_socket(&broker, socket) : serve_client(&broker, socket);
    if (!listening && !error && settings->preloads_bpf)
        dispatch_preload(registry->dispatch);
    if (!listening && !error)
        loop_run(loop);
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        source_free(sources[i]);
    return error;
}
