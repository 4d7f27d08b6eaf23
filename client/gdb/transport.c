/* Opening the line to a debugger, and moving packets over it. */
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

/* How long a debugger's machine may be silent before we take the link to have dropped. */
enum { QUIET_SECONDS = 30, PROBE_SECONDS = 10, PROBES = 3, PORT_MAX = 65535 };

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static void set_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

static bool listen_at(struct link *link, const struct sockaddr *address, socklen_t size)
{
    AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    if (fd < 0 || bind(fd, address, size) || listen(fd, 1))
        return false;
    link->listener = TAKE_FD(fd);
    return true;
}

static struct error *listen_on_port(struct link *link, const char *name)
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
    for (const struct addrinfo *each = found; each && link->listener < 0; each = each->ai_next)
        listen_at(link, each->ai_addr, each->ai_addrlen);
    if (link->listener < 0)
        return error_errno("cannot listen on %s", name);
    if (!*host)
        fprintf(stderr,
                "Only this machine can connect, since the protocol has no authentication. For "
                "others, forward the port with ssh, or give an address, as in 0.0.0.0:%s.\n",
                port);
    return NULL;
}

static struct error *listen_on_path(struct link *link, const char *path)
{
    struct sockaddr_un address;
    struct stat status;

    TRY(socket_address(path, &address));
    /* A datagram socket cannot connect to a listener, but the error tells whether there is one. */
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe >= 0 && !lstat(path, &status) && S_ISSOCK(status.st_mode) &&
        connect(probe, (struct sockaddr *)&address, sizeof address) && errno == ECONNREFUSED)
        unlink(path);
    const mode_t mask = umask(S_IRWXG | S_IRWXO);
    const bool listens = listen_at(link, (struct sockaddr *)&address, sizeof address);
    umask(mask);
    if (!listens)
        return error_errno("cannot listen on %s", path);
    link->socket_path = xstrdup(path);
    return NULL;
}

static struct error *open_device(struct link *link, const char *path)
{
    struct termios settings;

    link->in = link->out = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (link->in < 0)
        return error_errno("cannot open %s", path);
    if (!tcgetattr(link->in, &settings)) {
        cfmakeraw(&settings);
        settings.c_cflag |= CLOCAL;
        tcsetattr(link->in, TCSANOW, &settings);
    }
    return NULL;
}

/* The program gets what is left: no input, and standard error for its output. */
static struct error *take_stdio(struct link *link)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    link->is_stdio = true;
    link->in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    link->out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (nothing < 0 || link->in < 0 || link->out < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return error_errno("cannot use standard input and output");
    return NULL;
}

static struct error *take_listener(struct link *link, const char *number)
{
    char *end;
    const long fd = strtol(number, &end, 10);
    int listens = false;

    if (*end || end == number || fd != (int)fd ||
        getsockopt((int)fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) ||
        !listens)
        return error_new(ERROR_INVALID, "descriptor %s is no socket that listens", number);
    link->listener = (int)fd;
    fcntl(link->listener, F_SETFD, FD_CLOEXEC);
    return NULL;
}

static struct error *open_named(struct link *link, const char *name)
{
    struct stat status;

    if (!strcmp(name, "stdio") || !strcmp(name, "-"))
        return take_stdio(link);
    if (!strncmp(name, "fd:", strlen("fd:")))
        return take_listener(link, name + strlen("fd:"));
    if (!strncmp(name, "unix:", strlen("unix:")))
        return listen_on_path(link, name + strlen("unix:"));
    if (!strchr(name, '/') && strchr(name, ':'))
        return listen_on_port(link, name);
    if (!stat(name, &status) && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)))
        return open_device(link, name);
    if (!strchr(name, '/'))
        return error_new(ERROR_INVALID, "%s is no connection: use stdio, :PORT or ./SOCKET", name);
    return listen_on_path(link, name);
}

struct error *link_open(const char *name, struct link **result)
{
    AUTO(link_free) struct link *link = NEW(struct link);

    link->listener = link->in = link->out = -1;
    link->acknowledges = true;
    utstring_init(&link->sent);
    TRY(open_named(link, name));
    *result = TAKE(link);
    return NULL;
}

void link_hang_up(struct link *link)
{
    if (link->out != link->in)
        cleanup_close(&link->out);
    cleanup_close(&link->in);
    link->in = link->out = -1;
    link->acknowledges = true;
    link->taken = link->filled = 0;
    link->reader.state = BETWEEN_PACKETS;
    utstring_clear(&link->sent);
}

void link_free(struct link *link)
{
    if (!link)
        return;
    link_hang_up(link);
    cleanup_close(&link->listener);
    if (link->socket_path)
        unlink(link->socket_path);
    free(link->socket_path);
    utstring_done(&link->sent);
    free(link);
}

/* Scripts wait for these lines, which are gdbserver's. */
void link_announce(const struct link *link)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char port[NI_MAXSERV];

    if (link->listener < 0)
        fprintf(stderr, "Remote debugging using %s\n", link->is_stdio ? "stdio" : "the device");
    else if (link->socket_path)
        fprintf(stderr, "Listening on %s\n", link->socket_path);
    else if (!getsockname(link->listener, (struct sockaddr *)&address, &size) &&
             !getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port,
                          NI_NUMERICSERV))
        fprintf(stderr, "Listening on port %s\n", port);
}

void link_accept(struct link *link)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    const int fd = accept4(link->listener, (struct sockaddr *)&address, &size, SOCK_CLOEXEC);

    link->in = link->out = fd;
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

static void write_all(const struct link *link, const char *bytes, size_t size)
{
    for (ssize_t written; size && (written = write(link->out, bytes, size)) > 0; size -= written)
        bytes += written;
}

bool link_receive(struct link *link)
{
    const ssize_t got = read(link->in, link->received, sizeof link->received);

    link->taken = 0;
    link->filled = MAX(got, 0);
    return got > 0;
}

void link_log(const struct link *link, const char *direction, const char *text)
{
    if (!link->is_logged)
        return;
    AUTO_FREE char *shown = text_printable(text);
    if (link->logs_time)
        fprintf(stderr, "%.6f ", (double)clock_now() / (double)SECOND);
    fprintf(stderr, "%s %.200s\n", direction, shown);
}

enum packet_event link_next(struct link *link)
{
    while (link->taken < link->filled) {
        enum packet_event event;

        link->taken += packet_read(&link->reader, link->received + link->taken,
                                   link->filled - link->taken, &event);
        if (event == PACKET_WHOLE)
            link_log(link, "<-", link->reader.data);
        if (link->acknowledges && event == PACKET_REJECTED)
            write_all(link, utstring_body(&link->sent), utstring_len(&link->sent));
        else if (link->acknowledges && event == PACKET_CORRUPT)
            write_all(link, "-", 1);
        else if (event != PACKET_NONE && event != PACKET_REJECTED) {
            if (link->acknowledges && event != PACKET_INTERRUPT)
                write_all(link, "+", 1);
            return event;
        }
    }
    return PACKET_NONE;
}

void link_notify(struct link *link, const char *data)
{
    AUTO_TEXT(framed);

    link_log(link, "=>", data);
    packet_frame(&framed, '%', data, strlen(data));
    write_all(link, utstring_body(&framed), utstring_len(&framed));
}

void link_send(struct link *link, const char *data, size_t size)
{
    link_log(link, "->", data);
    utstring_clear(&link->sent);
    packet_frame(&link->sent, '$', data, size);
    write_all(link, utstring_body(&link->sent), utstring_len(&link->sent));
}
