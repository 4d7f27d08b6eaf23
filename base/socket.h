/* Unix sockets that carry descriptors. */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

enum { SOCKET_MAX_FDS = 4 };

struct fd_list {
    int fds[SOCKET_MAX_FDS];
    size_t count;
};

void fd_list_close(struct fd_list *list);
#define cleanup_fd_list_close fd_list_close

/* As send(2), with no SIGPIPE. `fds` may be NULL. */
ssize_t socket_send(int socket, const void *bytes, size_t size, const struct fd_list *fds);

/* As recv(2). Appends what descriptors came to `fds`, and closes those that do not fit. */
ssize_t socket_receive(int socket, void *bytes, size_t size, struct fd_list *fds);

MUST_USE struct error *socket_address(const char *path, struct sockaddr_un *address);

/* Sets `*fd` to a stream connected to `path`. */
MUST_USE struct error *socket_connect(const char *path, int *fd);
