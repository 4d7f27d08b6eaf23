/* Finding or starting a daemon, and talking to it. */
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

struct connection {
    int control, events;
    pid_t worker, private_daemon;
    bool broken;
    struct chore chore;
    struct varlink_reader replies;
    uint8_t *records;
    size_t capacity, filled, taken;
};

static struct error *lose_daemon(struct connection *connection)
{
    connection->broken = true;
    return error_new(ERROR_FAILED, "the daemon has stopped, and its watches with it");
}

static struct error *send_call(struct connection *connection, const json_t *call,
                               const struct fd_list *fds)
{
    size_t size;
    AUTO_FREE char *bytes = varlink_encode(call, &size);

    for (size_t at = 0; at < size;) {
        const ssize_t sent =
            socket_send(connection->control, bytes + at, size - at, at ? NULL : fds);

        /* A daemon that refuses the connection leaves its reason to be read. */
        if (sent < 0 && errno == EPIPE)
            return NULL;
        if (sent < 0 && errno != EINTR)
            return lose_daemon(connection);
        at += MAX(sent, 0);
    }
    return NULL;
}

static struct error *await_reply(struct connection *connection, json_t **reply)
{
    const struct chore chore = TAKE_AS(connection->chore, (struct chore){0});

    if (chore.run &&
        !poll(&(struct pollfd){.fd = connection->control, .events = POLLIN}, 1, QUICK_REPLY_MS))
        chore.run(chore.context);
    for (;;) {
        TRY(varlink_next(&connection->replies, reply));
        if (*reply)
            return NULL;
        const ssize_t got = varlink_receive(&connection->replies, connection->control);
        if (got == 0 || (got < 0 && errno != EINTR))
            return lose_daemon(connection);
    }
}

struct error *connection_call(struct connection *connection, const char *method, json_t *parameters,
                              const struct fd_list *fds, json_t **reply)
{
    AUTO(json_decref)
    json_t *call =
        json_pack("{ss+so}", "method", VARLINK_INTERFACE ".", method, "parameters", parameters);
    AUTO(json_decref) json_t *message = NULL;

    TRY(send_call(connection, call, fds));
    TRY(await_reply(connection, &message));
    TRY(varlink_error_of(message));
    if (reply)
        *reply = json_incref(json_object_get(message, "parameters"));
    return NULL;
}

void connection_set_chore(struct connection *connection, struct chore chore)
{
    connection->chore = chore;
}

struct error *connection_tell(struct connection *connection, const char *method, json_t *parameters)
{
    AUTO(json_decref)
    json_t *call = json_pack("{ss+sosb}", "method", VARLINK_INTERFACE ".", method, "parameters",
                             parameters, "oneway", true);

    return send_call(connection, call, NULL);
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

static struct error *start_private_daemon(struct connection *connection)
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
    connection->control = ends[0];

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, far_end, PRIVATE_DAEMON_FD);
    posix_spawn_file_actions_addclosefrom_np(&files, PRIVATE_DAEMON_FD + 1);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    /* In a process group of its own, Ctrl-C does not reach it. */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);

    char option[] = "--private", *const arguments[] = {path, option, NULL};
    const int failure =
        posix_spawn(&connection->private_daemon, path, &files, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return failure ? error_errno("cannot start %s", path) : NULL;
}

static struct error *open_events(struct connection *connection)
{
    AUTO(json_decref) json_t *reply = NULL;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_errno("cannot make a socket for events");
    AUTO_CLOSE int far_end = ends[1];
    connection->events = ends[0];
    TRY(connection_call(connection, "OpenEvents", json_pack("{si}", "format", EVENT_FORMAT),
                        &(struct fd_list){.fds = {far_end}, .count = 1}, &reply));
    return json_take(reply, "{si}", "worker", &connection->worker);
}

/* A NULL `socket` means a private daemon. */
static struct error *connect_to(const char *socket, struct connection **result)
{
    AUTO(connection_free) struct connection *connection = NEW(struct connection);

    connection->control = connection->events = -1;
    varlink_reader_init(&connection->replies);
    TRY(socket ? socket_connect(socket, &connection->control) : start_private_daemon(connection));
    TRY(open_events(connection));
    *result = TAKE(connection);
    return NULL;
}

struct error *connection_open(const char *socket, struct connection **connection)
{
    const char *named = socket ? socket : getenv("DEBUGD_SOCKET");

    if (named && *named)
        return connect_to(named, connection);

    AUTO(error_free) struct error *refusal = connect_to(SYSTEM_SOCKET, connection);
    return refusal ? connect_to(NULL, connection) : NULL;
}

void connection_free(struct connection *connection)
{
    if (!connection)
        return;
    cleanup_close(&connection->control);
    cleanup_close(&connection->events);
    if (connection->private_daemon)
        TEMP_FAILURE_RETRY(waitpid(connection->private_daemon, NULL, 0));
    varlink_reader_done(&connection->replies);
    free(connection->records);
    free(connection);
}

void connection_await_worker(const struct connection *connection)
{
    enum { PATIENCE_MS = 2000 };
    AUTO_CLOSE const int worker = pidfd_open(connection->worker, 0);

    if (worker >= 0)
        poll(&(struct pollfd){.fd = worker, .events = POLLIN}, 1, PATIENCE_MS);
}

pid_t connection_worker(const struct connection *connection)
{
    return connection->worker;
}

bool connection_is_private(const struct connection *connection)
{
    return connection->private_daemon;
}

bool connection_is_broken(const struct connection *connection)
{
    return connection->broken;
}

int connection_events_fd(const struct connection *connection)
{
    return connection->events;
}

struct error *connection_receive(struct connection *connection)
{
    if (connection->taken) {
        connection->filled -= connection->taken;
        memmove(connection->records, connection->records + connection->taken, connection->filled);
        connection->taken = 0;
    }
    if (connection->capacity - connection->filled < RECEIVE_SIZE) {
        connection->capacity = 2 * (connection->filled + RECEIVE_SIZE);
        connection->records = xreallocarray(connection->records, connection->capacity, 1);
    }

    const ssize_t got = recv(connection->events, connection->records + connection->filled,
                             RECEIVE_SIZE, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        return lose_daemon(connection);
    connection->filled += MAX(got, 0);
    return NULL;
}

struct error *connection_next_event(struct connection *connection, const struct event **event)
{
    const size_t left = connection->filled - connection->taken;

    *event = NULL;
    if (left < sizeof **event)
        return NULL;

    const struct event *next = (const struct event *)(connection->records + connection->taken);
    if (next->size <= EVENT_MAX && left < next->size)
        return NULL;
    if (next->size > EVENT_MAX || !event_is_valid(next)) {
        connection->broken = true;
        return error_new(ERROR_FAILED, "the daemon sent a malformed event: is it this version's?");
    }
    connection->taken += next->size;
    *event = next;
    return NULL;
}
