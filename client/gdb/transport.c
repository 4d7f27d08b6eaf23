/* Opens the connection to a debugger, and sends and receives packets over it. */
#include "client/gdb/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/clock.h"
#include "base/socket.h"

/* TCP keepalive settings, which detect a debugger whose machine has gone. */
enum { QUIET_SECONDS = 30, PROBE_SECONDS = 10, PROBES = 3, PORT_MAX = 65535 };

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static void set_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

static bool listen_at(struct transport *transport, const struct sockaddr *address, socklen_t size)
{
    AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    if (fd < 0 || bind(fd, address, size) || listen(fd, 1))
        return false;
    transport->listener = TAKE_FD(fd);
    return true;
}

static struct error *listen_on_port(struct transport *transport, const char *name)
{
    const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    AUTO(freeaddrinfo) struct addrinfo *found = NULL;
    const char *port = strrchr(name, ':') + 1, *start = name;

    if (!strncmp(name, "tcp", 3) && name + strcspn(name, ":") + 1 < port && strcspn(name, ":") <= 4)
        start = strchr(name, ':') + 1;
    start += *start == '[';
    AUTO_FREE char *host = xstrndup(start, MIN(strcspn(start, "]"), (size_t)(port - 1 - start)));
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > PORT_MAX)
        return error_new(ERROR_INVALID, "%s has no port number, as :2345 has", name);
    const int failure = getaddrinfo(*host ? host : "127.0.0.1", port, &wanted, &found);
    if (failure)
        return error_new(ERROR_INVALID, "cannot listen on %s: %s", name, gai_strerror(failure));
    for (const struct addrinfo *each = found; each && transport->listener < 0; each = each->ai_next)
        listen_at(transport, each->ai_addr, each->ai_addrlen);
    if (transport->listener < 0)
        return error_errno("cannot listen on %s", name);
    if (!*host)
        fprintf(stderr,
                "Only this machine can connect, since the protocol has no authentication. For "
                "others, forward the port with ssh, or give an address, as in 0.0.0.0:%s.\n",
                port);
    return NULL;
}

static struct error *listen_on_path(struct transport *transport, const char *path)
{
    struct sockaddr_un address;
    struct stat status;

    TRY(socket_address(path, &address));
    /* Remove a stale socket file. Connecting a datagram socket always fails, but with ECONNREFUSED
     * only if nothing listens there. */
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe >= 0 && !lstat(path, &status) && S_ISSOCK(status.st_mode) &&
        connect(probe, (struct sockaddr *)&address, sizeof address) && errno == ECONNREFUSED)
        unlink(path);
    const mode_t mask = umask(S_IRWXG | S_IRWXO);
    const bool listens = listen_at(transport, (struct sockaddr *)&address, sizeof address);
    umask(mask);
    if (!listens)
        return error_errno("cannot listen on %s", path);
    transport->socket_path = xstrdup(path);
    return NULL;
}

static struct error *open_device(struct transport *transport, const char *path)
{
    struct termios settings;

    transport->in = transport->out = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (transport->in < 0)
        return error_errno("cannot open %s", path);
    if (!tcgetattr(transport->in, &settings)) {
        cfmakeraw(&settings);
        settings.c_cflag |= CLOCAL;
        tcsetattr(transport->in, TCSANOW, &settings);
    }
    return NULL;
}

/* Moves the protocol to other descriptors. The program then gets no input, and its output goes to
 * standard error. */
static struct error *take_stdio(struct transport *transport)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    transport->is_stdio = true;
    transport->in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    transport->out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (nothing < 0 || transport->in < 0 || transport->out < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return error_errno("cannot use standard input and output");
    return NULL;
}

static struct error *take_listener(struct transport *transport, const char *number)
{
    char *end;
    const long fd = strtol(number, &end, 10);

    if (*end || end == number || fd != (int)fd || socket_option((int)fd, SO_ACCEPTCONN) != 1)
        return error_new(ERROR_INVALID, "descriptor %s is no socket that listens", number);
    transport->listener = (int)fd;
    fcntl(transport->listener, F_SETFD, FD_CLOEXEC);
    return NULL;
}

static struct error *open_named(struct transport *transport, const char *name)
{
    struct stat status;

    if (!strcmp(name, "stdio") || !strcmp(name, "-"))
        return take_stdio(transport);
    if (!strncmp(name, "fd:", strlen("fd:")))
        return take_listener(transport, name + strlen("fd:"));
    if (!strncmp(name, "unix:", strlen("unix:")))
        return listen_on_path(transport, name + strlen("unix:"));
    if (!strchr(name, '/') && strchr(name, ':'))
        return listen_on_port(transport, name);
    if (!stat(name, &status) && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)))
        return open_device(transport, name);
    if (!strchr(name, '/'))
        return error_new(ERROR_INVALID, "%s is no connection: use stdio, :PORT or ./SOCKET", name);
    return listen_on_path(transport, name);
}

