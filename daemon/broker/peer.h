/* Who is at the other end of a client's socket, and taking on no more than its rights. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct peer {
    pid_t pid;
    uid_t user;
    gid_t group;
    uint64_t capabilities;  /* those that count in our user namespace */
    uint64_t pid_namespace; /* its inode, or 0 */
    uint32_t pid_depth;     /* how far that lies below ours */
    /* No namespace, filter or security label sets it apart, so its worker can do no more than it.
     */
    bool is_plain;
    /* The same, of whichever process has its pid now: before Linux 6.5, all that can be learnt. */
    bool looks_plain;
    bool is_admin;   /* it may watch the whole machine, and manage everybody's watches */
    bool is_guarded; /* it loses a process that turns non-dumpable or changes user */
};

/* A private daemon is inside whatever confines its client. What cannot be learnt counts against. */
bool peer_examine(int socket, bool is_private, struct peer *peer);

/* In a new worker. False, with errno set, on failure. */
bool peer_become(int socket, const struct peer *peer);

/* Whether `viewer` may see and end the watches of `owner`. */
bool peer_may_manage(const struct peer *viewer, const struct peer *owner);

/* The daemon's effective capabilities, a bit for each. */
uint64_t own_capabilities(void);

/* The inode of the daemon's pid namespace, or 0 for the machine's first. */
uint64_t own_pid_namespace(void);
