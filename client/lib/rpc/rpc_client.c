/* Connects to a daemon or starts a private one, makes Varlink calls, and reads the event stream. */
#include "client/lib/rpc/rpc_client.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/pidfd.h"

enum { RECEIVE_SIZE = 256 << 10, QUICK_REPLY_MS = 3 };

struct rpc_client {
    int control, events;
    pid_t worker, private_daemon;
    bool broken;
    struct idle_task idle_task;
    struct varlink_reader replies;
    uint8_t *records;
    size_t capacity, filled, taken;
};

static struct error *lose_daemon(struct rpc_client *rpc)
{
    rpc->broken = true;
    return error_new(ERROR_FAILED, "the daemon has stopped, and its watches with it");
}

static struct error *send_call(struct rpc_client *rpc, const json_t *call,
                               const struct fd_list *fds)
{
    size_t size;
    AUTO_FREE char *bytes = varlink_encode(call, &size);

    for (size_t at = 0; at < size;) {
        const ssize_t sent = socket_send(rpc->control, bytes + at, size - at, at ? NULL : fds);

        /* A daemon that refuses the connection sends its reason before it closes, so go on to read
         * that. */
        if (sent < 0 && errno == EPIPE)
            return NULL;
        if (sent < 0 && errno != EINTR)
            return lose_daemon(rpc);
        at += MAX(sent, 0);
    }
    return NULL;
}

static struct error *await_reply(struct rpc_client *rpc, json_t **reply)
{
    const struct idle_task idle_task = TAKE_AS(rpc->idle_task, (struct idle_task){0});

    if (idle_task.run &&
        !poll(&(struct pollfd){.fd = rpc->control, .events = POLLIN}, 1, QUICK_REPLY_MS))
        idle_task.run(idle_task.context);
    for (;;) {
        TRY(varlink_next(&rpc->replies, reply));
        if (*reply)
            return NULL;
        const ssize_t got = varlink_receive(&rpc->replies, rpc->control);
        if (got == 0 || (got < 0 && errno != EINTR))
            return lose_daemon(rpc);
    }
}

struct error *rpc_client_call(struct rpc_client *rpc, const char *method, json_t *parameters,
                              const struct fd_list *fds, json_t **reply)
{
    AUTO(json_decref)
    json_t *call =
        json_pack("{ss+so}", "method", VARLINK_INTERFACE ".", method, "parameters", parameters);
    AUTO(json_decref) json_t *message = NULL;

    TRY(send_call(rpc, call, fds));
    TRY(await_reply(rpc, &message));
    TRY(varlink_error_of(message));
    if (reply)
        *reply = json_incref(json_object_get(message, "parameters"));
    return NULL;
}

void rpc_client_set_idle_task(struct rpc_client *rpc, struct idle_task idle_task)
{
    rpc->idle_task = idle_task;
}

struct error *rpc_client_tell(struct rpc_client *rpc, const char *method, json_t *parameters)
{
    AUTO(json_decref)
    json_t *call = json_pack("{ss+sosb}", "method", VARLINK_INTERFACE ".", method, "parameters",
                             parameters, "oneway", true);

    return send_call(rpc, call, NULL);
}

static struct error *find_daemon(char **path)
{
    static const char *const places[] = {"debugd", "../sbin/debugd", "../libexec/debugd"};
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);

    if (!self)
        return error_errno("cannot find this program's own file in /proc");
    const char *directory = dirname(self);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *candidate = xasprintf("%s/%s", directory, places[i]);

        if (!access(candidate, X_OK)) {
            *path = TAKE(candidate);
            return NULL;
        }
    }
    return error_new(ERROR_FAILED,
                     "there is no debugd in %s, ../sbin or ../libexec: install it there, or name "
                     "a running one with --socket",
                     directory);
}

static struct error *start_private_daemon(struct rpc_client *rpc, bool expects_bpf)
{
    AUTO_FREE char *path = NULL;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    int ends[2];

    TRY(find_daemon(&path));
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_errno("cannot make a socket for the daemon");
    AUTO_CLOSE int far_end = ends[1];
    rpc->control = ends[0];

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, far_end, PRIVATE_DAEMON_FD);
    posix_spawn_file_actions_addclosefrom_np(&files, PRIVATE_DAEMON_FD + 1);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    /* The daemon gets a process group of its own, so that Ctrl-C does not reach it. */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);

    char option[] = "--private", preload[] = "--preload";
    char *const arguments[] = {path, option, expects_bpf ? preload : NULL, NULL};
    const int failure =
        posix_spawn(&rpc->private_daemon, path, &files, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return failure ? error_errno("cannot start %s", path) : NULL;
}