struct error *transport_open(const char *name, struct transport **result)
{
    AUTO(transport_free) struct transport *transport = NEW(struct transport);

    transport->listener = transport->in = transport->out = -1;
    transport->acknowledges = true;
    utstring_init(&transport->sent);
    TRY(open_named(transport, name));
    *result = TAKE(transport);
    return NULL;
}

void transport_hang_up(struct transport *transport)
{
    if (transport->out != transport->in)
        cleanup_close(&transport->out);
    cleanup_close(&transport->in);
    transport->in = transport->out = -1;
    transport->acknowledges = true;
    transport->taken = transport->filled = 0;
    transport->reader.state = BETWEEN_PACKETS;
    utstring_clear(&transport->sent);
}

void transport_free(struct transport *transport)
{
    if (!transport)
        return;
    transport_hang_up(transport);
    cleanup_close(&transport->listener);
    if (transport->socket_path)
        unlink(transport->socket_path);
    free(transport->socket_path);
    utstring_done(&transport->sent);
    free(transport);
}

/* Scripts wait for these lines, so they are the same as gdbserver's. */
void transport_announce(const struct transport *transport)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char port[NI_MAXSERV];

    if (transport->listener < 0)
        fprintf(stderr, "Remote debugging using %s\n",
                transport->is_stdio ? "stdio" : "the device");
    else if (transport->socket_path)
        fprintf(stderr, "Listening on %s\n", transport->socket_path);
    else if (!getsockname(transport->listener, (struct sockaddr *)&address, &size) &&
             !getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port,
                          NI_NUMERICSERV))
        fprintf(stderr, "Listening on port %s\n", port);
}

void transport_accept(struct transport *transport)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    const int fd = accept4(transport->listener, (struct sockaddr *)&address, &size, SOCK_CLOEXEC);

    transport->in = transport->out = fd;
    if (fd < 0 || address.ss_family == AF_UNIX)
        return;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, QUIET_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, PROBES);
    if (!getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                     NI_NUMERICHOST | NI_NUMERICSERV))
        fprintf(stderr, "Remote debugging from host %s, port %s\n", host, port);
}

static void write_all(const struct transport *transport, const char *bytes, size_t size)
{
    for (ssize_t written; size && (written = write(transport->out, bytes, size)) > 0;
         size -= written)
        bytes += written;
}

bool transport_receive(struct transport *transport)
{
    const ssize_t got = read(transport->in, transport->received, sizeof transport->received);

    transport->taken = 0;
    transport->filled = MAX(got, 0);
    return got > 0;
}

void transport_log(const struct transport *transport, const char *direction, const char *text)
{
    if (!transport->is_logged)
        return;
    AUTO_FREE char *shown = text_printable(text);
    if (transport->logs_time)
        fprintf(stderr, "%.6f ", (double)clock_now() / (double)SECOND);
    fprintf(stderr, "%s %.200s\n", direction, shown);
}

enum packet_event transport_next(struct transport *transport)
{
    while (transport->taken < transport->filled) {
        enum packet_event event;

        transport->taken += packet_read(&transport->reader, transport->received + transport->taken,
                                        transport->filled - transport->taken, &event);
        if (event == PACKET_WHOLE)
            transport_log(transport, "<-", transport->reader.data);
        if (transport->acknowledges && event == PACKET_REJECTED)
            write_all(transport, utstring_body(&transport->sent), utstring_len(&transport->sent));
        else if (transport->acknowledges && event == PACKET_CORRUPT)
            write_all(transport, "-", 1);
        else if (event != PACKET_NONE && event != PACKET_REJECTED) {
            if (transport->acknowledges && event != PACKET_INTERRUPT)
                write_all(transport, "+", 1);
            return event;
        }
    }
    return PACKET_NONE;
}

void transport_notify(struct transport *transport, const char *data)
{
    AUTO_TEXT(framed);

    transport_log(transport, "=>", data);
    packet_frame(&framed, '%', data, strlen(data));
    write_all(transport, utstring_body(&framed), utstring_len(&framed));
}

void transport_send(struct transport *transport, const char *data, size_t size)
{
    transport_log(transport, "->", data);
    utstring_clear(&transport->sent);
    packet_frame(&transport->sent, '$', data, size);
    write_all(transport, utstring_body(&transport->sent), utstring_len(&transport->sent));
}
