/* The types of the table that describes the pointer arguments of each system call. */
#pragma once

#include "daemon/tracee/syscall/syscall_memory.h"

/* How to find the size of what a pointer argument leads to. */
enum shape {
    SHAPE_END,
    SHAPE_FIXED,  /* at most `size` bytes */
    SHAPE_ARRAY,  /* as many elements of `size` bytes as argument `count` says */
    SHAPE_DATA,   /* the same, and the result says how many were touched */
    SHAPE_EVENTS, /* the same, of struct epoll_event */
    SHAPE_TEXT,
    SHAPE_VECTOR,   /* `count` of struct iovec */
    SHAPE_MESSAGE,  /* a struct msghdr */
    SHAPE_MESSAGES, /* `count` of struct mmsghdr */
    SHAPE_SIZED,    /* argument `count` points to its size, which is written too */
    SHAPE_BITS,     /* as many bits as argument `count` says */
    SHAPE_INDIRECT, /* a word that points to `size` bytes, and another word */
    SHAPE_ANYWHERE,
    /* Calls whose buffers depend on their other arguments, and have code of their own. */
    SHAPE_FUTEX,
    SHAPE_FORK,
    SHAPE_CLONE,
    SHAPE_CLONE3,
    SHAPE_IOCTL,
    SHAPE_FCNTL,
    SHAPE_PRCTL,
    SHAPE_SECCOMP,
    SHAPE_MMAP,
    SHAPE_MPROTECT,
    SHAPE_MREMAP,
    SHAPE_SIGNAL_FRAME,
    SHAPE_UNKNOWN_RESTART,
};

struct buffer_rule {
    enum shape shape;
    bool writes;
    uint8_t pointer, count; /* the numbers of two arguments */
    uint16_t size;
    enum output output;
};

enum { RULE_BUFFERS = 5 };

struct syscall_rule {
    const char *names; /* separated by spaces */
    struct buffer_rule buffers[RULE_BUFFERS];
    unsigned traits;
    enum call_kind kind;
};
