/* Finds out who is at the other end of a client's socket, and what that client may do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct peer {
    pid_t pid;
    uid_t user;
    gid_t group;
    uint64_t capabilities;  /* those that are valid in our user namespace */
    uint64_t pid_namespace; /* its inode, or 0 */
    uint32_t pid_depth;     /* how many levels that namespace lies below ours */
    /* No namespace, seccomp filter or security label confines the client, so its worker has no
     * rights that the client lacks. */
    bool is_unconfined;
    /* The same, but for whichever process has the client's pid now. Before Linux 6.5 we cannot be
     * sure that this is the client. */
    bool looks_unconfined;
    bool is_admin;   /* it may watch the whole machine, and manage everybody's watches */
    bool is_guarded; /* its watches end if the target turns non-dumpable or changes user */
};

/* Fills in `peer`, assuming the fewest rights where something is unknown. A private daemon has the
 * same rights as its client. Returns false, with errno set, on failure. */
bool peer_examine(int socket, bool is_private, struct peer *peer);

/* Gives the calling process, a new worker, the client's user, groups and capabilities. Returns
 * false, with errno set, on failure. */
bool peer_become(int socket, const struct peer *peer);

/* Whether `viewer` may see and end the watches of `owner`. */
bool peer_may_manage(const struct peer *viewer, const struct peer *owner);

/* The daemon's effective capabilities, a bit for each. */
uint64_t own_capabilities(void);

/* Returns the inode of the daemon's pid namespace, or 0 if that is the machine's initial one. */
uint64_t own_pid_namespace(void);