static struct error *open_events(struct rpc_client *rpc)
{
    AUTO(json_decref) json_t *reply = NULL;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_errno("cannot make a socket for events");
    AUTO_CLOSE int far_end = ends[1];
    rpc->events = ends[0];
    TRY(rpc_client_call(rpc, "OpenEvents", json_pack("{si}", "format", EVENT_FORMAT),
                        &(struct fd_list){.fds = {far_end}, .count = 1}, &reply));
    return json_take(reply, "{si}", "worker", &rpc->worker);
}

/* A NULL `socket` means a private daemon. */
static struct error *connect_to(const char *socket, bool expects_bpf, struct rpc_client **result)
{
    AUTO(rpc_client_free) struct rpc_client *rpc = NEW(struct rpc_client);

    rpc->control = rpc->events = -1;
    varlink_reader_init(&rpc->replies);
    TRY(socket ? socket_connect(socket, &rpc->control) : start_private_daemon(rpc, expects_bpf));
    TRY(open_events(rpc));
    *result = TAKE(rpc);
    return NULL;
}

struct error *rpc_client_open(const char *socket, bool expects_bpf, struct rpc_client **rpc)
{
    const char *named = socket ? socket : getenv("DEBUGD_SOCKET");

    if (named && *named)
        return connect_to(named, expects_bpf, rpc);

    AUTO(error_free) struct error *refusal = connect_to(SYSTEM_SOCKET, expects_bpf, rpc);
    return refusal ? connect_to(NULL, expects_bpf, rpc) : NULL;
}

void rpc_client_hang_up(struct rpc_client *rpc)
{
    if (!rpc)
        return;
    cleanup_close(&rpc->control);
    cleanup_close(&rpc->events);
    rpc->control = rpc->events = -1;
}

void rpc_client_free(struct rpc_client *rpc)
{
    if (!rpc)
        return;
    rpc_client_hang_up(rpc);
    if (rpc->private_daemon)
        TEMP_FAILURE_RETRY(waitpid(rpc->private_daemon, NULL, 0));
    varlink_reader_done(&rpc->replies);
    free(rpc->records);
    free(rpc);
}

void rpc_client_await_worker(const struct rpc_client *rpc)
{
    enum { PATIENCE_MS = 2000 };
    AUTO_CLOSE const int worker = pidfd_open(rpc->worker, 0);

    if (worker >= 0)
        poll(&(struct pollfd){.fd = worker, .events = POLLIN}, 1, PATIENCE_MS);
}

pid_t rpc_client_worker(const struct rpc_client *rpc)
{
    return rpc->worker;
}

bool rpc_client_is_private(const struct rpc_client *rpc)
{
    return rpc->private_daemon;
}

bool rpc_client_is_broken(const struct rpc_client *rpc)
{
    return rpc->broken;
}

int rpc_client_events_fd(const struct rpc_client *rpc)
{
    return rpc->events;
}

struct error *rpc_client_receive(struct rpc_client *rpc)
{
    if (rpc->taken) {
        rpc->filled -= rpc->taken;
        memmove(rpc->records, rpc->records + rpc->taken, rpc->filled);
        rpc->taken = 0;
    }
    if (rpc->capacity - rpc->filled < RECEIVE_SIZE) {
        rpc->capacity = 2 * (rpc->filled + RECEIVE_SIZE);
        rpc->records = xreallocarray(rpc->records, rpc->capacity, 1);
    }

    const ssize_t got = recv(rpc->events, rpc->records + rpc->filled, RECEIVE_SIZE, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        return lose_daemon(rpc);
    rpc->filled += MAX(got, 0);
    return NULL;
}

struct error *rpc_client_next_event(struct rpc_client *rpc, const struct event **event)
{
    const size_t left = rpc->filled - rpc->taken;

    *event = NULL;
    if (left < sizeof **event)
        return NULL;

    const struct event *next = (const struct event *)(rpc->records + rpc->taken);
    if (next->size <= EVENT_MAX && left < next->size)
        return NULL;
    if (next->size > EVENT_MAX || !event_is_valid(next)) {
        rpc->broken = true;
        return error_new(ERROR_FAILED, "the daemon sent a malformed event: is it this version's?");
    }
    rpc->taken += next->size;
    *event = next;
    return NULL;
}
