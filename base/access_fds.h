/* Opens the descriptors by which a client shows the daemon that it could ptrace a process. They
 * show it because opening /proc/PID/mem for reading and writing takes the kernel's full ptrace
 * check, including every sandbox and security module. */
#pragma once

#include "base/socket.h"

enum { ACCESS_FDS_PIDFD, ACCESS_FDS_DIR, ACCESS_FDS_MEM, ACCESS_FD_COUNT };

/* Opens the descriptors with the caller's own rights. The caller closes them. */
MUST_USE struct error *access_fds_open(pid_t pid, struct fd_list *access_fds);

/* Returns an error that says why the caller may not trace the process of `dir`, and what to do. */
MUST_USE struct error *access_fds_explain_refusal(pid_t pid, int dir);

/* Returns a pidfd's process id in our pid namespace. It is not positive if the process has ended,
 * or is outside that namespace. */
pid_t pidfd_pid(int pidfd);
