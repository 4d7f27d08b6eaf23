/* The descriptors with which a client shows that it could ptrace a process. The kernel applies the
 * ptrace check to a read-write open of /proc/PID/mem, with every sandbox and security module. */
#pragma once

#include "base/socket.h"

enum { ACCESS_FDS_PIDFD, ACCESS_FDS_DIR, ACCESS_FDS_MEM, ACCESS_FD_COUNT };

/* Opens them with the caller's own rights. The error says what stands in the way. */
MUST_USE struct error *access_fds_open(pid_t pid, struct fd_list *access_fds);

/* Why the caller may not trace the process of `dir`, and the way out. */
MUST_USE struct error *access_fds_explain_refusal(pid_t pid, int dir);

/* The process of a pidfd, as our pid namespace numbers it; not positive if it has none there. */
pid_t pidfd_pid(int pidfd);
