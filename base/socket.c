/* Connects Unix sockets, and passes descriptors over them. */
#include "base/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/memory.h"

union control {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(SOCKET_MAX_FDS * sizeof(int))];
};

void fd_list_close(struct fd_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        cleanup_close(&list->fds[i]);
    list->count = 0;
}

ssize_t socket_send(int socket, const void *bytes, size_t size, const struct fd_list *fds)
{
    union control control = {0};
    struct iovec data = {.iov_base = (void *)bytes, .iov_len = size};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};

    if (fds && fds->count) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(fds->count * sizeof(int));
        control.aligned = (struct cmsghdr){.cmsg_len = CMSG_LEN(fds->count * sizeof(int)),
                                           .cmsg_level = SOL_SOCKET,
                                           .cmsg_type = SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), fds->fds, fds->count * sizeof(int));
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

ssize_t socket_receive(int socket, void *bytes, size_t size, struct fd_list *fds)
{
    union control control;
    struct iovec data = {.iov_base = bytes, .iov_len = size};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    const ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    const struct cmsghdr *header = got < 0 ? NULL : CMSG_FIRSTHDR(&message);

    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return got;
    for (size_t at = CMSG_LEN(0); at < header->cmsg_len; at += sizeof(int)) {
        int fd;

        memcpy(&fd, control.bytes + at, sizeof fd);
        if (fds->count < SOCKET_MAX_FDS)
            fds->fds[fds->count++] = fd;
        else
            close(fd);
    }
    return got;
}

struct error *socket_address(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof address->sun_path)
        return error_new(ERROR_INVALID,
                         "a socket's path has 1 to %zu bytes: choose another than \"%s\"",
                         sizeof address->sun_path - 1, path);
    memcpy(address->sun_path, path, strlen(path));
    return NULL;
}

struct error *socket_connect(const char *path, int *fd)
{
    struct sockaddr_un address;

    TRY(socket_address(path, &address));
    AUTO_CLOSE int stream = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (stream < 0 || connect(stream, &address, sizeof address) < 0)
        return error_errno("cannot connect to %s", path);
    *fd = TAKE_FD(stream);
    return NULL;
}

int socket_option(int socket, int option)
{
    int value = -1;

    getsockopt(socket, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}
