/* Starts debugd: parses the options, finds or creates the socket, and runs the broker on it. */
#include <argp.h>
#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/socket.h"
#include "daemon/broker/server/broker.h"
#include "daemon/worker_main.h"
#include "proto/varlink.h"

const char *argp_program_version = "debugd " DEBUGD_VERSION;

#define SYSTEM_GROUP "debugd"

enum { OPTION_SOCKET = 's', OPTION_PRIVATE = 256, OPTION_PRELOAD, OPTION_IDLE, OPTION_QUOTA };

struct options {
    const char *socket;
    bool is_private;
    struct broker_settings broker;
};

static uint64_t parse_number(const struct argp_state *state, const char *text)
{
    char *end;
    const unsigned long number = strtoul(text, &end, 10);

    if (end == text || *end || number > UINT32_MAX)
        argp_error(state, "\"%s\" is no whole number up to %u", text_printable(text), UINT32_MAX);
    return number;
}

static error_t parse_option(int key, char *argument,
                            struct argp_state *state) // NOLINT: argp's type
{
    struct options *options = state->input;

    if (key == OPTION_SOCKET)
        options->socket = argument;
    else if (key == OPTION_PRIVATE)
        options->is_private = true;
    else if (key == OPTION_PRELOAD)
        options->broker.preloads_bpf = true;
    else if (key == OPTION_IDLE)
        options->broker.idle_limit = parse_number(state, argument) * SECOND;
    else if (key >= OPTION_QUOTA && key < OPTION_QUOTA + RESOURCE_COUNT)
        options->broker.quotas[key - OPTION_QUOTA] = parse_number(state, argument);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* A socket that a killed daemon left behind is removed; a live one, or any other file, is kept. */
static struct error *clear_stale_socket(const struct sockaddr_un *address)
{
    const char *path = address->sun_path;
    struct stat existing;

    if (lstat(path, &existing))
        return NULL;
    if (!S_ISSOCK(existing.st_mode))
        return error_new(ERROR_INVALID, "%s exists and is no socket: choose another path", path);

    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return error_errno("cannot make a socket");
    if (!connect(probe, address, sizeof *address) || errno == EAGAIN)
        return error_new(ERROR_INVALID, "a daemon is listening on %s already", path);
    /* Only ECONNREFUSED means that nobody is listening: see unix(7). */
    if (errno != ECONNREFUSED)
        return error_errno("%s may be in use (--socket names another path)", path);
    unlink(path);
    return NULL;
}

static struct error *listen_on(const char *path, int *result)
{
    AUTO_FREE char *directory = xstrdup(path);
    struct sockaddr_un address;

    TRY(socket_address(path, &address));
    TRY(clear_stale_socket(&address));
    /* The system's socket is only for members of one group. Any other is open to all, since the
     * broker checks each request anyway. */
    const struct group *members = strcmp(path, SYSTEM_SOCKET) ? NULL : getgrnam(SYSTEM_GROUP);
    umask(0);
    mkdir(dirname(directory), 0755);
    umask(strcmp(path, SYSTEM_SOCKET) ? 0 : 0117);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, &address, sizeof address) || listen(listener, SOMAXCONN) ||
        (members && chown(path, -1, members->gr_gid)))
        return error_errno("cannot listen on %s (--socket names another path)", path);
    *result = TAKE_FD(listener);
    return NULL;
}

/* Only a listening socket is accepted. A connected one would be taken for a private daemon's, whose
 * client is trusted. */
static struct error *serve_activated(int count, const struct broker_settings *settings)
{
    const int socket = SD_LISTEN_FDS_START;

    if (count != 1 || socket_option(socket, SO_DOMAIN) != AF_UNIX ||
        socket_option(socket, SO_TYPE) != SOCK_STREAM || socket_option(socket, SO_ACCEPTCONN) != 1)
        return error_new(ERROR_INVALID, "systemd must pass one listening Unix socket: give "
                                        "debugd.socket one ListenStream=PATH, and no Accept=yes");
    return broker_run(socket, settings);
}

static struct error *serve(const struct options *options)
{
    const int passed = sd_listen_fds(true);
    int listener = -1;

    if (options->is_private)
        return broker_run(PRIVATE_DAEMON_FD, &options->broker);
    if (passed)
        return serve_activated(passed, &options->broker);
    TRY(listen_on(options->socket, &listener));
    AUTO_FREE char *shown = text_printable(options->socket);
    fprintf(stderr, "debugd: listening on %s\n", shown);
    struct error *error = broker_run(listener, &options->broker);
    unlink(options->socket);
    return error;
}

int main(int argc, char **argv)
{
    static const struct argp_option known[] = {
        {"socket", OPTION_SOCKET, "PATH", 0, "Listen on PATH (default " SYSTEM_SOCKET ")", 0},
        {"private", OPTION_PRIVATE, NULL, 0, "Serve the one client on descriptor 3, then exit", 0},
        {"preload", OPTION_PRELOAD, NULL, 0, "With --private, load the BPF programs at once", 0},
        {"exit-when-idle", OPTION_IDLE, "SECONDS", 0, "Exit after that long without a client", 0},
        {NULL, 0, NULL, 0, "What each user may hold (the daemon's own is exempt):", 1},
        {"max-connections", OPTION_QUOTA + RESOURCE_CONNECTIONS, "N", 0, "Default 256", 0},
        {"max-slots", OPTION_QUOTA + RESOURCE_SLOTS, "N", 0, "Over all watches; default 4096", 0},
        {"max-descriptors", OPTION_QUOTA + RESOURCE_DESCRIPTORS, "N", 0,
         "Each slot takes one or two in each thread; default 65536", 0},
        {"max-memory", OPTION_QUOTA + RESOURCE_MEMORY, "MIB", 0,
         "For BPF rings and unread events; default 4096", 0},
        {0},
    };
    static const struct argp parser = {
        known, parse_option,
        .doc = "Own the hardware watchpoint slots, and report who touches watched memory."};
    struct options options = {.socket = SYSTEM_SOCKET,
                              .broker = {worker_run, .quotas = {[RESOURCE_CONNECTIONS] = 256,
                                                                [RESOURCE_SLOTS] = 4096,
                                                                [RESOURCE_DESCRIPTORS] = 65536,
                                                                [RESOURCE_MEMORY] = 4096}}};
    struct rlimit files;

    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    signal(SIGPIPE, SIG_IGN);
    /* The broker's threads mostly sleep, and a malloc arena for each would outlast them. */
    mallopt(M_ARENA_MAX, 1);
    /* Each slot takes a descriptor for each thread of the target. */
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    AUTO(error_free) struct error *error = serve(&options);
    if (error)
        fprintf(stderr, "debugd: %s\n", error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
