/* Examines the files that a traced thread has open. */
#pragma once

#include <sys/stat.h>

#include "daemon/tracee/thread/thread.h"

/* All is 0 if the descriptor is not open. */
struct file_status {
    mode_t type;  /* the S_IFMT bits */
    dev_t device; /* if it is one */
    struct file_identity identity;
};

struct file_status descriptor_status(const struct thread *thread, int fd);
/* Whether it is a socket whose protocol has that in its name, as "UNIX-STREAM" and "TCPv6" do. */
bool descriptor_has_protocol(const struct thread *thread, int fd, const char *word);

/* A copy of the descriptor, which the caller closes; or -1. */
int descriptor_copy(const struct thread *thread, int fd);
/* The same, but only if `type` is that of a socket. Closing a copy of a file could flush it. */
int descriptor_copy_socket(const struct thread *thread, int fd, mode_t type);
