/* Connects Unix sockets, and passes descriptors over them. */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

enum { SOCKET_MAX_FDS = 4 };

struct fd_list {
    int fds[SOCKET_MAX_FDS];
    size_t count;
};

/* Closes the descriptors, and leaves the list empty. */
void fd_list_close(struct fd_list *list);
#define cleanup_fd_list_close fd_list_close

/* Works like send(2), but raises no SIGPIPE. `fds` may be NULL, and stay open. */
ssize_t socket_send(int socket, const void *bytes, size_t size, const struct fd_list *fds);

/* Works like recv(2). Descriptors that arrive are appended to `fds`, for the caller to close. Those
 * that do not fit are closed. */
ssize_t socket_receive(int socket, void *bytes, size_t size, struct fd_list *fds);

MUST_USE struct error *socket_address(const char *path, struct sockaddr_un *address);

/* Sets `*fd` to a stream connected to `path`. */
MUST_USE struct error *socket_connect(const char *path, int *fd);

/* The value of a SOL_SOCKET option that is an int, or -1. */
int socket_option(int socket, int option);
